"""Search for a better candidate, and promote it only on proof."""

from wmo_core import Component, hookimpl

WMO_API = 1
_COMMANDS = [
    ("optimize harness", "harness:OptimizeHarness", "Search for a better harness, and prove it."),
    ("optimize world", "world:OptimizeWorld", "Search for a better prompt for a world's model."),
    ("compare", "compare:Compare", "Test two harnesses, models or commits against each other."),
    ("runs list", "runs:ListRuns", "List runs."),
    ("runs show", "runs:ShowRun", "Show a run and the fate of each candidate."),
    ("runs diff", "runs:DiffRun", "Show what a run's champion changed."),
    ("runs export", "runs:ExportRun", "Write a run's champion into a folder."),
    ("runs compare", "runs:CompareRuns", "Show runs side by side."),
    ("runs resume", "steering:ResumeRun", "Go on with a run that stopped or spent its budget."),
    ("runs prune", "steering:Prune", "Keep the search from building on a candidate."),
    ("runs restore", "steering:Restore", "Let the search build on a pruned candidate again."),
]


@hookimpl
def wmo_commands() -> list[Component]:
    return [*[Component(name, f"wmo_search.commands.{at}", says) for name, at, says in _COMMANDS]]


@hookimpl
def wmo_proposers() -> list[Component]:
    return [
        Component(
            "examples",
            "wmo_search.proposers.examples.proposer:ExamplesProposer",
            "Add worked examples from the training traces.",
        ),
        Component(
            "command",
            "wmo_search.proposers.command.proposer:CommandProposer",
            "command:CMD edits a checkout of the parent.",
        ),
    ]


@hookimpl
def wmo_services() -> list[Component]:
    return [Component("search", "wmo_search.service:SearchService", "The loop and the gate.")]
