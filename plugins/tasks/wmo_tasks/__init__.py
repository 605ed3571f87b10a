"""Label traces, cut them into tasks, and read task files."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_services() -> list[Component]:
    return [
        Component("tasks", "wmo_tasks.service:TaskService", "Mine tasks and read task files."),
        Component(
            "audits", "wmo_tasks.task_sets:AuditService", "Get labelled tasks ready to play."
        ),
        Component(
            "reviews", "wmo_tasks.review.service:ReviewService", "List, show and label traces."
        ),
    ]


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component("tasks", "wmo_tasks.command:TasksCommand", "Cut a world's traces into tasks."),
        Component(
            "audit", "wmo_tasks.audit_command:AuditCommand", "Find the traces that went wrong."
        ),
        Component(
            "label", "wmo_tasks.label_command:LabelCommand", "Pass or fail traces, from a file."
        ),
    ]
