"""Run benchmarks and episodes on a dask cluster."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_backends() -> list[Component]:
    needs = {"distributed": "distributed>=2025.4"}
    return [Component("dask", "wmo_dask.backend:DaskBackend", "A dask cluster's workers.", needs)]
