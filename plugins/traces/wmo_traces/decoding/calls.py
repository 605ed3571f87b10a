"""Tool calls, and their arguments however they were written down."""

from typing import Any

from wmo_core import Json, ToolCall
from wmo_traces.json_text import dumps, structure

_NAME_KEYS = ("name", "toolName", "tool_name", "function_name", "function", "tool")
_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "toolUseId", "id")
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters", "kwargs", "tool_input", "params")
_WRAPPERS = {*_ARGUMENT_KEYS, "inputs"}


def first(fields: Json, keys: tuple[str, ...]) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def decode_call(entry: Any) -> ToolCall:
    """A call in any API's spelling. One that cannot be read has no name, and is reported later."""
    if not isinstance(entry := structure(entry), dict):
        return make_call("", None, "")
    if isinstance(inner := entry.get("tool_call"), dict):
        return decode_call(inner)
    if isinstance(custom := entry.get("custom"), dict):
        return make_call(custom.get("name"), {"input": custom.get("input")}, entry.get("id"))
    fields = entry["function"] if isinstance(entry.get("function"), dict) else entry
    arguments = first(fields, _ARGUMENT_KEYS)
    if arguments is None:
        arguments = first(entry, _ARGUMENT_KEYS)
    return make_call(first(fields, _NAME_KEYS), arguments, first(entry, _ID_KEYS))


def make_call(name: Any, arguments: Any, id: Any) -> ToolCall:
    value, unparsed = {} if arguments is None else structure(arguments), None
    if isinstance(value, list):
        value = _by_name(value)
    elif not isinstance(value, dict):
        text = value if isinstance(value, str) else dumps(value)
        value, unparsed = {}, None if text.strip() in ("", "null", '""') else text
    return ToolCall(
        id="" if id is None else str(id),
        name=name if isinstance(name, str) else "",
        arguments=value,
        unparsed=unparsed,
    )


def unwrapped(arguments: Any) -> Any:
    """A tool's input without the key under which a framework logged it.

    Only for what a framework logged: a model may really fill a sole parameter called `input`.
    """
    value = structure(arguments)
    if not isinstance(value, dict):
        return value
    if value.get("type") == "tool_call" and "args" in value:
        return value["args"]
    if value.keys() - {"sanitize_inputs_outputs"} == {"args", "kwargs"} and isinstance(
        value["kwargs"], dict
    ):
        positional = structure(value["args"])
        if isinstance(positional, list):
            return _by_name(positional) | value["kwargs"]
    if len(value) == 1 and value.keys() <= _WRAPPERS:
        inner = structure(*value.values())
        if isinstance(inner, dict):
            return unwrapped(inner) if inner.keys() == {"args", "kwargs"} else inner
    return value


def _by_name(items: list[Any]) -> Json:
    """Arguments given as a list: one object, name and value pairs, or bare values."""
    if all(isinstance(item, dict) for item in items):
        for key in ("name", "key"):
            if all(item.keys() - {"type"} == {key, "value"} for item in items):
                return {str(item[key]): item["value"] for item in items}
    if len(items) == 1 and isinstance(only := structure(items[0]), dict):
        return only
    return {"args": items}
