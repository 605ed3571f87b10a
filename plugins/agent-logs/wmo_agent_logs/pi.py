"""pi: session files, and `pi --mode json`. Branches are read in the order in which they ran."""

from collections.abc import Iterator, Sequence

from wmo_agent_logs.sessions import Sessions
from wmo_core import Context, Decoder, Json, Message, Source, Trace

_ROWS = ("message", "message_end")


class Pi:
    def __init__(self, context: Context) -> None:
        self._decode = context.service(Decoder)

    def recognises(self, source: Source) -> bool:
        return any(
            (row.get("type") in _ROWS and isinstance(row.get("message"), dict))
            or (row.get("type") == "session" and "cwd" in row)
            for row in source.head()
            if isinstance(row, dict)
        )

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        sessions = Sessions()
        for source in sources:
            session = ""
            for record in source.records():
                with source.skipping(record.line):
                    row = record.value
                    if row["type"] == "session":
                        session = str(row["id"])
                    elif row["type"] in _ROWS:
                        message = row["message"]
                        stamp = row.get("timestamp") or message.get("timestamp")
                        row_id = stamp and (stamp, row.get("id"))
                        sessions.add(session, row_id, self._messages(message))
                yield from sessions.overflow()
            yield from sessions.parts()

    def _messages(self, message: Json) -> list[Message]:
        if message["role"] == "bashExecution":  # the user ran it, so it is no step
            return [Message(role="user", content=f"$ {message['command']}\n{message['output']}")]
        return self._decode.messages(message)
