"""JSON as logs hold it: whole, encoded twice, printed by Python, or cut short."""

import ast
import json
import re
import warnings
from typing import Any

from pydantic_core import from_json

MAX_DEPTH = 128
# The parser gives up at 200 levels, here and when a trace is read back. Brackets around the text
# lower that to our limit at no cost, and leave room for the levels that a trace adds.
_PADDING = 201 - MAX_DEPTH
_BRACKETS = b"[" * _PADDING, b"]" * _PADDING
_OPENING = re.compile(r'\s*(\{\s*"|\[\s*(\{\s*"|\[|"|[-\d.]+,)|"\[?\{\\")')
_PYTHON_OPENING = re.compile(r"\[?\{'")
_NOTE = r"(?:truncated|\d more (?:char|byte))"
_CUT_MARK = re.compile(
    rf"""(\.\.\.|…)?\s*[\[(<][^\[(<\n]{{0,30}}{_NOTE}[^\n]{{0,40}}[\])>][."'\]}}\s]*$"""
    rf"|(\.\.\.|…)[\w ]{{0,20}}{_NOTE}[\w .]{{0,30}}$",
    re.IGNORECASE,
)
_ELLIPSIS = re.compile(r"(\.\.\.|…)\s*$")


class TooDeepError(ValueError):
    """The text nests past `MAX_DEPTH`."""


def loads(text: str) -> Any:
    """The value of strict JSON text, or a `ValueError`."""
    if len(text) < 4096 and text.count("[") + text.count("{") <= MAX_DEPTH:
        return from_json(text.encode())
    try:
        value = from_json(text.encode().join(_BRACKETS), cache_strings="keys")
    except ValueError as error:
        if "recursion limit" in str(error):
            raise TooDeepError from error
        raise
    for _ in range(_PADDING):
        (value,) = value
    return value


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def cleaned(value: Any) -> Any:
    """A value that a laxer parser gave, as strict JSON would. Half an emoji becomes U+FFFD."""
    return loads(dumps(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def structure(value: Any) -> Any:
    """The object or list that a text spells out; anything else as it is."""
    if not isinstance(value, str):
        return value
    inner: Any = value
    while isinstance(inner, str) and inner.lstrip().startswith(("{", "[", '"', "(")):
        try:
            inner = loads(inner)
        except ValueError:
            inner = _loosely(inner)
    return inner if isinstance(inner, dict | list) else value


def _loosely(text: str) -> Any:
    for parse in (json.JSONDecoder(strict=False).decode, _python_literal):
        try:
            return cleaned(parse(text))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _python_literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # of escapes such as \d
        return ast.literal_eval(text.strip())


def salvaged(text: str) -> Any:
    """What there is of a JSON object or list that stops before its end; None for other text."""
    if not _OPENING.match(text):
        return None
    try:
        from_json(text)
    except ValueError as error:
        if "EOF while parsing" not in str(error):
            bare = _ELLIPSIS.sub("", text[:-100] + _CUT_MARK.sub("", text[-100:]), count=1)
            return salvaged(bare) if bare != text and not _ELLIPSIS.search(bare[-9:]) else None
        try:
            return cleaned(from_json(text, allow_partial="trailing-strings"))
        except ValueError:
            return None
    return None


def is_cut(text: str) -> bool:
    """Whether a length cap shortened this text: it says so at its end, or is unfinished JSON."""
    tail = text[-100:].rstrip()
    if ("truncated" in tail.lower() or " more " in tail) and _CUT_MARK.search(tail):
        return True
    if text.startswith('{"') and "}\n{" in text:
        text = text[text.rindex("}\n{") + 2 :]  # of JSON lines, only the last can be unfinished
    balanced = text.count("{") == text.count("}") and text.count("[") == text.count("]")
    if balanced and tail.endswith(("}", "]")):
        return False  # spares parsing most results
    if _PYTHON_OPENING.match(text):
        return not balanced and structure(text) is text
    return salvaged(text) is not None
