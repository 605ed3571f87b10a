"""Offer worlds over HTTP and MCP, and receive traces as OTLP."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    summary = "Serve worlds over HTTP, and receive traces as OTLP."
    summary = "Offer a world's tools to an MCP client, over stdio."
    return [
        Component("serve", "wmo_serve.command:ServeCommand", summary),
        Component("mcp", "wmo_serve.mcp.server:McpCommand", summary, {"mcp_types": "mcp>=2.4,<3"}),
    ]
