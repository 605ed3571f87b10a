"""Read `KEY=value` files. Nothing in them is expanded or run."""

import re
from pathlib import Path

from wmo_core import UsageError, read_text

_SKIPPED = re.compile(r"(?:\s+|#.*)*")
_ASSIGNMENT = re.compile(
    r"""(?:export[ \t]+)?(?P<name>[A-Za-z_][A-Za-z0-9_]*)[ \t]*=
    (?: [ \t]*'(?P<single>[^']*)'
      | [ \t]*"(?P<double>(?:[^"\\]|\\[\s\S])*)"
      | (?![ \t]*["'])(?P<bare>.*?)(?=[ \t]\#|$)
    )[ \t]*(?:\#.*)?$""",
    re.VERBOSE | re.MULTILINE,
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\", "$": "$"}


def read_variables(path: Path) -> dict[str, str]:
    text, variables = read_text(path), {}
    at = _past_comments(text, 0)
    while at < len(text):
        match = _ASSIGNMENT.match(text, at)
        if not match or "\0" in match[0]:
            # The line may hold a secret, so the message does not quote it.
            line = text.count("\n", 0, at) + 1
            raise UsageError(f"{path} line {line} is not KEY=value. Check its name and its quotes.")
        variables[match["name"]] = _value(match)
        at = _past_comments(text, match.end())
    return variables


def _past_comments(text: str, at: int) -> int:
    match = _SKIPPED.match(text, at)
    return match.end() if match else at


def _value(match: re.Match[str]) -> str:
    if match["double"] is not None:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), match["double"])
    return match["single"] if match["single"] is not None else match["bare"].strip()
