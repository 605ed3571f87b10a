"""Turn records into traces. wmo opens the file, whatever its encoding, and parses its JSON."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from wmo_core import Json, Message, Source, ToolCall, Trace, UsageError, parse, steps_in


class Call(BaseModel):
    tool: str
    arguments: Json
    result: str


class Entry(BaseModel):
    question: str
    calls: list[Call]
    answer: str


class CallLogReader:
    def recognises(self, source: Source) -> bool:
        fields = set(Entry.model_fields)
        return any(isinstance(value, dict) and fields <= set(value) for value in source.head())

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        for source in sources:
            for number, record in enumerate(source.records(), 1):
                try:
                    messages = messages_of(parse(Entry, record.value, "not an entry"))
                except UsageError as error:
                    source.skip(record.line, str(error))  # nothing is lost in silence
                    continue
                trace_id = f"{source.name}:{number}"
                yield Trace(trace_id=trace_id, messages=messages, steps=steps_in(messages))


def messages_of(entry: Entry) -> list[Message]:
    messages = [Message(role="user", content=entry.question)]
    for number, logged in enumerate(entry.calls):
        call = ToolCall(id=f"call_{number}", name=logged.tool, arguments=logged.arguments)
        messages.append(Message(role="assistant", tool_calls=[call]))
        messages.append(Message(role="tool", content=logged.result, tool_call_id=call.id))
    return [*messages, Message(role="assistant", content=entry.answer)]
