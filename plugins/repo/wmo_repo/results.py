"""Decide what a benchmark's result and traces say. Anything doubtful is an error, never a score."""

import json
import math
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from wmo_core import CandidateError, Json, Outcome, Reporting, Timing, encoding_of

# The `{` that opens a JSON object. It is `nested` if `":`, `[` or `,` leads up to it.
_OBJECT_START = re.compile(
    r'(?P<nested>(?:":|[\[,])[ \t]*(?:\r?\n[ \t]+)?)?(?P<brace>\{)(?=\s*["}])'
)
_LAST_OBJECTS = 500
_LONGEST_UNIT = 24
_TRACE_FILE = re.compile(r"task_(.*)\.json", re.DOTALL)
# Characters of evidence: for one task at most and at least, and for all of a run's tasks.
_MAX_EVIDENCE = 4000
_MIN_EVIDENCE = 200
_TOTAL_EVIDENCE = 200_000
_NOT_EVIDENCE = ("experiment_id", "task_id", "score", "direction", "started_at", "ended_at")


@dataclass(frozen=True)
class Result:
    """A valid result: its score, an outcome for each task, and the sum of the traces' costs."""

    score: float
    parts: list[Outcome] = field(default_factory=list)
    cost: Mapping[str, float] = field(default_factory=dict)
    unit: str = ""
    reporting: Reporting | None = None
    timing: Timing | None = None

    def outcome(self, task_id: str) -> Outcome:
        return Outcome(
            task_id=task_id,
            score=self.score,
            parts=self.parts,
            unit=self.unit,
            reporting=self.reporting,
            timing=self.timing,
        )


def json_of(data: bytes, name: str) -> Any:
    try:
        text = data.decode(encoding_of(data))
        if not text.strip():
            raise CandidateError(f"{name} is empty")
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CandidateError(f"{name} is not valid JSON ({error})") from error


def from_file(data: bytes) -> Json:
    result = json_of(data, "the result file")
    if not isinstance(result, dict):
        raise CandidateError('the result file must hold an object, such as {"score": 0.5}')
    return result


def from_stdout(text: str) -> Json:
    """The last JSON object that was printed.

    If a broken one that may hold a score follows it, that is an error: neither a piece of the
    broken one nor an earlier object may stand in for it.
    """
    last: Json | None = None
    broken = ""
    read_up_to = 0
    for start in _object_starts(text):
        if start < read_up_to:
            continue
        try:
            last, read_up_to = json.JSONDecoder().raw_decode(text, start)
            broken = ""
        except (ValueError, RecursionError) as error:
            read_up_to = error.pos if isinstance(error, json.JSONDecodeError) else len(text)
            if text.find('"score"', start) >= 0:
                broken = " ".join(text[start : start + 80].split())
    if broken:
        raise CandidateError(f"the last object on stdout is not valid JSON: {broken}")
    if last is None:
        raise CandidateError(
            "the benchmark wrote nothing to $WMO_RESULT_PATH and printed no JSON object, "
            'such as {"score": 0.5}, and no number on its last line. To time it, pass --score '
            "wall. To pick a number out of its output, pass --score regex:PATTERN"
        )
    return last


def _object_starts(text: str) -> Iterable[int]:
    """Where each of the last outermost objects begins."""
    starts: deque[int] = deque(maxlen=_LAST_OBJECTS)
    for match in _OBJECT_START.finditer(text):
        if not match["nested"]:
            starts.append(match.start("brace"))
    return starts


def read_traces(files: Mapping[str, bytes]) -> dict[str, Json]:
    """Traces by task id. One that is cut short is still evidence, as text."""
    traces = {}
    for name, data in sorted(files.items()):
        match = _TRACE_FILE.fullmatch(name)
        if not match:
            continue
        try:
            trace = from_file(data)
        except CandidateError:
            trace = {"unparsed": data[:_MAX_EVIDENCE].decode(errors="replace")}
        task_id = trace.get("task_id", unquote(match[1]))
        traces[str(task_id)] = trace
    return traces


