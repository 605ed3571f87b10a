"""Read the JSON of pytest-benchmark and hyperfine, in which every time is in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from wmo_core import CandidateError, Json, Outcome
from wmo_repo.results import Result, number, storable
from wmo_repo.scores.rules import JsonPath

PYTEST_BENCHMARK, HYPERFINE = "pytest-benchmark", "hyperfine"
_DURATIONS = ("mean", "median", "min", "max", "stddev", "iqr", "q1", "q3", "user", "system")
# hyperfine subtracts the shell's start-up and can reach 0, which would make the whole score 0.
_SHORTEST = {HYPERFINE: 1e-6, PYTEST_BENCHMARK: 1e-12}


@dataclass(frozen=True)
class Case:
    """One test or command, and the `median` of its `calls`, which were timed in `rounds`."""

    tool: str
    name: str
    median: float
    rounds: int
    calls: int
    evidence: str
    exit_statuses: frozenset[str] = frozenset()
    is_cpu_time: bool = False


def tool_of(document: Any) -> str | None:
    if not isinstance(document, dict) or "score" in document:
        return None
    if "machine_info" in document and isinstance(document.get("benchmarks"), list):
        return PYTEST_BENCHMARK
    results = document.get("results")
    if isinstance(results, list) and results and isinstance(results[0], dict):
        return HYPERFINE if {"command", "mean"} <= results[0].keys() else None
    return None


def is_a_duration(path: JsonPath) -> bool:
    """Whether a path into a tool's JSON ends at a time, as `results[0].mean` does."""
    return path.steps[0] in ("results", "benchmarks") and path.steps[-1] in _DURATIONS


def cases_in(document: Json) -> list[Case]:
    tool = tool_of(document)
    try:
        if tool == HYPERFINE:
            cases = [_command(entry) for entry in document["results"]]
        else:
            cases = [_test(entry) for entry in document["benchmarks"]]
    except (KeyError, TypeError, AttributeError) as error:
        raise CandidateError(f"a case in {tool}'s JSON is incomplete ({error!r})") from error
    if not cases:
        raise CandidateError(f"{tool}'s JSON has no cases")
    return cases


def result_of(cases: Sequence[Case], checkout: str = "") -> Result:
    """The score is the geometric mean, so that halving any one case counts the same."""
    parts: dict[str, Outcome] = {}
    for case in cases:
        # A command may hold the checkout's path, which differs from run to run.
        name = case.name.replace(checkout, "{worktree}") if checkout else case.name
        task_id, copies = storable(name), 1
        while task_id in parts:
            copies += 1
            task_id = f"{storable(name)} ({copies})"
        parts[task_id] = Outcome(
            task_id=task_id, score=case.median, metric="min", unit="s", reason=case.evidence
        )
    medians = [max(case.median, _SHORTEST[case.tool]) for case in cases]
    score = medians[0] if len(medians) == 1 else geometric_mean(medians)
    return Result(score, list(parts.values()), unit="s")


def _test(entry: Json) -> Case:
    name, stats = str(entry.get("fullname") or entry["name"]), entry["stats"]
    rounds = int(number(stats.get("rounds", 0), f"the rounds of {name!r:.80}"))
    iterations = int(number(stats.get("iterations", 1), f"the iterations of {name!r:.80}"))
    return Case(
        tool=PYTEST_BENCHMARK,
        name=name,
        median=_median(name, stats),
        rounds=rounds,
        calls=rounds * iterations,
        evidence=_evidence(stats, rounds),
        is_cpu_time="process_time" in str(entry.get("options", {}).get("timer")),
    )


def _command(entry: Json) -> Case:
    name, runs = str(entry["command"]), len(entry.get("times") or ())
    return Case(
        tool=HYPERFINE,
        name=name,
        median=_median(name, entry),
        rounds=runs,
        calls=runs,
        evidence=_evidence(entry, runs),
        exit_statuses=frozenset(map(str, entry.get("exit_codes") or ())),
    )


def _median(name: str, stats: Json) -> float:
    what = f"the time of {name!r:.80}"
    seconds = number(stats["median"] if "median" in stats else stats["mean"], what)
    if seconds < 0:
        raise CandidateError(f"{what} is {seconds:g}, which is less than none")
    return seconds


def _evidence(stats: Json, rounds: int) -> str:
    times = [f"{key} {stats[key]:.4g} s" for key in _DURATIONS if isinstance(stats.get(key), float)]
    return f"{', '.join(times)}, in {rounds:,} rounds"
