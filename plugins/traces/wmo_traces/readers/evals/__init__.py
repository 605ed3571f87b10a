"""Readers of the results of evaluations and benchmarks."""
