"""See what a run did: in a live local page, or in one file."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component("dashboard", "wmo_dashboard.commands:Dashboard", "Watch runs in a browser."),
        Component(
            "runs report",
            "wmo_dashboard.commands:RunReport",
            "Write a run as one HTML or Markdown file.",
        ),
    ]
