"""Run benchmarks and episodes on a dask cluster."""
