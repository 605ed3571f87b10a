"""Score an episode by the tool calls that it made."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_judges() -> list[Component]:
    return [
        Component(
            "tool-calls",
            "wmo_judges.tool_calls:ToolCallJudge",
            "Pass an episode that makes the expected calls and no other write.",
        )
    ]
