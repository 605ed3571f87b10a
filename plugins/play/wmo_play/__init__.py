"""Play an episode in a world, one step at a time."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_services() -> list[Component]:
    return [Component("sessions", "wmo_play.sessions:WorldSessions", "Step, fork and score.")]


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component("list", "wmo_play.listing:ListCommand", "List the worlds."),
        Component("play", "wmo_play.play:PlayCommand", "Call a world's tools by hand."),
    ]
