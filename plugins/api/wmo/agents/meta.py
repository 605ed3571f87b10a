"""The agent that writes proposals."""

from wmo_meta_agent.proposer import meta_agent

__all__ = ["meta_agent"]
