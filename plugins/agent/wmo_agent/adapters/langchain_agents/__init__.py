"""LangGraph and LangChain, with the world in the place of their tools."""

from .live import run_tool
from .parts import is_agent
from .surveying import survey
from .talking import conversation
from .tools import take_over

__all__ = ["conversation", "is_agent", "run_tool", "survey", "take_over"]
