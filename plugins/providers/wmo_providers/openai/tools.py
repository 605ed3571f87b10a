"""The settings for tools, which both of OpenAI's APIs take."""

from wmo_core import ChatRequest, ToolSpec, named_schema

TOOL_SETTINGS = ("call_tool", "call_no_tool", "parallel_tool_calls", "strict_tools")


def is_strict(tool: ToolSpec, request: ChatRequest) -> bool:
    """A tool that was written for another vendor's strict mode may not meet OpenAI's rules."""
    asked = tool.name in request.settings.get("strict_tools", ())
    return asked and bool(named_schema(tool.parameters)["strict"])
