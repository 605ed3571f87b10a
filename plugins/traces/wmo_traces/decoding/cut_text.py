"""Text that a length cap cut short: how to tell, and what can be saved of cut JSON."""

import re
from typing import Any

from pydantic_core import from_json

from wmo_traces.decoding.json_text import as_strict_json, parse_if_json

_JSON_OPENING = re.compile(r'\s*(\{\s*"|\[\s*(\{\s*"|\[|"|[-\d.]+,)|"\[?\{\\")')
_PYTHON_OPENING = re.compile(r"\[?\{'")
_NOTE_WORDS = r"(?:truncated|\d more (?:char|byte))"
# A note at the end: in brackets, as in `[truncated]`, or after dots, as in `... 90 more chars`.
_CUT_NOTE = re.compile(
    rf"""(\.\.\.|…)?\s*[\[(<][^\[(<\n]{{0,30}}{_NOTE_WORDS}[^\n]{{0,40}}[\])>][."'\]}}\s]*$"""
    rf"|(\.\.\.|…)[\w ]{{0,20}}{_NOTE_WORDS}[\w .]{{0,30}}$",
    re.IGNORECASE,
)
_ELLIPSIS = re.compile(r"(\.\.\.|…)\s*$")
_TAIL = 100  # characters in which a note is looked for


def looks_cut(text: str) -> bool:
    """Whether a length cap shortened this text: it says so at its end, or is unfinished JSON."""
    tail = text[-_TAIL:].rstrip()
    may_have_note = "truncated" in tail.lower() or " more " in tail
    if may_have_note and _CUT_NOTE.search(tail):
        return True
    if text.startswith('{"') and "}\n{" in text:
        text = text[text.rindex("}\n{") + 2 :]  # of JSON lines, only the last can be unfinished
    is_balanced = text.count("{") == text.count("}") and text.count("[") == text.count("]")
    if is_balanced and tail.endswith(("}", "]")):
        return False  # spares parsing most results
    if _PYTHON_OPENING.match(text):
        return not is_balanced and isinstance(parse_if_json(text), str)
    return parse_cut_json(text) is not None


def parse_cut_json(text: str) -> Any:
    """What there is of a JSON object or list that stops before its end; None for other text."""
    if not _JSON_OPENING.match(text):
        return None
    try:
        from_json(text)
    except ValueError as error:
        if "EOF while parsing" in str(error):
            return _parse_beginning(text)
        return _parse_without_note(text)
    return None


def _parse_beginning(text: str) -> Any:
    try:
        return as_strict_json(from_json(text, allow_partial="trailing-strings"))
    except ValueError:
        return None


def _parse_without_note(text: str) -> Any:
    """Try again without the note or the dots that follow the cut, as in `{"a": 1, ...`."""
    bare = text[:-_TAIL] + _CUT_NOTE.sub("", text[-_TAIL:])
    bare = _ELLIPSIS.sub("", bare, count=1)
    if bare == text or _ELLIPSIS.search(bare[-9:]):  # a long row of dots is no note
        return None
    return parse_cut_json(bare)
