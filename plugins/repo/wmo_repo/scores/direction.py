"""Tell when higher may not be taken as better, for a score that does not say which way it goes.

Such a score is never taken as lower either: `-elapsed` and `1 / elapsed` come from a clock too.
"""

import re

from wmo_repo.scores.clocks import reads_a_clock
from wmo_repo.scores.reading import BARE_NUMBER, Reading
from wmo_repo.scores.rules import JsonPath, Pattern
from wmo_repo.scores.source import BenchmarkSource
from wmo_repo.scores.units import TIME_UNIT

_RATE = re.compile(r"(/|\bper )(s|secs?|second)\b|\b(ops|[fqrt]ps|hz|throughput|speedup)\b")
_TIME = re.compile(
    rf"\b({TIME_UNIT}|(run|wall|cpu)?time|timings?|elapsed|durations?|latency|latencies|took"
    r"|real|wall|cpu|minutes|p(50|9\d+))\b"
)
# These give no unit to check a speed-up by, so `clocks` leaves them out.
_OTHER_CLOCKS = re.compile(
    r"\b(datetime\.(utc)?now|Time\.now|console\.time|clock_gettime|gettimeofday|new Date)\b"
    r"|\bdate \+['\"]?%s|\$\{?(SECONDS|EPOCHREALTIME)\b|/bin/time\b|\btimeit\b|%\{time_"
)


def why_it_may_be_a_time(reading: Reading, source: BenchmarkSource) -> str:
    """The reason, or "" if there is none. A result of the benchmark's own is left to itself."""
    rule = source.rule
    if isinstance(rule, Pattern):
        name = rule.regex.pattern
    elif isinstance(rule, JsonPath) and rule.steps != ("score",) and not reading.cases:
        name = rule.text
    elif reading.reporting.source == BARE_NUMBER:
        name = ""
    else:
        return ""
    words = _as_words(f"{name} {reading.result.unit}")
    if _RATE.search(words):
        return ""
    if word := _TIME.search(words):
        return f'it goes by the word "{word[0]}"'
    code = source.text_with_timers
    if reads_a_clock(code) or _OTHER_CLOCKS.search(code):
        return "the benchmark reads a clock"
    return ""


def _as_words(name: str) -> str:
    r"""`mean time ms` from `meanTime_ms`, with no `s` left of a pattern's `\s`."""
    name = re.sub(r"\\[a-zA-Z][*+?]?|_", " ", name)
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
