"""The agent that a search for a shell agent starts from."""

from wmo_harness.projects.service import default_agent

__all__ = ["default_agent"]
