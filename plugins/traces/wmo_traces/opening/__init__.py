"""From the paths that a user gives to JSON records."""
