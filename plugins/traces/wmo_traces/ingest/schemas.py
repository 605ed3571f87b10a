"""Infer a tool's schema from its calls."""

from collections import defaultdict
from typing import Any

from wmo_core import Json, ToolSpec, Trace
from wmo_traces.pairing import calls_of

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


class _SeenValues:
    """A summary of every value that was seen in one place, such as one argument of one tool."""

    def __init__(self) -> None:
        self.count = 0
        self.object_count = 0
        self.types: set[str] = set()
        self.fields: dict[str, _SeenValues] = defaultdict(_SeenValues)
        self.items: _SeenValues | None = None

    def learn(self, value: Any, depth: int = 0) -> None:
        self.count += 1
        self.types.add(_TYPES.get(type(value), "string"))
        if depth >= _DEEPEST:
            return
        if isinstance(value, dict):
            self.object_count += 1
            for key, item in value.items():
                if key in self.fields or len(self.fields) <= _MOST_KEYS:
                    self.fields[key].learn(item, depth + 1)
        elif isinstance(value, list):
            for item in value:
                self.items = self.items or _SeenValues()
                self.items.learn(item, depth + 1)

    def schema(self) -> Json:
        types = sorted(self.types)
        if "number" in types and "integer" in types:
            types.remove("integer")
        schema: Json = {"type": types[0] if len(types) == 1 else types}
        if "object" in types:
            fields = self.fields if len(self.fields) <= _MOST_KEYS else {}
            schema["properties"] = {key: seen.schema() for key, seen in fields.items()}
            schema["required"] = [key for key in fields if fields[key].count == self.object_count]
        if "array" in types:
            schema["items"] = self.items.schema() if self.items else {}
        return schema


class SchemaLearner:
    """Infers the schemas of the tools that traces call and do not define.

    A call that failed may have had wrong arguments, so it counts only where none succeeded.
    """

    def __init__(self) -> None:
        self._worked: dict[str, _SeenValues] = defaultdict(_SeenValues)
        self._failed: dict[str, _SeenValues] = defaultdict(_SeenValues)

    def learn(self, trace: Trace) -> list[str]:
        """Learn from the calls to tools that the trace does not define, and name those."""
        defined = {tool.name for tool in trace.tools}
        worked = {m.tool_call_id for m in trace.messages if m.role == "tool" and not m.is_error}
        calls = [call for call in calls_of(trace.messages) if call.name not in defined]
        for call in calls:
            by_tool = self._worked if call.id in worked and not call.unparsed else self._failed
            by_tool[call.name].learn(call.arguments)
        return sorted({call.name for call in calls})

    def tools(self) -> list[ToolSpec]:
        return [
            ToolSpec(name=name, parameters=seen.schema(), inferred=True)
            for name, seen in (self._failed | self._worked).items()
        ]
