"""Offer a world's tools to any MCP client."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    summary = "Offer a world's tools to an MCP client, over stdio."
    return [Component("mcp", "wmo_mcp.server:McpCommand", summary, {"mcp_types": "mcp>=2.4,<3"})]
