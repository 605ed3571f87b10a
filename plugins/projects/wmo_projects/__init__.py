"""A folder in which an agent reads, writes and runs commands."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_services() -> list[Component]:
    return [Component("projects", "wmo_projects.service:LocalProjects", "Folders for agents.")]
