"""Write a benchmark SDK, or skills for coding agents, into a project."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component("instrument", "wmo_instrument.commands:Instrument", "Write the benchmark SDK."),
        Component(
            "skills install", "wmo_instrument.commands:InstallSkills", "Teach a coding agent wmo."
        ),
    ]
