"""Find changes to code that never runs in an episode, since the world answers in its place."""

import ast
from collections.abc import Iterable, Mapping

from wmo_agent.tool_code import ToolCode
from wmo_core import AgentTool


def changed_tools(
    tools: Iterable[AgentTool], old: Mapping[str, str], changes: Mapping[str, str | None]
) -> list[str]:
    """The tools whose code differs. A docstring or a signature is free to change."""
    before, after = ToolCode(old), ToolCode.after(old, changes)
    data = [path for path in changes if not path.endswith(".py")]
    changed = [
        tool.name
        for tool in tools
        if _dump(before, tool) != _dump(after, tool) or before.data_behind(tool, data)
    ]
    return list(dict.fromkeys(changed))


def _dump(code: ToolCode, tool: AgentTool) -> list[str]:
    return sorted(map(ast.dump, [*code.behind(tool), *code.approvals_of(tool)]))
