"""Say how much of a run's time its score accounts for, so that the gate can check a speed-up."""

import math

from wmo_core import Timing
from wmo_repo.results import Result
from wmo_repo.scores.clocks import Clocks
from wmo_repo.scores.reading import BARE_NUMBER, Reading
from wmo_repo.scores.rules import JsonPath, Measured, Pattern
from wmo_repo.scores.source import BenchmarkSource
from wmo_repo.scores.tools import PYTEST_BENCHMARK
from wmo_repo.scores.units import seconds_in


def accounted_for(measured: Timing, reading: Reading, source: BenchmarkSource) -> Timing:
    """wmo and hyperfine time a process from outside, so there is nothing to check of theirs."""
    cases, result = reading.cases, reading.result
    if cases and cases[0].tool == PYTEST_BENCHMARK and result.unit == "s":
        details: dict[str, object] = {
            "timed": sum(case.median * case.calls for case in cases),
            "clock": "cpu" if all(case.is_cpu_time for case in cases) else "wall",
            "paces_itself": True,
            "rounds": sum(case.rounds for case in cases),
        }
        return measured.model_copy(update=details)
    if cases or isinstance(source.rule, Measured):
        return measured

    is_printed = isinstance(source.rule, Pattern) or reading.reporting.source == BARE_NUMBER
    key = str(source.rule.steps[-1]) if isinstance(source.rule, JsonPath) else "score"
    clocks = Clocks(source.text_with_timers, key=None if is_printed else key)
    seconds = seconds_in(result.unit) if result.unit else clocks.seconds_in_the_score
    if seconds is None:
        return measured
    timed = _total(result) * seconds
    details = {"timed": timed, "clock": clocks.kind, "paces_itself": clocks.paces_itself}
    return measured.model_copy(update=details) if math.isfinite(timed) else measured


def _total(result: Result) -> float:
    """A score that is the mean of its tasks accounts for the time of them all."""
    total = sum(part.score or 0 for part in result.parts)
    if result.parts and math.isclose(result.score, total / len(result.parts), abs_tol=1e-4):
        return total
    return result.score
