"""Runs of tau-bench: a list of `{task_id, trial, reward, info, traj}`."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from wmo_core import Context, Decoder, Json, Message, Source, ToolCall, Trace

_API_OUTPUT = "API output: "
_TOOL_LIST = "\n#Available tools\n"


class TauBenchReader:
    def __init__(self, context: Context) -> None:
        self._decode = context.service(Decoder)

    def recognises(self, source: Source) -> bool:
        return any(isinstance(r, dict) and {"task_id", "traj"} <= r.keys() for r in source.head())

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        for source in sources:
            for record in source.records():
                with source.skipping(record.line):
                    yield self._trace(record.value)

    def _trace(self, run: Json) -> Trace:
        task = (run.get("info") or {}).get("task") or {}
        metadata: Json = {"trial": run.get("trial", 0)}
        if task:
            metadata["instruction"] = task.get("instruction") or ""
            metadata["expected_outputs"] = [str(text) for text in task.get("outputs") or []]
            metadata["expected_calls"] = [
                {"name": action["name"], "arguments": action.get("kwargs") or {}}
                for action in task.get("actions") or []
            ]
        messages = self._with_written_calls(self._decode.messages(run["traj"]))
        listed = messages[0].content.partition(_TOOL_LIST)[2] if messages else ""
        return Trace(
            trace_id=f"task-{run['task_id']}-trial-{metadata['trial']}",
            messages=messages,
            tools=self._decode.tools(listed.partition("\n")[0]),
            reward=run.get("reward"),
            task=task.get("instruction"),
            group=str(run["task_id"]),
            metadata=metadata,
        )

    def _with_written_calls(self, messages: list[Message]) -> list[Message]:
        """The `act` and `react` strategies write a call as text, and get its result as a user."""
        for index, (reply, answer) in enumerate(pairwise(list(messages)), 1):
            if answer.role == "user" and answer.content.startswith(_API_OUTPUT):
                thought, _, written = reply.content.rpartition("Action:")
                if isinstance(action := self._decode.json(written), dict):
                    call = ToolCall.written("", action["name"], action.get("arguments"))
                    reply.content, reply.tool_calls = thought.strip(), [call]
                    messages[index] = self._decode.result(answer.content.removeprefix(_API_OUTPUT))
        return messages
