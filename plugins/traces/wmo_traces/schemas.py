"""Infer a tool's schema from its calls."""

from collections import defaultdict
from typing import Any

from wmo_core import Json, ToolSpec, Trace

_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}
_DEEPEST = 8
_MOST_KEYS = 64  # beyond this, the keys are data and not names


class Shape:
    """Every value that was seen in one place."""

    def __init__(self) -> None:
        self.seen = 0
        self.objects = 0
        self.types: set[str] = set()
        self.fields: dict[str, Shape] = defaultdict(Shape)
        self.items: Shape | None = None

    def learn(self, value: Any, depth: int = 0) -> None:
        self.seen += 1
        self.types.add(_TYPES.get(type(value), "string"))
        if isinstance(value, dict) and depth < _DEEPEST:
            self.objects += 1
            for key, item in value.items():
                if key in self.fields or len(self.fields) <= _MOST_KEYS:
                    self.fields[key].learn(item, depth + 1)
        elif isinstance(value, list) and depth < _DEEPEST:
            for item in value:
                self.items = self.items or Shape()
                self.items.learn(item, depth + 1)

    def schema(self) -> Json:
        types = sorted(self.types - {"integer"} if "number" in self.types else self.types)
        schema: Json = {"type": types[0] if len(types) == 1 else types}
        if "object" in types:
            fields = self.fields if len(self.fields) <= _MOST_KEYS else {}
            schema["properties"] = {key: shape.schema() for key, shape in fields.items()}
            schema["required"] = [k for k, shape in fields.items() if shape.seen == self.objects]
        if "array" in types:
            schema["items"] = self.items.schema() if self.items else {}
        return schema


class Schemas:
    """A call that failed may have had wrong arguments, so it counts only where none succeeded."""

    def __init__(self) -> None:
        self._worked: dict[str, Shape] = defaultdict(Shape)
        self._tried: dict[str, Shape] = defaultdict(Shape)

    def learn(self, trace: Trace) -> list[str]:
        """Learn from the calls to tools that the trace does not define, and name those."""
        defined = {tool.name for tool in trace.tools}
        worked = {m.tool_call_id for m in trace.messages if m.role == "tool" and not m.is_error}
        calls = [c for m in trace.messages for c in m.tool_calls if c.name not in defined]
        for call in calls:
            shapes = self._worked if call.id in worked and not call.unparsed else self._tried
            shapes[call.name].learn(call.arguments)
        return sorted({call.name for call in calls})

    def tools(self) -> list[ToolSpec]:
        return [
            ToolSpec(name=name, parameters=shape.schema(), inferred=True)
            for name, shape in (self._tried | self._worked).items()
        ]
