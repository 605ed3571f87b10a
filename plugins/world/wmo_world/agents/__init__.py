"""The agents that recorded system prompts belong to, and each one's prompt template."""

from wmo_world.agents.learning import learn_agents
from wmo_world.agents.naming import renamed
from wmo_world.agents.seen import SeenPrompt

__all__ = ["SeenPrompt", "learn_agents", "renamed"]
