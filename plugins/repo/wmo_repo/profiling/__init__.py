"""Find where a benchmark spends its time, for proposers to read."""
