"""Open trace files, and pick a reader for each by its content."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_services() -> list[Component]:
    return [
        Component(
            "ingest", "wmo_ingest.service:FileIngest", "Open trace files and pick their readers."
        )
    ]


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component(
            "ingest",
            "wmo_ingest.command:IngestCommand",
            "Convert trace files to one JSON-lines file.",
        )
    ]
