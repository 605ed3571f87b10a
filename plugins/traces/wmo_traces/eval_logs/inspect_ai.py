"""Inspect's logs: one JSON document, or an `.eval` archive with a file for each sample."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from wmo_core import Context, Decoder, Json, Message, Source, ToolSpec, Trace

_HEADERS = ("header.json", "_journal/start.json")  # a run that was stopped has only the second
_GRADES = {"c": 1, "p": 0.5, "i": 0, "n": 0, "yes": 1, "true": 1, "no": 0, "false": 0}
_LITERAL_SCORERS = {"includes", "match", "exact"}
_ATTACHMENT = "attachment://"


class InspectReader:
    def __init__(self, context: Context) -> None:
        self._decode = context.service(Decoder)

    def recognises(self, source: Source) -> bool:
        return any(map(_is_log, (_header(source) or source).head())) or any(
            map(_is_sample, source.head())
        )

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        for source in sources:
            header = _header(source)
            run = header.head()[0]["eval"] if header else {}
            samples = [m for name, m in source.members().items() if name.startswith("samples/")]
            for file in samples if header else [source]:
                for record in file.records():
                    rows = [record.value]
                    if _is_log(log := record.value):
                        run, rows = log["eval"], log.get("samples") or []
                    for sample in rows if isinstance(rows, list) else [rows]:
                        with file.skipping(record.line):
                            yield from self._traces(sample, run)

    def _traces(self, sample: Json, run: Json) -> Iterator[Trace]:
        attachments, events = sample.get("attachments") or {}, sample.get("events") or []
        entries = [_flagged(entry) for entry in _resolved(sample["messages"], attachments)]
        messages = self._decode.messages(entries)
        group = ":".join(str(part) for part in (run.get("task"), sample["id"]) if part is not None)
        id = sample.get("uuid") or f"{run.get('run_id', 'run')}-{group}-{sample['epoch']}"
        tools = self._tools(events, attachments)
        yield Trace(
            trace_id=id,
            messages=messages,
            tools=tools,
            reward=_reward(sample.get("scores") or {}),
            group=group,
            metadata={"trial": sample["epoch"], **_ground_truth(sample)},
        )
        # Subagents, and turns that compaction removed, are in the events alone.
        known = {call.id for message in messages for call in message.tool_calls}
        others = [e for e in events if e.get("event") == "tool" and e.get("id") not in known]
        if others:
            calls = [m for event in _resolved(others, attachments) for m in self._step(event)]
            yield Trace(trace_id=f"{id}/events", messages=calls, tools=tools, group=group)

    def _step(self, event: Json) -> list[Message]:
        result = {**event, "role": "tool", "content": event.get("result")}
        entries = [{"role": "assistant", "tool_calls": [event]}, _flagged(result)]
        return self._decode.messages(entries[:1] if event.get("pending") else entries)

    def _tools(self, events: list[Json], attachments: Json) -> list[ToolSpec]:
        listed = {tool["name"]: tool for event in events for tool in event.get("tools") or []}
        return self._decode.tools(_resolved(list(listed.values()), attachments))


def _header(source: Source) -> Source | None:
    members = source.members()
    return next(
        (members[name] for name in _HEADERS if name in members and members[name].head()), None
    )


def _is_log(row: Any) -> bool:
    return isinstance(row, dict) and isinstance(row.get("eval"), dict) and "task" in row["eval"]


def _is_sample(row: Any) -> bool:
    return isinstance(row, dict) and {"id", "epoch", "target", "messages"} <= row.keys()


def _flagged(entry: Json) -> Json:
    """Inspect leaves `error` out of a result that has none."""
    return {**entry, "error": entry.get("error") or False}


def _resolved(value: Any, attachments: Json) -> Any:
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    return value


def _reward(scores: Json) -> float | None:
    """The first score that is a grade or a number."""
    for score in scores.values():
        with suppress(ValueError):
            text = str(score.get("value")).lower()
            return float(_GRADES.get(text, text))
    return None


def _ground_truth(sample: Json) -> Json:
    """A target is text that the agent must say only where the scorer looks for it."""
    target = sample.get("target")
    if not target:
        return {}
    targets = target if isinstance(target, list) else [target]
    literal = len(targets) == 1 and _LITERAL_SCORERS & (sample.get("scores") or {}).keys()
    return {"expected_outputs" if literal else "target": targets}
