"""Runs of tau-bench: a list of `{task_id, trial, reward, info, traj}`."""

from collections.abc import Iterator, Sequence

from wmo_core import Context, Decoder, Json, Source, Trace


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
        return Trace(
            trace_id=f"task-{run['task_id']}-trial-{metadata['trial']}",
            messages=self._decode.messages(run["traj"]),
            reward=run.get("reward"),
            task=task.get("instruction"),
            group=str(run["task_id"]),
            metadata=metadata,
        )
