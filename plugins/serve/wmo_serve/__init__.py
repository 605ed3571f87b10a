"""Serve worlds over HTTP, and receive traces as OTLP."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    summary = "Serve worlds over HTTP, and receive traces as OTLP."
    return [Component("serve", "wmo_serve.command:ServeCommand", summary)]
