"""Find changes to code that never runs in an episode, since the world answers in its place."""

import ast
from collections.abc import Iterable, Mapping

from wmo_agent.tool_code import ToolCode
from wmo_core import AgentTool


def changed_tools(
    tools: Iterable[AgentTool], old: Mapping[str, str], changes: Mapping[str, str | None]
) -> list[str]:
    """The tools whose code differs. A docstring, a signature or a decorator is free to change."""
    before, after = ToolCode(old), ToolCode.after(old, changes)
    changed = [tool.name for tool in tools if _dump(before, tool) != _dump(after, tool)]
    return list(dict.fromkeys(changed))


def _dump(code: ToolCode, tool: AgentTool) -> list[str]:
    return sorted(ast.dump(statement) for statement in code.behind(tool))
