"""The frameworks that come with wmo. None is imported here: they are in the user's Python."""

from dataclasses import dataclass
from pathlib import Path

_ADAPTERS = Path(__file__).with_name("adapters")


@dataclass(frozen=True)
class _Framework:
    module: str
    adapter: Path


OPENAI_AGENTS = _Framework("agents", _ADAPTERS / "openai_agents.py")
PYDANTIC_AI = _Framework("pydantic_ai", _ADAPTERS / "pydantic_agents")
LANGGRAPH = _Framework("langchain_core", _ADAPTERS / "langchain_agents")
