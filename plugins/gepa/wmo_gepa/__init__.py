"""Rewrite one part of a candidate from its failures, and merge candidates."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_proposers() -> list[Component]:
    return [
        Component(
            "gepa",
            "wmo_gepa.proposer:GepaProposer",
            "Rewrites one part from a few failures, or merges two candidates.",
        )
    ]
