"""Find what is worth measuring in a repository."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    return [Component("discover", "wmo_discover.command:Discover", "Find what is worth measuring.")]
