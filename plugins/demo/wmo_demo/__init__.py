"""Show the whole product on a small shop, with no API key."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component(
            "demo",
            "wmo_demo.command:DemoCommand",
            "Improve a small agent from its traces, with no API key.",
        )
    ]
