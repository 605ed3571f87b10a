"""The `Decoder` service, for readers in other plugins. This plugin's own import the functions."""

from collections.abc import Iterable, Sequence
from typing import Any

from wmo_core import Message, ToolCall, ToolResult, ToolSpec
from wmo_traces.decoding.json_text import parse_if_json
from wmo_traces.decoding.messages import decode_messages
from wmo_traces.decoding.tool_logs import logged_call, logged_result
from wmo_traces.decoding.tools import decode_tools
from wmo_traces.folding import fold
from wmo_traces.pairing import calls_with_results


class DecoderService:
    def json(self, value: Any) -> Any:
        return parse_if_json(value)

    def messages(self, value: Any, role: str = "user") -> list[Message]:
        return decode_messages(value, role)

    def tools(self, value: Any) -> list[ToolSpec]:
        return decode_tools(value)

    def call(self, name: str, arguments: Any, id: str = "") -> ToolCall:
        return logged_call(name, arguments, id)

    def result(self, output: Any, id: str = "", is_error: bool | None = None) -> ToolResult:
        return logged_result(output, id, is_error)

    def pairs(self, messages: Sequence[Message]) -> list[tuple[ToolCall, Message | None]]:
        return [(pair.call, pair.result) for pair in calls_with_results(messages)]

    def fold(self, histories: Iterable[Sequence[Message]]) -> list[Message]:
        return fold(histories)
