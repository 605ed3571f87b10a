"""The Agent Trajectory Interchange Format, as Harbor and OpenHands write it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from wmo_core import Json, Message, Source, Trace
from wmo_traces.decoding.messages import decode_messages
from wmo_traces.decoding.tools import decode_tools
from wmo_traces.fields import as_dict

Skip = Callable[[str], None]


class AtifReader:
    def recognises(self, source: Source) -> bool:
        versions = [as_dict(row).get("schema_version") for row in source.head()]
        return any(str(version).startswith("ATIF") for version in versions)

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        for source in sources:
            for record in source.records():
                with source.skipping(record.line):
                    yield from _traces(record.value, None, partial(source.skip, record.line))


def _traces(trajectory: Json, parent_session: str | None, skip: Skip) -> Iterator[Trace]:
    """A trajectory's own trace, and then those of its subagents."""
    agent = trajectory.get("agent") or {}
    session = trajectory.get("session_id") or parent_session
    messages = []
    for step in trajectory["steps"]:
        messages += _messages(step, skip)
    yield Trace(
        trace_id="",  # a session's id is shared by its subagents and continuations
        messages=messages,
        tools=decode_tools(agent.get("tool_definitions")),
        group=session,
        metadata={"model": agent["model_name"]} if agent.get("model_name") else {},
    )
    for subagent in trajectory.get("subagent_trajectories") or []:
        yield from _traces(subagent, session, skip)


def _messages(step: Json, skip: Skip) -> list[Message]:
    """A step's message, and then its results."""
    said = {"role": step["source"], "content": step.get("message")}
    if step.get("is_copied_context"):  # its calls are steps of the trajectory that it is from
        return decode_messages(said)
    calls = step.get("tool_calls") or []
    results = (step.get("observation") or {}).get("results") or []
    return decode_messages([said | {"tool_calls": calls}, *_answers(results, calls, skip)])


def _answers(results: list[Json], calls: list[Json], skip: Skip) -> list[Json]:
    """A step's results as messages.

    Those with no call id answer the remaining calls only if there is one for each. Otherwise
    they are kept as the user's words.
    """
    with_id = [result for result in results if result.get("source_call_id")]
    without_id = [result for result in results if not result.get("source_call_id")]
    remaining = len(calls) - len(with_id)
    one_for_each = len(without_id) == remaining
    if without_id and remaining > 0 and not one_for_each:
        skip(f"{len(without_id)} result with no call id cannot be shared among {remaining} calls")
    role = "tool" if one_for_each else "user"
    answers = [_as_message(result, "tool") for result in with_id]
    return answers + [_as_message(result, role) for result in without_id]


def _as_message(result: Json, role: str) -> Json:
    extra = result.get("extra") or {}  # the format has no error flag, so converters put theirs here
    return {
        "role": role,
        "content": result.get("content"),
        "tool_call_id": result.get("source_call_id"),
        "is_error": extra.get("tool_result_is_error", extra.get("is_error")),
    }
