"""pi: session files, and `pi --mode json`. Branches are read in the order in which they ran."""

from collections.abc import Iterator, Sequence

from wmo_core import Context, Decoder, Json, Message, Source, Trace
from wmo_traces.agent_logs.sessions import Sessions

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
        return Sessions("pi").gather(sources, self._take)

    def _take(self, row: Json, sessions: Sessions) -> None:
        if row["type"] == "session":
            sessions.current = str(row["id"])
        elif row["type"] in _ROWS:
            stamp = row.get("timestamp") or row["message"].get("timestamp")
            sessions.add(stamp and (stamp, row.get("id")), self._messages(row["message"]))

    def _messages(self, message: Json) -> list[Message]:
        if message["role"] == "bashExecution":  # the user ran it, so it is no step
            return [Message(role="user", content=f"$ {message['command']}\n{message['output']}")]
        return self._decode.messages(message)
