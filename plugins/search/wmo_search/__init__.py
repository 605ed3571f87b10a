"""Search for a better candidate, and promote it only on proof."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component(
            "optimize harness",
            "wmo_search.commands.optimize:OptimizeHarness",
            "Search for a better harness, and prove it.",
        ),
        Component("runs list", "wmo_search.commands.runs:ListRuns", "List runs."),
        Component(
            "runs show",
            "wmo_search.commands.runs:ShowRun",
            "Show a run and the fate of each candidate.",
        ),
        Component(
            "runs export",
            "wmo_search.commands.runs:ExportRun",
            "Write a run's champion into a folder.",
        ),
    ]
