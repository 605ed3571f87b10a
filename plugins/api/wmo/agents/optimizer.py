"""The agent that edits a whole source tree."""

from wmo_optimizer_agent.proposer import optimizer_agent

__all__ = ["optimizer_agent"]
