"""Tool definitions, in any API's spelling."""

from typing import Any

from wmo_core import ToolSpec
from wmo_traces.decoding.calls import first
from wmo_traces.json_text import structure

_LISTS = ("tools", "functions", "functionDeclarations", "function_declarations", "toolConfig")
_WRAPPERS = ("function", "toolSpec", "custom")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "json_schema")


def decode_tools(value: Any) -> list[ToolSpec]:
    value = structure(value)
    if isinstance(value, list):
        return [tool for item in value for tool in decode_tools(item)]
    if not isinstance(value, dict):
        return []
    if inner := first(value, _LISTS + _WRAPPERS):
        return decode_tools(inner)
    name, schema = value.get("name"), structure(first(value, _SCHEMAS))
    if not (isinstance(name, str) and name and isinstance(schema, dict)):
        return []  # its schema is then inferred from its calls
    for key in ("json", "jsonSchema"):
        if isinstance(wrapped := schema.get(key), dict):
            schema = wrapped
    description = str(value.get("description") or "")
    return [ToolSpec(name=name, description=description, parameters=schema)]
