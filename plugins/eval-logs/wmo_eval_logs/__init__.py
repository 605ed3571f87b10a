"""Read traces from evaluation logs."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_readers() -> list[Component]:
    return [Component("tau-bench", "wmo_eval_logs.tau_bench:TauBenchReader", "Runs of tau-bench.")]
