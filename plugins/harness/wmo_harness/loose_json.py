"""Read an object as a small model writes one: JSON, or nearly, in the middle of other text."""

import ast
import json
import re
import warnings
from typing import NamedTuple

# A string in either kind of quotes, perhaps unfinished; a bare word; or a bracket
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?|[A-Za-z_]\w*|[][{}]""", re.DOTALL)
_CLOSER_OF = {"{": "}", "[": "]"}
_PYTHON_CONSTANTS = {"true": "True", "false": "False", "null": "None"}


class FoundObject(NamedTuple):
    """An object, or None if it cannot be read, and the place in the text where it ends."""

    value: object
    end: int


class _Extent(NamedTuple):
    """Where an object ends, and the closing brackets that it lacks there."""

    end: int
    missing: str


def object_at(text: str, start: int, *, cut: bool) -> FoundObject:
    """The object that begins at `start`. It may be JSON or a Python literal, with bare keys.

    Closing brackets that the model forgot are added, as in `{"a": {"b": 1}`, unless the text was
    `cut` short: then more than brackets may be missing.
    """
    try:
        return FoundObject(*json.JSONDecoder(strict=False).raw_decode(text, start))
    except (ValueError, RecursionError):
        pass
    end, missing = _extent(text, start)
    source = text[start:end].rstrip("` \n")
    if missing and (cut or not source.endswith("}")):
        return FoundObject(None, end)
    return FoundObject(_read_as_python(source, missing), end)


def _extent(text: str, start: int) -> _Extent:
    """An object ends where its first bracket is closed, or else with the text."""
    awaited: list[str] = []
    for token in _TOKEN.finditer(text, start):
        if token[0] in _CLOSER_OF:
            awaited.append(_CLOSER_OF[token[0]])
        elif token[0] in ("}", "]"):
            awaited.pop()
            if not awaited:
                return _Extent(token.end(), "")
    return _Extent(len(text), "".join(reversed(awaited)))


def _read_as_python(source: str, missing: str) -> object:
    """The value of a literal, if JSON can hold it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(_TOKEN.sub(_as_python, source) + missing)
        return json.loads(json.dumps(value))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _as_python(token: re.Match[str]) -> str:
    """Quote a bare key, and spell JSON's constants as Python does."""
    is_key = token[0].isidentifier() and token.string.startswith(":", token.end())
    return repr(token[0]) if is_key else _PYTHON_CONSTANTS.get(token[0], token[0])
