"""A harness as the subject of a search."""
