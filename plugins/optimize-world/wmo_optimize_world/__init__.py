"""Improve the prompt of a world's model rung."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component(
            "optimize world",
            "wmo_optimize_world.command:OptimizeWorld",
            "Search for a better prompt for a world's model, and prove it.",
        )
    ]
