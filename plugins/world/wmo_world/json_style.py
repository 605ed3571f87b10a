"""Read a result as a value, and write one as the tool would have, so that it gives nothing away."""

import ast
import json
from typing import Any

from pydantic import BaseModel

from wmo_core import Observation

_PYTHON_OPENINGS = ("{'", "[{'", "['")


def value_of(observation: Observation) -> Any:
    """The JSON value, or the object as Python prints one, or else the text."""
    text = observation.content
    if not text.startswith(_PYTHON_OPENINGS):
        return observation.value
    try:
        value = json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text
    return value if repr(value) == text else text


class JsonStyle(BaseModel, frozen=True):
    """A way to write a value as text: the spacing and escapes of JSON, or as Python prints it."""

    compact: bool = False
    indent: int | None = None
    ascii: bool = False
    python: bool = False

    @classmethod
    def of(cls, text: str) -> "JsonStyle":
        """The style of a recorded result."""
        if text.startswith(_PYTHON_OPENINGS):
            return cls(python=True)
        lines = text.split("\n", 2)
        indent = len(lines[1]) - len(lines[1].lstrip(" ")) if len(lines) > 2 else None
        spaced = '": ' in text or '", ' in text
        tight = '":' in text or '","' in text
        return cls(compact=tight and not spaced, indent=indent, ascii="\\u" in text)

    def write(self, value: Any) -> str:
        """Text stays as it is."""
        if isinstance(value, str):
            return value
        if self.python:
            return repr(value)
        separators = (",", ":") if self.compact else None
        return json.dumps(value, ensure_ascii=self.ascii, indent=self.indent, separators=separators)


def content_of(observation: Observation) -> Any:
    """An object or an array, or else text."""
    value = value_of(observation)
    return value if isinstance(value, dict | list) else observation.content
