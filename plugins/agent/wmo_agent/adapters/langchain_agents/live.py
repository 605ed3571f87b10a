"""Really run one of LangChain's tools."""

from __future__ import annotations

from collections.abc import Awaitable
from typing import TYPE_CHECKING

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool

from .parts import is_agent, reachable

if TYPE_CHECKING:
    from wmo_agent.guest.protocols import Json


def run_tool(holder: object, name: str, arguments: Json) -> Awaitable[str]:
    for _, tool in reachable(holder) if is_agent(holder) else [("", holder)]:
        if isinstance(tool, BaseTool) and tool.name == name:
            return _run(tool, {"type": "tool_call", "id": "live", "name": name, "args": arguments})
    raise LookupError(name)


async def _run(tool: BaseTool, call: Json) -> str:
    result = await tool.ainvoke(call)
    if not isinstance(result, ToolMessage):
        raise TypeError(f"{tool.name} changes the graph's state, so it cannot be live.")
    return str(result.text)
