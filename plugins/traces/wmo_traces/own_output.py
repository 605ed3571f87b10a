"""Read what `wmo ingest` wrote."""

from collections.abc import Iterator, Sequence

from wmo_core import Source, Trace, UsageError
from wmo_traces.spool import FORMAT


class OwnReader:
    def recognises(self, source: Source) -> bool:
        return any(
            isinstance(row, dict)
            and "trace_id" in row
            and isinstance(row.get("steps"), list)
            and all("action" in step for step in row["steps"][:1])
            for row in source.head()
        )

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        for source in sources:
            for record in source.records():
                with source.skipping(record.line):
                    if record.value.get("format", FORMAT) > FORMAT:
                        raise UsageError(f"a newer wmo wrote {source.name}. Upgrade to read it.")
                    yield Trace.model_validate(record.value)
