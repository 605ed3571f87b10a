"""Open trace files, and pick a reader for each by its content."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_services() -> list[Component]:
    return [
        Component(
            "ingest", "wmo_ingest.service:FileIngest", "Open trace files and pick their readers."
        ),
        Component(
            "decoder", "wmo_ingest.decoding:ShapeDecoder", "Decode messages, calls and tools."
        ),
    ]


@hookimpl
def wmo_readers() -> list[Component]:
    return [Component("wmo", "wmo_ingest.own_output:OwnReader", "The output of wmo ingest.")]


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component(
            "ingest",
            "wmo_ingest.command:IngestCommand",
            "Convert trace files to one JSON-lines file.",
        )
    ]
