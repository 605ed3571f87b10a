"""Find changes to code that never runs in an episode, since the world answers in its place."""

import ast
import re
from collections.abc import Iterable, Mapping

from wmo_agent.tool_code import ToolCode
from wmo_core import AgentSurvey, AgentTool, ToolSpec


def tools_with_code(
    survey: AgentSurvey, specs: Iterable[ToolSpec], files: Mapping[str, str]
) -> list[AgentTool]:
    """A framework says where its tools' code is. For a loop of the user's own, that is taken to be
    any function of a tool's name, unless it passes the call on to the world.
    """
    tools = [tool for tool in survey.tools if tool.path]
    names = {spec.name for spec in specs if spec.effect != "none"}  # a hand-off may really run
    if tools or not names:
        return tools
    code = ToolCode(files)
    for path in (path for path in files if path.endswith(".py")):
        for name in sorted(names.intersection(re.findall(r"\bdef (\w+)", files[path]))):
            tool = AgentTool(name=name, path=path, function=name)
            if not any("task.call(" in ast.unparse(one) for one in code.behind(tool)):
                tools.append(tool)
    return tools


def changed_tools(
    tools: Iterable[AgentTool],
    old: Mapping[str, str],
    changes: Mapping[str, str | None],
    now: Iterable[AgentTool] = (),
) -> list[str]:
    """The tools whose code differs. A docstring or a signature is free to change.

    `now` are the tools after the change, if it may have put them in other files.
    """
    placed = {tool.name: tool for tool in now if tool.path}
    before, after = ToolCode(old), ToolCode.after(old, changes)
    data = [path for path in changes if not path.endswith(".py")]
    changed = [
        tool.name
        for tool in tools
        if _dump(before, tool) != _dump(after, placed.get(tool.name, tool))
        or before.data_behind(tool, data)
    ]
    return list(dict.fromkeys(changed))


def _dump(code: ToolCode, tool: AgentTool) -> list[str]:
    return sorted(map(ast.dump, [*code.behind(tool), *code.approvals_of(tool)]))
