"""Have a model write a simulator for each tool of a world, and keep those that prove right."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_simulators() -> list[Component]:
    summary = "A simulator that a model wrote, verified on held-out steps."
    return [Component("program", "wmo_programs.rung:ProgramRung", summary)]
