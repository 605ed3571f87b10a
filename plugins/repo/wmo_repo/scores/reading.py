"""Take the score from a run's output, by the user's rule. Anything doubtful is an error."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from wmo_core import CandidateError, Json, Reporting, Timing
from wmo_repo import results
from wmo_repo.results import Result
from wmo_repo.scores import printed, tools
from wmo_repo.scores.rules import JsonPath, Measured, Pattern, Rule
from wmo_repo.scores.tools import Case
from wmo_repo.scores.units import TIME_UNIT, seconds_in
from wmo_repo.scores.written import MAX_RESULT

RESULT_FILE = "$WMO_RESULT_PATH"
BARE_NUMBER = "a bare number"
_NEARLY_ALL_THAT_IS_KEPT = (4 << 20) - 4096  # of a stream, in bytes
_UNIT_AHEAD = re.compile(rf"[ \t]*({TIME_UNIT})")
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+(\.\d+)?")
_NOT_EXPORTED = {
    "Name (time in ": "Add --benchmark-json=out.json to pytest's arguments",
    "Time (mean ± ": "Add --export-json out.json to hyperfine's arguments",
    "Time (abs ≡)": "Add --export-json out.json to hyperfine's arguments",
}


@dataclass(frozen=True)
class Output:
    """All that one run left. `files` are those that it wrote, and `stale` those that it did not."""

    stdout: str
    stderr: str
    timing: Timing
    files: Mapping[str, bytes] = field(default_factory=dict)
    stale: Sequence[str] = ()
    traces: Mapping[str, Json] = field(default_factory=dict)
    checkout: str = ""


@dataclass(frozen=True)
class Reading:
    """A result, with the `cases` of a tool that it came from."""

    result: Result
    reporting: Reporting
    lower_is_better: bool = False
    cases: Sequence[Case] = ()


def read(rule: Rule, output: Output) -> Reading:
    values = printed.json_in(output.stdout)
    own_scores = sum(isinstance(one.value, dict) and "score" in one.value for one in values)
    own_scores += RESULT_FILE in output.files
    if isinstance(rule, Measured):
        seconds = output.timing.wall if rule.clock == "wall" else output.timing.cpu
        reading = Reading(Result(seconds, unit="s"), Reporting(source="wmo", scores=1), True)
    elif isinstance(rule, Pattern):
        reading = _by_pattern(rule, output)
    elif isinstance(rule, JsonPath):
        reading = _by_path(rule, output)
        if rule.steps == ("score",):  # they have been counted
            own_scores = 0
    else:
        reading = _detected(output, values)
    reading.reporting.scores += own_scores
    return reading


def result_in(data: bytes) -> Result:
    """What a run would make of this result file."""
    document = results.from_file(data)
    if tools.tool_of(document):
        return tools.result_of(tools.cases_in(document))
    return results.validate(document, {})


def _detected(output: Output, values: Sequence[printed.Printed]) -> Reading:
    """A benchmark's own word comes before a tool's, which it may have summed up."""
    whole = [one.value for one in values if not one.broken and not one.is_nested]
    if RESULT_FILE in output.files:
        document = results.from_file(_within_limit(output, RESULT_FILE))
        if tools.tool_of(document):
            return _of_tools([document], output, RESULT_FILE)
        return _own_result(document, output, is_cut=False)
    is_cut = _is_cut(output.stdout)
    exported = [document for document in whole if tools.tool_of(document)]
    has_a_score = any("score" in document for document in whole)
    if not has_a_score and printed.ends_with_a_number(output.stdout):
        numbers = printed.number_lines(output.stdout)
        reporting = Reporting(source=BARE_NUMBER, scores=len(numbers), is_cut=is_cut)
        return Reading(results.validate({"score": numbers[-1]}, output.traces), reporting)
    if not has_a_score and output.files:
        documents = [_document(output, path) for path in output.files]
        for path, document in zip(output.files, documents, strict=True):
            if not tools.tool_of(document):
                raise CandidateError(f"{path} is not the JSON of pytest-benchmark or hyperfine")
        return _of_tools(documents, output, ", ".join(output.files))
    if not has_a_score and exported and not is_cut:
        return _of_tools(exported, output, "stdout")
    if not has_a_score and (cause := _why_nothing_is_exported(output)):
        raise CandidateError(cause)
    return _own_result(results.from_stdout(output.stdout), output, is_cut=is_cut)


def _own_result(document: Json, output: Output, *, is_cut: bool) -> Reading:
    """`read` counts these scores, whatever the rule."""
    result = results.validate(document, output.traces)
    reporting = Reporting(source="a JSON result", scores=0, is_cut=is_cut)
    return Reading(result, reporting, results.says_lower_is_better(document, result))


def _of_tools(documents: Sequence[Json], output: Output, place: str) -> Reading:
    every_case = [tools.cases_in(document) for document in documents]
    cases: list[Case] = []
    for found in every_case:
        names = [case.name for case in found]
        # On /dev/stdout, hyperfine prints all its results so far after each command.
        is_repeat = place == "stdout" and names[: len(cases)] == [case.name for case in cases]
        cases = found if is_repeat else [*cases, *found]
    source = f"{cases[0].tool}'s JSON in {place}{_exit_statuses(cases)}"
    reporting = Reporting(source=source, scores=sum(map(len, every_case)))
    return Reading(tools.result_of(cases, output.checkout), reporting, True, cases)


def _exit_statuses(cases: Sequence[Case]) -> str:
    """Under hyperfine's --ignore-failure a crash is fast, and must not pass for the same work."""
    if all(case.exit_statuses <= {"0"} for case in cases):
        return ""
    statuses = ["/".join(sorted(case.exit_statuses)) for case in cases]
    return f" of commands that exited with {', '.join(statuses)}"


