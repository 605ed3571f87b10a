"""OpenAI Chat Completions messages."""

from collections.abc import Iterator, Sequence

from wmo_core import Context, Decoder, Source, Trace


class OpenAIChatReader:
    def __init__(self, context: Context) -> None:
        self._decode = context.service(Decoder)

    def recognises(self, source: Source) -> bool:
        return any(isinstance(row, dict) and "messages" in row for row in source.head())

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        for source in sources:
            for record in source.records():
                with source.skipping(record.line):
                    row = record.value
                    yield Trace(
                        trace_id="",
                        messages=self._decode.messages(row),
                        tools=self._decode.tools(row),
                        reward=row.get("reward"),
                    )
