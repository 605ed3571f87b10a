"""Turn records into messages. wmo opens the file, parses its JSON, and pairs calls with results."""

from collections.abc import Iterator, Sequence

from wmo_core import Json, Message, Source, ToolCall, Trace

FIELDS = {"question", "calls", "answer"}


class CallLogReader:
    def recognises(self, source: Source) -> bool:
        return any(isinstance(value, dict) and set(value) >= FIELDS for value in source.head())

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        for source in sources:
            for record in source.records():
                with source.skipping(record.line):  # a bad record is reported, and the rest is read
                    yield Trace(trace_id="", messages=messages_of(record.value))


def messages_of(entry: Json) -> list[Message]:
    messages = [Message(role="user", content=entry["question"])]
    for logged in entry["calls"]:
        call = ToolCall(name=logged["tool"], arguments=logged["arguments"])
        messages.append(Message(role="assistant", tool_calls=[call]))
        messages.append(Message(role="tool", content=logged["result"]))
    return [*messages, Message(role="assistant", content=entry["answer"])]
