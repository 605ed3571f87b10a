"""What every recorded result of a tool has in common, and so what a model's must have."""

import json
import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from wmo_core import Observation
from wmo_world.calls import is_failure

_KINDS = {dict: "a JSON object", list: "a JSON array", int: "a number", float: "a number"}
_FENCE = re.compile(r"```\w*\n(.*?)\n?```", re.S)
_NOTES = ("state_note", "reasoning", "state_update", "confidence")


class Shape(BaseModel):
    """An empty `kind` allows any text. `fields` are those of the object, or of an array's items."""

    kind: str = ""
    fields: list[str] = []
    may_be_empty: bool = True

    @classmethod
    def of(cls, results: Sequence[str]) -> "Shape":
        if not results:
            return cls()
        values = [Observation(content=result).value for result in results]
        kinds = {_KINDS.get(type(value), "") for value in values}
        shape = cls(may_be_empty=not all(map(str.strip, results)))
        if len(kinds) == 1:
            shape.kind = kinds.pop()
            found = [record for value in values for record in _records(value)]
            # A few records share fields by chance, as do maps whose keys are data.
            if len(found) >= 3:
                shape.fields = [field for field in found[0] if all(field in r for r in found)]
        return shape

    def complaint(self, observation: Observation) -> str:
        """What is wrong with a result, or nothing."""
        if not observation.content.strip():
            return "" if self.may_be_empty else "This tool never returns an empty result."
        if is_failure(observation) or not self.kind:
            return ""
        value = observation.value
        if _KINDS.get(type(value)) != self.kind:
            return f"This tool returns {self.kind}."
        missing = [f for f in self.fields if any(f not in record for record in _records(value))]
        return f"The result lacks these fields: {', '.join(missing)}." if missing else ""


def observation_in(reply: str) -> Observation:
    """A reply in the format that was asked for, or else the bare result."""
    text = reply.strip()
    text = fenced[1] if (fenced := _FENCE.fullmatch(text)) else text
    bare = Observation(content=text)
    said = bare.value
    if isinstance(said, dict) and "output" in said:
        output = said["output"]
        return Observation(
            content=output if isinstance(output, str) else json.dumps(output, ensure_ascii=False),
            is_error=said.get("is_error") is True,
            metadata={note: said[note] for note in _NOTES if said.get(note)},
        )
    return Observation(content=text, is_error=is_failure(bare))


def _records(value: Any) -> list[dict[str, Any]]:
    return [
        item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)
    ]
