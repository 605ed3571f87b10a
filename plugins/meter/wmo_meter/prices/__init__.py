"""Price model calls."""
