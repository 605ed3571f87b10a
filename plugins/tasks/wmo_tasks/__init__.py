"""Cut traces into tasks, and read task files."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_services() -> list[Component]:
    return [Component("tasks", "wmo_tasks.service:TaskService", "Mine tasks and read task files.")]


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component("tasks", "wmo_tasks.command:TasksCommand", "Cut a world's traces into tasks.")
    ]
