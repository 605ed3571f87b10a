"""Let any program propose a change."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_proposers() -> list[Component]:
    return [
        Component(
            "command",
            "wmo_command_proposer.proposer:CommandProposer",
            "command:CMD edits a checkout of the parent.",
        )
    ]
