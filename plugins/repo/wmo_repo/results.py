"""Decide what a benchmark's result and traces say. Anything doubtful is an error, never a score."""

import json
import math
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from wmo_core import CandidateError, Json, Outcome, encoding_of

_OBJECT = re.compile(r'(?P<inside>(?:":|[\[,])[ \t]*(?:\r?\n[ \t]+)?)?(?P<brace>\{)(?=\s*["}])')
_LAST_OBJECTS = 500
_TRACE_FILE = re.compile(r"task_(.*)\.json", re.DOTALL)
_TRACE_TEXT, _SHORTEST_TRACE_TEXT, _ALL_TRACE_TEXT = 4000, 200, 200_000
_NOT_EVIDENCE = ("experiment_id", "task_id", "score", "direction", "started_at", "ended_at")


@dataclass(frozen=True)
class Result:
    """`cost` adds up the numbers that the traces give under that key."""

    score: float
    parts: list[Outcome] = field(default_factory=list)
    cost: Mapping[str, float] = field(default_factory=dict)


def from_file(data: bytes) -> Json:
    try:
        text = data.decode(encoding_of(data))
        if not text.strip():
            raise CandidateError("the result file is empty")
        result = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CandidateError(f"the result file is not valid JSON ({error})") from error
    if not isinstance(result, dict):
        raise CandidateError('the result file must hold an object, such as {"score": 0.5}')
    return result


def from_stdout(text: str) -> Json:
    """The last JSON object. If that is broken, neither a piece of it nor an earlier one will do."""
    outermost = (match.start("brace") for match in _OBJECT.finditer(text) if not match["inside"])
    last: Json | None = None
    broken, end = "", 0
    for start in deque(outermost, maxlen=_LAST_OBJECTS):
        if start < end:
            continue
        try:
            last, end = json.JSONDecoder().raw_decode(text, start)
            broken = ""
        except (ValueError, RecursionError) as error:
            end = getattr(error, "pos", len(text))
            if text.find('"score"', start) >= 0:
                broken = " ".join(text[start : start + 80].split())
    if broken:
        raise CandidateError(f"the last object on stdout is not valid JSON: {broken}")
    if last is None:
        raise CandidateError(
            "the benchmark wrote nothing to $WMO_RESULT_PATH and printed no JSON object, "
            'such as {"score": 0.5}'
        )
    return last


def read_traces(files: Mapping[str, bytes]) -> dict[str, Json]:
    """Traces by task id. One that is cut short is still evidence, as text."""
    traces = {}
    for name, data in sorted(files.items()):
        if named := _TRACE_FILE.fullmatch(name):
            try:
                trace = from_file(data)
            except CandidateError:
                trace = {"unparsed": data[:_TRACE_TEXT].decode(errors="replace")}
            traces[str(trace.get("task_id", unquote(named[1])))] = trace
    return traces


def validate(result: Json, traces: Mapping[str, Json]) -> Result:
    if "score" not in result:
        raise CandidateError(f'the result has no "score"; its keys are {list(result)!r:.100}')
    score = _number(result["score"], "the score")
    tasks, meta = result.get("tasks"), result.get("tasks_meta") or {}
    if tasks is None:
        tasks = {name: trace["score"] for name, trace in traces.items() if "score" in trace}
    elif not isinstance(tasks, dict):
        raise CandidateError(f'"tasks" must map each id to its score, and is {tasks!r:.60}')
    elif not tasks and not _is_score_alone(result, score):
        raise CandidateError('the result has zero tasks; report one, or leave "tasks" out')
    if not isinstance(meta, dict) or not all(isinstance(item, dict) for item in meta.values()):
        raise CandidateError('"tasks_meta" must map each id to an object with a "direction"')
    room = _room(len(tasks))
    parts = [
        _part(name, given, traces.get(name, {}), meta.get(name, {}), room)
        for name, given in tasks.items()
    ]
    return Result(score, parts, _cost(traces.values()))


def salvage(traces: Mapping[str, Json]) -> list[Outcome]:
    """The tasks of a run that failed: evidence for proposers, and no part of any score."""
    parts, room = [], _room(len(traces))
    for name, trace in traces.items():
        try:
            parts.append(_part(name, trace.get("score"), trace, {}, room))
        except CandidateError as error:
            reason = _evidence(trace, room)
            parts.append(
                Outcome(task_id=_text(name), error=str(error), owner="candidate", reason=reason)
            )
    return parts


def _is_score_alone(result: Json, score: float) -> bool:
    """evo's SDK writes empty tasks for `finish(score=…)` too; with no score given, it writes 0."""
    return "ended_at" in result and score != 0


def _part(name: str, score: Any, trace: Json, meta: Json, room: int) -> Outcome:
    direction = meta.get("direction") or trace.get("direction")
    if direction not in (None, "max", "min"):
        raise CandidateError(f"the direction of task {name!r} is {direction!r:.40}, not max or min")
    return Outcome(
        task_id=_text(name),
        score=_number(score, f"the score of task {name!r:.80}"),
        metric=direction,
        reason=_evidence(trace, room),
    )


def _number(value: Any, what: str) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise CandidateError(f"{what} is {json.dumps(value):.60}, not a finite number")


def _room(tasks: int) -> int:
    return max(_SHORTEST_TRACE_TEXT, min(_TRACE_TEXT, _ALL_TRACE_TEXT // max(tasks, 1)))


def _evidence(trace: Json, room: int) -> str:
    """The trace as text, short fields first so that a long log cannot crowd out the reason."""
    lines = [
        f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in trace.items()
        if key not in _NOT_EVIDENCE
    ]
    text = "\n".join(sorted(lines, key=len))
    return _text(text if len(text) <= room else f"{text[: room // 2]} […] {text[-room // 2 :]}")


def _text(text: str) -> str:
    """JSON can spell half a character, which nothing can store."""
    return text.encode(errors="backslashreplace").decode()


def _cost(traces: Iterable[Json]) -> dict[str, float]:
    total: dict[str, float] = defaultdict(float)
    for trace in traces:
        cost = trace.get("cost")
        for unit, amount in (cost if isinstance(cost, dict) else {"cost": cost}).items():
            if isinstance(amount, int | float) and abs(amount) < 1e18:
                total[unit] += amount
    return dict(total)