def validate(result: Json, traces: Mapping[str, Json]) -> Result:
    if "score" not in result:
        raise CandidateError(
            f'the result has no "score"; its keys are {list(result)!r:.100}. '
            "Name the number with --score json:PATH"
        )
    score = number(result["score"], "the score")
    task_scores = _task_scores(result, score, traces)
    metadata = result.get("tasks_meta") or {}
    if not isinstance(metadata, dict) or not all(isinstance(m, dict) for m in metadata.values()):
        raise CandidateError('"tasks_meta" must map each id to an object with a "direction"')
    limit = _evidence_limit(len(task_scores))
    parts = [
        _task_outcome(name, task_score, traces.get(name, {}), metadata.get(name, {}), limit)
        for name, task_score in task_scores.items()
    ]
    unit = " ".join(str(result.get("unit") or "").split())[:_LONGEST_UNIT]
    return Result(score, parts, _total_cost(traces.values()), unit)


def says_lower_is_better(given: Json, result: Result) -> bool:
    """Whether a result says so itself, or is the mean or sum of tasks that all say so."""
    declared = given.get("metric"), given.get("direction")
    if "min" in declared or "max" in declared:
        return "min" in declared
    if not result.parts or any(part.metric != "min" for part in result.parts):
        return False
    total = sum(part.score or 0 for part in result.parts)
    mean = total / len(result.parts)
    # evo's SDK rounds the mean to four places.
    return any(math.isclose(result.score, one, abs_tol=1e-4) for one in (total, mean))


def salvage(traces: Mapping[str, Json]) -> list[Outcome]:
    """The tasks of a run that failed: evidence for proposers, and no part of any score."""
    limit = _evidence_limit(len(traces))
    parts = []
    for name, trace in traces.items():
        try:
            part = _task_outcome(name, trace.get("score"), trace, {}, limit)
        except CandidateError as error:
            part = Outcome(
                task_id=storable(name),
                error=str(error),
                owner="candidate",
                reason=_evidence(trace, limit),
            )
        parts.append(part)
    return parts


def _task_scores(result: Json, score: float, traces: Mapping[str, Json]) -> Json:
    """The result's `tasks`, or else the scores in the traces. They are yet to be checked."""
    tasks = result.get("tasks")
    if tasks is None:
        return {name: trace["score"] for name, trace in traces.items() if "score" in trace}
    if not isinstance(tasks, dict):
        raise CandidateError(f'"tasks" must map each id to its score, and is {tasks!r:.60}')
    # evo's SDK writes empty tasks for `finish(score=…)` too. With no score given, it writes 0.
    score_was_given = "ended_at" in result and score != 0
    if not tasks and not score_was_given:
        raise CandidateError('the result has zero tasks; report one, or leave "tasks" out')
    return tasks


def _task_outcome(name: str, score: Any, trace: Json, metadata: Json, limit: int) -> Outcome:
    direction = metadata.get("direction") or trace.get("direction")
    if direction not in (None, "max", "min"):
        raise CandidateError(f"the direction of task {name!r} is {direction!r:.40}, not max or min")
    return Outcome(
        task_id=storable(name),
        score=number(score, f"the score of task {name!r:.80}"),
        metric=direction,
        reason=_evidence(trace, limit),
    )


def number(value: Any, what: str) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        found = float(value)
        if math.isfinite(found) and not isinstance(value, bool):
            return found
    raise CandidateError(f"{what} is {json.dumps(value):.60}, not a finite number")


def _evidence_limit(tasks: int) -> int:
    """The characters of evidence that each task gets."""
    share = _TOTAL_EVIDENCE // max(tasks, 1)
    return max(_MIN_EVIDENCE, min(_MAX_EVIDENCE, share))


def _evidence(trace: Json, limit: int) -> str:
    """The trace as text, short fields first so that a long log cannot crowd out the reason."""
    lines = []
    for key, value in trace.items():
        if key not in _NOT_EVIDENCE:
            shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            lines.append(f"{key}: {shown}")
    text = "\n".join(sorted(lines, key=len))
    if len(text) > limit:
        text = f"{text[: limit // 2]} […] {text[-limit // 2 :]}"
    return storable(text)


def storable(text: str) -> str:
    """Escape any lone surrogate, which JSON can spell and UTF-8 cannot."""
    return text.encode(errors="backslashreplace").decode()


def _total_cost(traces: Iterable[Json]) -> dict[str, float]:
    """The sum for each unit. A trace's cost is a number, or an object such as {"usd": 0.02}."""
    total: dict[str, float] = defaultdict(float)
    for trace in traces:
        cost = trace.get("cost")
        amounts = cost if isinstance(cost, dict) else {"cost": cost}
        for unit, amount in amounts.items():
            if isinstance(amount, int | float) and abs(amount) < 1e18:
                total[unit] += amount
    return dict(total)
