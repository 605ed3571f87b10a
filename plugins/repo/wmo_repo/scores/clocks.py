"""Tell from a benchmark's source whether its score is a duration, and how it is timed.

This goes by patterns, and is the same for every language. A score's size says nothing: 0.3 may be
seconds, milliseconds or a loss.
"""

import math
import re
from typing import Literal

_CPU_CLOCK = r"\b(?:process_time|thread_time)(?:_ns)?\b|\bcpuUsage\b"
_MILLISECONDS = r"\b(?:performance|Date)\.now\b|\bcurrentTimeMillis\b"
_NANOSECONDS = r"\b(?:perf_counter|monotonic|process_time|thread_time|time)_ns\b|\bhrtime\.bigint\b"
_NANOSECONDS += r"|\bnanoTime\b|\bdate \+%s%N"
_SECONDS = r"\b(?:perf_counter|monotonic|process_time|thread_time|default_timer)\b|\btime\(\)"
_SECONDS += r"|\b(?:timeit|autorange)\(|\btimeit\.repeat\(|\bdate \+%s\.%N"
_TICKS = {_SECONDS: 1.0, _MILLISECONDS: 1e-3, _NANOSECONDS: 1e-9}
_CLOCK = "|".join([*_TICKS, _CPU_CLOCK, r"\b(?:hrtime|Instant::now|time\.Now|steady_clock)\b"])

_OWNER = r"(?<![\w.])_?(time|timeit|performance|Date|process)"
_READER = r"((?:time|perf_counter|monotonic|process_time|thread_time)(?:_ns)?"
_READER += r"|default_timer|now|hrtime|cpuUsage)"
_REPLACING = (rf"{_OWNER}\.{_READER}\s*=(?!=)", rf"""setattr\({_OWNER},\s*["']{_READER}["']""")

_PACING_TOOL = re.compile(
    r"autorange|-m\s*timeit|pyperf|tinybench|mitata|Benchmark\.Suite|vitest\s+bench|cargo\s+bench"
    r"|go\s+test|hyperfine|benchmark[-_]json"
)
_ASSIGNED = re.compile(r"(\w+)(?:\[[^\]]*\])?\s*(?:[-+]?=(?!=)|\.(?:append|push)\()(.*)")
_SCALED = re.compile(r"(\w+)\s*([*/])=(.*)")
_FUNCTION = re.compile(r"\b(?:def|function)\s+(\w+)")
_GIVEN_SCORE = r"\b(?:finish|write_?[rR]esult)\(([^)].*)"
_TASK_SCORE = r"\b(?:report|log_?[tT]ask)\([^,\n]*,(.*)"
_PRINTED = re.compile(r"\b(?:print|printf|echo|console\.log)\b(.*)")
_FACTOR = r"(1(?:_?000){1,3}(?:\.0)?|1e[369])\b"
_TIMES_A_FACTOR = rf"\*\s*{_FACTOR}|\b{_FACTOR}\s*\*"
# What stands between a place in a format string and the value that fills it.
_FORMAT = re.compile(r"""^\s*(?:%[\d.]*[a-z].*["']\s*%\s*|\{\d?(?::[^}]*)?\}.*\.format)\(?""")
_CONSTANT = re.compile(r"""[\s(]*(?:["'][^"'${]*["'])?[\s)]*""")


def reads_a_clock(text: str) -> bool:
    return bool(re.search(_CLOCK, text))


def clocks_replaced_in(text: str) -> set[str]:
    """`time.monotonic`, for code that assigns to it."""
    code = re.sub(r"(?m)^[ \t]*(#|//).*", "", text)
    return {".".join(names) for pattern in _REPLACING for names in re.findall(pattern, code)}


