"""SWE-agent's `.traj` files: `history` is the conversation, and `trajectory` the commands run."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from wmo_core import Context, Decoder, Json, Message, Source, ToolCall, Trace


class SweAgent:
    def __init__(self, context: Context) -> None:
        self._decode = context.service(Decoder)

    def recognises(self, source: Source) -> bool:
        return any(
            isinstance(row, dict)
            and isinstance(row.get("trajectory"), list)
            and bool(row.keys() & {"history", "environment"})
            for row in source.head()
        )

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        for source in sources:
            for record in source.records():
                with source.skipping(record.line):
                    for attempt in record.value.get("attempts") or [record.value]:
                        yield self._trace(attempt)

    def _trace(self, run: Json) -> Trace:
        history = [entry for entry in run.get("history") or [] if not entry.get("is_demo")]
        messages, steps = self._decode.messages(history), run["trajectory"]
        if not any(message.tool_calls for message in messages):
            messages = list(takewhile(lambda message: message.role != "assistant", messages))
            messages += [message for step in steps for message in self._typed(step)]
        elif messages[-1].tool_calls and steps and steps[-1]["action"] == history[-1].get("action"):
            messages.append(self._decode.result(steps[-1]["observation"]))  # the submission
        config = self._decode.json(run.get("replay_config"))
        problem = (config.get("problem_statement") if isinstance(config, dict) else None) or {}
        return Trace(
            trace_id="",
            messages=messages,
            task=problem.get("text"),
            group=problem.get("id"),
            metadata={"exit_status": (run.get("info") or {}).get("exit_status")},
        )

    def _typed(self, step: Json) -> list[Message]:
        """A step of a model that has no native calls, and types each command into a shell."""
        reply = Message(role="assistant", content=step.get("thought") or "")
        if not (command := (step["action"] or "").strip()):
            return [reply]
        reply.tool_calls = [ToolCall(name="bash", arguments={"command": command})]
        return [reply, self._decode.result(step["observation"])]
