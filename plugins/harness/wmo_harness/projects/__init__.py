"""A folder in which an agent reads, writes and runs commands."""
