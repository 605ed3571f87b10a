"""Read traces from evaluation logs."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_readers() -> list[Component]:
    return [
        Component("inspect", "wmo_eval_logs.inspect_ai:InspectReader", "Inspect logs."),
        Component("tau-bench", "wmo_eval_logs.tau_bench:TauBenchReader", "Runs of tau-bench."),
        Component("tau2", "wmo_eval_logs.tau2:Tau2Reader", "Results of tau2-bench."),
    ]
