"""What `--score` may say."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from wmo_repo.scores.units import TIME_UNIT

_STEP = re.compile(r'(?:^|\.)(?P<key>[^.\[\]]+)|\[(?P<index>-?\d+)\]|\[(?P<quoted>"[^"\\]*")\]')
_UNIT_AFTER_A_GROUP = re.compile(rf"\)(?:(?: |\\s)[*+?]?)*{TIME_UNIT}")


@dataclass(frozen=True)
class Detected:
    """No `--score`: the result is recognised by its form."""


@dataclass(frozen=True)
class Measured:
    """`wall` or `cpu`."""

    clock: Literal["wall", "cpu"]


@dataclass(frozen=True)
class Pattern:
    """`regex:PATTERN`."""

    regex: re.Pattern[str]

    @property
    def group(self) -> int:
        """The group named `score`, or else the first that is not `unit`, or else the match."""
        named = self.regex.groupindex
        others = [n for n in range(1, self.regex.groups + 1) if n != named.get("unit")]
        return named.get("score", others[0] if others else 0)

    @property
    def captures_the_unit(self) -> bool:
        return "unit" in self.regex.groupindex

    @property
    def spells_a_duration(self) -> bool:
        pattern = self.regex.pattern
        if self.captures_the_unit:
            return bool(re.search(rf"\(\?P<unit>[^)]*?\b{TIME_UNIT}", pattern))
        return self.regex.groups == 1 and bool(_UNIT_AFTER_A_GROUP.search(pattern))


@dataclass(frozen=True)
class JsonPath:
    """`json:PATH`. The `steps` of `results[0].mean` are "results", 0 and "mean"."""

    text: str
    steps: tuple[str | int, ...]

    def value_in(self, document: Any) -> Any:
        """Raises `LookupError`, which says where the path left the document."""
        value = document
        for step in self.steps:
            if isinstance(value, dict):
                if step not in value:
                    raise LookupError(f"there is no {json.dumps(step)} among {list(value)!r:.100}")
            elif not isinstance(value, list) or isinstance(step, str):
                raise LookupError(f"there is no {json.dumps(step)} in {json.dumps(value):.60}")
            elif not -len(value) <= step < len(value):
                raise LookupError(f"there is no [{step}] in a list of {len(value)}")
            value = value[step]
        return value


Rule = Detected | Measured | Pattern | JsonPath


def rule_of(score: str) -> Rule:
    """Raises `ValueError` if the text is no rule."""
    kind, _, rest = score.partition(":")
    if not score:
        return Detected()
    if score == "wall":
        return Measured("wall")
    if score == "cpu":
        return Measured("cpu")
    if kind == "regex" and rest:
        return _pattern(rest)
    if kind == "json" and rest:
        return _json_path(rest)
    raise ValueError(f'write wall, cpu, regex:PATTERN or json:PATH, and not "{score}"')


def _pattern(text: str) -> Pattern:
    try:
        return Pattern(re.compile(text, re.MULTILINE))
    except (re.error, OverflowError) as error:
        raise ValueError(f"{text} is no regular expression: {error}") from error


def _json_path(text: str) -> JsonPath:
    path = re.sub(r"^\$(?=[.\[])", "", text)
    steps: list[str | int] = []
    position = 0
    while position < len(path):
        step = _STEP.match(path, position)
        if not step:
            raise ValueError(f'{text} is no path. Write it as results[0].mean, or as ["a.b"].mean')
        steps.append(int(step["index"]) if step["index"] else step["key"] or step["quoted"][1:-1])
        position = step.end()
    return JsonPath(text, tuple(steps))
