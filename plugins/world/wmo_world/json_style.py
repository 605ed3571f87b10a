"""Write a value as the tool would have, so that its spacing gives no answer's source away."""

import json
from typing import Any

from pydantic import BaseModel


class JsonStyle(BaseModel, frozen=True):
    compact: bool = False
    indent: int | None = None
    ascii: bool = False

    @classmethod
    def of(cls, text: str) -> "JsonStyle":
        """The style of a recorded result."""
        lines = text.split("\n", 2)
        indent = len(lines[1]) - len(lines[1].lstrip(" ")) if len(lines) > 2 else None
        spaced = '": ' in text or '", ' in text
        tight = '":' in text or '","' in text
        return cls(compact=tight and not spaced, indent=indent, ascii="\\u" in text)

    def write(self, value: Any) -> str:
        """Text stays as it is."""
        if isinstance(value, str):
            return value
        separators = (",", ":") if self.compact else None
        return json.dumps(value, ensure_ascii=self.ascii, indent=self.indent, separators=separators)
