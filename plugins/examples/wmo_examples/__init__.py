"""Add worked examples from successful traces to a harness, with no model."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_proposers() -> list[Component]:
    return [
        Component(
            "examples",
            "wmo_examples.proposer:ExamplesProposer",
            "Add worked examples from the training traces.",
        )
    ]
