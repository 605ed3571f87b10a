"""Find what is worth measuring in a repository."""
