"""One file for each framework. Each is loaded by itself, in the user's Python."""
