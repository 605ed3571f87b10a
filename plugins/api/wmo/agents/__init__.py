"""Three agents, and a project for them to work in."""

from wmo.agents.project import AgentProject, AgentProjectRun
from wmo_harness.projects.service import default_agent
from wmo_meta_agent.proposer import meta_agent
from wmo_optimizer_agent.proposer import optimizer_agent

__all__ = ["AgentProject", "AgentProjectRun", "default_agent", "meta_agent", "optimizer_agent"]