class Clocks:
    """`text` is the source, and `key` the score's in its JSON. None is a score in plain text."""

    def __init__(self, text: str, *, key: str | None) -> None:
        self._lines = [
            line
            for line in re.split(r"\n|;(?![^(\n]*;)", text)
            if len(line) < 1000 and not re.match(r"\s*(#|//|import |from \S+ import )", line)
        ]
        self._code = "\n".join(self._lines)
        self._key = key
        self._flows = _flows(self._lines) if reads_a_clock(self._code) else []
        self._times = self._names_of_times()

    @property
    def kind(self) -> Literal["cpu", "any"] | None:
        if not reads_a_clock(self._code):
            return None
        return "any" if reads_a_clock(re.sub(_CPU_CLOCK, "", self._code)) else "cpu"

    @property
    def paces_itself(self) -> bool:
        """Whether it loops until some time has passed."""
        if _PACING_TOOL.search(self._code):
            return True
        for line, following in zip(self._lines, [*self._lines[1:], ""], strict=False):
            loops = re.search(r"\b(while|until)\b|\bfor\s*\(.*;", line)
            ends = re.search(r"\bif\b", line) and re.search(r"break|return", line + following)
            if (loops or ends) and self._is_a_time(line, self._times):
                return True
        return False

    @property
    def seconds_in_the_score(self) -> float | None:
        """0.001 for `1000 * (perf_counter() - start)`. None unless the score is a plain time."""
        scores = self._scores()
        if not scores or not all(self._is_a_time(score, self._times) for score in scores):
            return None
        steps = [_without_timed_code(step) for step in self._leading_to(scores)]
        code = "\n".join(steps)
        ticks = [tick for clock, tick in _TICKS.items() if re.search(clock, code)]
        if len(ticks) != 1 or not all(map(self._keeps_a_time, steps)):
            return None
        times = {"".join(either) for either in re.findall(_TIMES_A_FACTOR, code)}
        over = set(re.findall(rf"/\s*{_FACTOR}", code))
        return ticks[0] * math.prod(map(float, over)) / math.prod(map(float, times))

    def _scores(self) -> list[str]:
        """The expressions that may be the score."""
        if self._key is None:
            prints = [text for text in _PRINTED.findall(self._code) if "stderr" not in text]
            return [text for text in prints if not _CONSTANT.fullmatch(text)]
        keyed = rf"""\b{re.escape(self._key)}\\?["']?\s*:(.*)"""
        patterns = (_GIVEN_SCORE, keyed, _TASK_SCORE)
        given = next(filter(None, (re.findall(pattern, self._code) for pattern in patterns)), [])
        return [_first_argument(_FORMAT.sub("", text)) for text in given]

    def _leading_to(self, scores: list[str]) -> set[str]:
        """These expressions, and those that give the times which they use."""
        steps = set(scores)
        while True:
            names = self._times & set(re.findall(r"\w+", " ".join(steps)))
            more = {value for name, value in self._flows if name in names} - steps
            if not more:
                return steps
            steps |= more

    def _keeps_a_time(self, step: str) -> bool:
        """A rate, a ratio of times, or a time with a penalty added, is no duration."""
        if not self._is_a_time(step, self._times):
            return True
        step = re.sub(r"date \+\S+", "time()", step)
        if "*" in re.sub(_TIMES_A_FACTOR, "", step):
            return False
        if self._is_a_time(step.partition("/")[2].split("len(")[0], self._times):
            return False
        return all(self._is_a_time(term, self._times) for term in step.split("+"))

    def _names_of_times(self) -> set[str]:
        """The variables and functions whose values come from a clock, however indirectly."""
        names: set[str] = set()
        while True:
            more = {name for name, value in self._flows if self._is_a_time(value, names)} - names
            if not more:
                return names
            names |= more

    @staticmethod
    def _is_a_time(code: str, names: set[str]) -> bool:
        return reads_a_clock(code) or not names.isdisjoint(re.findall(r"\w+", code))


def _first_argument(text: str) -> str:
    """`min(a, b)` from `min(a, b), "n": 3}`."""
    depth = 0
    for position, character in enumerate(text):
        depth += (character in "([{") - (character in ")]}")
        if depth < 0 or (character == "," and depth == 0):
            return text[:position]
    return text


def _flows(lines: list[str]) -> list[tuple[str, str]]:
    """Each variable with a value that it is given, and each function with one that it returns."""
    flows, function = [], ""
    for line in lines:
        if defined := _FUNCTION.search(line):
            function = defined[1]
        elif returned := re.search(r"\breturn\b(.*)", line):
            flows.append((function, returned[1]))
        elif scaled := _SCALED.search(line):
            flows.append((scaled[1], " ".join(scaled.groups())))
        elif assigned := _ASSIGNED.search(line):
            flows.append((assigned[1], assigned[2]))
    return flows


def _without_timed_code(step: str) -> str:
    """`timeit() * 1000` from `timeit(lambda: f([0] * 5), number=3) * 1000`."""
    call = re.search(r"\b(timeit|repeat)\(", step)
    if not call:
        return step
    rest = step[call.end() :]
    while rest and rest[0] != ")":
        rest = rest[max(1, len(_first_argument(rest))) :]
    return step[: call.end()] + rest
