"""Find the JSON and the bare numbers among all else that a benchmark prints."""

import json
import re
from dataclasses import dataclass
from typing import Any

# The `{` that opens a JSON object. It is `nested` if `":`, `[` or `,` leads up to it.
_OBJECT = r'(?P<nested>(?:":|[\[,])[ \t]*(?:\r?\n[ \t]+)?)?(?P<start>\{)(?=\s*["}])'
_LIST = r'^(?P<list>\[)(?=\s*(?:[\[{"]|-?\d[\d.eE+-]*\s*[,\]]))'
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBER_LINE = re.compile(rf"^[ \t]*+(?>{NUMBER}|[-+]?(?i:nan|infinity|inf))[ \t\r]*$", re.M)
# The decoder counts lines from the start of its text at each error, so after many it gets a window.
_MOST_ERRORS, _WINDOW = 500, 20_000


@dataclass(frozen=True)
class Printed:
    """A JSON `value`, or else the start of the `broken` text that is none.

    One that `is_nested` looks like a piece of something larger, and so is never the result.
    """

    value: Any
    broken: str = ""
    is_nested: bool = False


def json_in(text: str, *, lists: bool = False) -> list[Printed]:
    """Each outermost object, in order. With `lists`, also each list that begins a line."""
    starts = re.compile(f"{_LIST}|{_OBJECT}" if lists else _OBJECT, re.MULTILINE)
    found, position, errors = [], 0, 0
    while match := starts.search(text, position):
        start, is_nested = match.end() - 1, bool(match["nested"])
        source, offset = text, 0
        if errors >= _MOST_ERRORS:
            source, offset = text[start : start + _WINDOW], start
        try:
            value, end = json.JSONDecoder().raw_decode(source, start - offset)
            found.append(Printed(value, is_nested=is_nested))
        except (ValueError, RecursionError) as error:
            errors += 1
            end = error.pos if isinstance(error, json.JSONDecodeError) else len(source)
            found.append(Printed(None, text[start : offset + end + 80], is_nested))
        position = max(offset + end, start + 1)
    return found


def number_lines(text: str) -> list[str]:
    return [line.strip() for line in _NUMBER_LINE.findall(text)]


def ends_with_a_number(text: str) -> bool:
    return bool(_NUMBER_LINE.fullmatch(text.rstrip().rpartition("\n")[2]))
