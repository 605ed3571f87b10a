"""An agent that studies the evidence and writes exact edits."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_proposers() -> list[Component]:
    return [
        Component(
            "meta-agent",
            "wmo_meta_agent.proposer:MetaAgentProposer",
            "An agent that keeps notes, and writes each proposal as exact edits.",
        )
    ]
