"""SWE-agent's `.traj` files: `history` is the conversation, and `trajectory` the commands run."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from wmo_core import Json, Message, Source, ToolCall, Trace
from wmo_traces.decoding.json_text import json_object
from wmo_traces.decoding.messages import decode_messages
from wmo_traces.decoding.tool_logs import logged_result
from wmo_traces.fields import as_dict


class SweAgentReader:
    def recognises(self, source: Source) -> bool:
        return any(_is_run(as_dict(row)) for row in source.head())

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        for source in sources:
            for record in source.records():
                with source.skipping(record.line):
                    for attempt in record.value.get("attempts") or [record.value]:
                        yield _trace(attempt)


def _is_run(row: Json) -> bool:
    return isinstance(row.get("trajectory"), list) and ("history" in row or "environment" in row)


def _trace(run: Json) -> Trace:
    messages = _messages(run)
    problem = json_object(run.get("replay_config")).get("problem_statement") or {}
    return Trace(
        trace_id="",
        messages=messages,
        task=problem.get("text"),
        group=problem.get("id"),
        metadata={"exit_status": (run.get("info") or {}).get("exit_status")},
    )


def _messages(run: Json) -> list[Message]:
    history = [entry for entry in run.get("history") or [] if not entry.get("is_demo")]
    messages = decode_messages(history)
    steps = run["trajectory"]
    if not any(message.tool_calls for message in messages):
        # The model has no native calls, so only the opening is taken from the history.
        messages = list(takewhile(lambda message: message.role != "assistant", messages))
        for step in steps:
            messages += _written_step(step)
    elif messages[-1].tool_calls and steps and steps[-1]["action"] == history[-1].get("action"):
        # The history ends before the result of the submission.
        messages.append(logged_result(steps[-1]["observation"]))
    return messages


def _written_step(step: Json) -> list[Message]:
    """A step whose command the model wrote as text, as a call to `bash` and its result."""
    reply = Message(role="assistant", content=step.get("thought") or "")
    command = (step["action"] or "").strip()
    if not command:
        return [reply]
    reply.tool_calls = [ToolCall(name="bash", arguments={"command": command})]
    return [reply, logged_result(step["observation"])]