def _why_nothing_is_exported(output: Output) -> str:
    if output.stale:
        return _stale(output)
    if _is_cut(output.stdout) and '"stats": {' in output.stdout:
        return "pytest-benchmark printed over 4 MB of JSON. Use --benchmark-json=out.json"
    for sign, cure in _NOT_EXPORTED.items():
        if sign in output.stdout:
            return f"the benchmark printed a table of times, and wmo found no JSON. {cure}"
    return ""


def _stale(output: Output) -> str:
    return f"{output.stale[0]} was there before the benchmark ran, and this run did not write it"


def _by_pattern(rule: Pattern, output: Output) -> Reading:
    """The last match on stdout, or else on stderr."""
    on_stdout, on_stderr = (list(rule.regex.finditer(t)) for t in (output.stdout, output.stderr))
    if not on_stdout and not on_stderr:
        raise CandidateError(f"nothing that the benchmark printed matches {rule.regex.pattern}")
    match = (on_stdout or on_stderr)[-1]
    text = (match[rule.group] or "").strip()
    if _THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    score = results.number(text, f"the match of {rule.regex.pattern}")
    if rule.captures_the_unit:
        unit = match["unit"] or ""
        if seconds := seconds_in(unit):
            score, unit = score * seconds, "s"
    else:
        ahead = _UNIT_AHEAD.match(match.string, match.end(rule.group))
        unit = ahead[1] if ahead else ""
    reporting = Reporting(
        source=f"a match on {'stdout' if on_stdout else 'stderr'}",
        scores=len(on_stdout) + len(on_stderr),
        is_cut=_is_cut(match.string),
    )
    result = results.validate({"score": score, "unit": unit}, output.traces)
    return Reading(result, reporting, seconds_in(unit) is not None)


def _by_path(rule: JsonPath, output: Output) -> Reading:
    """From a file that the run wrote, or else from the last JSON on stdout that has the path."""
    in_files = {path: _document(output, path) for path in output.files}
    values = printed.json_in(output.stdout, lists=isinstance(rule.steps[0], int))
    files = [path for path, document in in_files.items() if _has(rule, document)]
    if len(files) > 1:
        raise CandidateError(f"both {files[0]} and {files[1]} have {rule.text}")
    if files:
        place, document = files[0], in_files[files[0]]
    else:
        place, document = "stdout", _last_printed(rule, values)
    if document is None:
        whole = [one.value for one in values if not one.broken and not one.is_nested]
        raise CandidateError(_why_not_found(rule, output, [*whole, *in_files.values()]))

    score = results.number(rule.value_in(document), rule.text)
    cases = tools.cases_in(document) if tools.tool_of(document) else []
    is_duration = bool(cases) and tools.is_a_duration(rule)
    if cases:
        result = tools.result_of(cases, output.checkout)
        result = replace(result, score=score, unit="s" if is_duration else "")
    else:
        result = results.validate({"score": score}, output.traces)
    reporting = Reporting(
        source=f"JSON in {place}{_exit_statuses(cases)}",
        scores=len(files) + sum(_has(rule, one.value) for one in values),
        is_cut=not files and _is_cut(output.stdout),
    )
    return Reading(result, reporting, is_duration, cases)


def _last_printed(rule: JsonPath, values: Sequence[printed.Printed]) -> Any:
    """An earlier value may not stand in for a broken one that may hold the score."""
    keys = [json.dumps(step) for step in rule.steps if isinstance(step, str)]
    for one in reversed(values):
        if one.is_nested:
            continue
        if one.broken and keys and keys[0] in one.broken:
            start = " ".join(one.broken[:80].split())
            raise CandidateError(f"the last object on stdout is not valid JSON: {start}")
        if _has(rule, one.value):
            return one.value
    return None


def _has(rule: JsonPath, document: Any) -> bool:
    with suppress(LookupError):
        rule.value_in(document)
        return True
    return False


def _why_not_found(rule: JsonPath, output: Output, documents: Sequence[Any]) -> str:
    cause = "it printed no JSON, and wrote no .json file that its command names"
    if documents:
        try:
            rule.value_in(documents[-1])
        except LookupError as error:
            cause = str(error)
    elif output.stale:
        cause = _stale(output)
    return f"the benchmark gave no {rule.text}: {cause}"


def _document(output: Output, path: str) -> Any:
    return results.json_of(_within_limit(output, path), path)


def _within_limit(output: Output, path: str) -> bytes:
    if len(output.files[path]) > MAX_RESULT:
        name = "the result file" if path == RESULT_FILE else path
        raise CandidateError(f"{name} is over {MAX_RESULT >> 20} MB")
    return output.files[path]


def _is_cut(stream: str) -> bool:
    return len(stream.encode(errors="replace")) >= _NEARLY_ALL_THAT_IS_KEPT
