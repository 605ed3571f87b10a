"""What runs in the user's Python. It needs only the standard library of Python 3.10 or later."""
