"""A tool's input and output as a framework logged them, without the framework's wrappers."""

from typing import Any

from wmo_core import ToolCall, ToolResult
from wmo_traces.decoding.calls import ARGUMENT_KEYS, make_call, named_arguments
from wmo_traces.decoding.json_text import parse_if_json
from wmo_traces.decoding.messages import decode_messages
from wmo_traces.decoding.results import make_result

_INPUT_WRAPPERS = {*ARGUMENT_KEYS, "inputs"}
# An output that is wrapped holds one of these words.
_OUTPUT_WRAPPER_SIGNS = ("content", "value", "tool", "call", "function")


def logged_call(name: str, arguments: Any, call_id: str = "") -> ToolCall:
    """A call from a tool's logged input.

    This is not for what a model wrote: a model may really fill a sole parameter called `input`.
    """
    return make_call(name, _unwrapped_input(arguments), call_id)


def logged_result(output: Any, call_id: str = "", is_error: bool | None = None) -> ToolResult:
    """A result from a tool's logged output, which may be a whole tool message."""
    if isinstance(output, str) and not any(sign in output for sign in _OUTPUT_WRAPPER_SIGNS):
        return make_result(output, call_id, is_error=is_error)  # spares parsing most results
    parsed = parse_if_json(output)
    if isinstance(parsed, dict):
        match decode_messages(parsed):
            case [ToolResult() as message] if message.tool_call_id:
                message.tool_call_id = call_id or message.tool_call_id
                message.is_error = message.is_error or bool(is_error)
                return message
    return make_result(output, call_id, is_error=is_error, parsed=parsed)


def _unwrapped_input(arguments: Any) -> Any:
    """`{"input": {"n": 1}}` and `{"args": [], "kwargs": {"n": 1}}` both become `{"n": 1}`."""
    value = parse_if_json(arguments)
    if not isinstance(value, dict):
        return value
    if value.get("type") == "tool_call" and "args" in value:  # LangChain logs the whole call
        return value["args"]
    if value.keys() - {"sanitize_inputs_outputs"} == {"args", "kwargs"}:
        positional = parse_if_json(value["args"])
        if isinstance(positional, list) and isinstance(value["kwargs"], dict):
            return named_arguments(positional) | value["kwargs"]
    if len(value) == 1 and value.keys() <= _INPUT_WRAPPERS:
        (wrapped,) = value.values()
        inner = parse_if_json(wrapped)
        if isinstance(inner, dict):
            return _unwrapped_input(inner) if inner.keys() == {"args", "kwargs"} else inner
    return value
