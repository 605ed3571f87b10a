"""The Agent Trajectory Interchange Format, as Harbor and OpenHands write it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from wmo_core import Context, Decoder, Json, Message, Source, Trace


class Atif:
    def __init__(self, context: Context) -> None:
        self._decode = context.service(Decoder)

    def recognises(self, source: Source) -> bool:
        return any(
            isinstance(row, dict) and str(row.get("schema_version")).startswith("ATIF")
            for row in source.head()
        )

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        for source in sources:
            for record in source.records():
                with source.skipping(record.line):
                    yield from self._traces(record.value, None, partial(source.skip, record.line))

    def _traces(
        self, run: Json, parent: str | None, skip: Callable[[str], None]
    ) -> Iterator[Trace]:
        agent, session = run.get("agent") or {}, run.get("session_id") or parent
        yield Trace(
            trace_id="",  # a session's id is shared by its subagents and continuations
            messages=[m for step in run["steps"] for m in self._messages(step, skip)],
            tools=self._decode.tools(agent.get("tool_definitions")),
            group=session,
            metadata={"model": agent["model_name"]} if agent.get("model_name") else {},
        )
        for subagent in run.get("subagent_trajectories") or []:
            yield from self._traces(subagent, session, skip)

    def _messages(self, step: Json, skip: Callable[[str], None]) -> list[Message]:
        said = {"role": step["source"], "content": step.get("message")}
        if step.get("is_copied_context"):  # its calls are steps of the trajectory that it is from
            return self._decode.messages(said)
        calls = step.get("tool_calls") or []
        results = (step.get("observation") or {}).get("results") or []
        named = [result for result in results if result.get("source_call_id")]
        others = [result for result in results if not result.get("source_call_id")]
        waiting = len(calls) - len(named)
        if others and waiting > 0 and len(others) != waiting:
            skip(f"{len(others)} result with no call id cannot be shared among {waiting} calls")
        role = "tool" if len(others) == waiting else "user"
        seen = [_as_message(r, "tool") for r in named] + [_as_message(r, role) for r in others]
        return self._decode.messages([{**said, "tool_calls": calls}, *seen])


def _as_message(result: Json, role: str) -> Json:
    """The format has no error flag, so converters put theirs in `extra`."""
    extra = result.get("extra") or {}
    return {
        "role": role,
        "content": result.get("content"),
        "tool_call_id": result.get("source_call_id"),
        "is_error": extra.get("tool_result_is_error", extra.get("is_error")),
    }
