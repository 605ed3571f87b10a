"""The `Decoder` service: the shapes that model APIs and agent frameworks share."""

from collections.abc import Iterable, Sequence
from typing import Any

from wmo_core import Message, ToolCall, ToolResult, ToolSpec
from wmo_traces.decoding.calls import make_call, unwrapped
from wmo_traces.decoding.content import make_result
from wmo_traces.decoding.messages import decode_messages
from wmo_traces.decoding.tools import decode_tools
from wmo_traces.folding import fold
from wmo_traces.json_text import structure
from wmo_traces.pairing import pairs_in

_WRAPPER_MARKS = ("content", "value", "tool", "call", "function")


class ShapeDecoder:
    def json(self, value: Any) -> Any:
        return structure(value)

    def messages(self, value: Any, role: str = "user") -> list[Message]:
        return decode_messages(value, role)

    def tools(self, value: Any) -> list[ToolSpec]:
        return decode_tools(value)

    def call(self, name: str, arguments: Any, id: str = "") -> ToolCall:
        return make_call(name, unwrapped(arguments), id)

    def result(self, output: Any, id: str = "", is_error: bool | None = None) -> ToolResult:
        if isinstance(output, str) and not any(mark in output for mark in _WRAPPER_MARKS):
            return make_result(output, id, is_error=is_error)  # spares parsing most results
        inner = structure(output)
        if isinstance(inner, dict):
            match decode_messages(inner, "user"):
                case [ToolResult() as logged] if logged.tool_call_id:
                    logged.tool_call_id = id or logged.tool_call_id
                    logged.is_error = logged.is_error or bool(is_error)
                    return logged
        return make_result(output, id, is_error=is_error, parsed=inner)

    def pairs(self, messages: Sequence[Message]) -> list[tuple[ToolCall, Message | None]]:
        return pairs_in(messages)

    def fold(self, histories: Iterable[Sequence[Message]]) -> list[Message]:
        return fold(histories)
