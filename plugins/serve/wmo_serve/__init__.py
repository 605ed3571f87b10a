"""Offer worlds over HTTP and MCP, and receive traces as OTLP."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component(
            "serve",
            "wmo_serve.command:ServeCommand",
            "Serve worlds over HTTP, and receive traces as OTLP.",
        ),
        Component(
            "mcp",
            "wmo_serve.mcp.server:McpCommand",
            "Offer a world's tools to an MCP client, over stdio.",
            requires={"mcp_types": "mcp>=2.4,<3"},
        ),
    ]
