"""An agent that edits and tests a whole source tree in a sandbox."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_proposers() -> list[Component]:
    return [
        Component(
            "optimizer-agent",
            "wmo_optimizer_agent.proposer:OptimizerAgentProposer",
            "An agent with a shell, which edits and tests the whole tree.",
        )
    ]
