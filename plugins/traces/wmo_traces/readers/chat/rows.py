"""The rows of a chat log: whole conversations, API calls, or single messages."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from wmo_core import Json, Record, Source
from wmo_traces.decoding.json_text import parse_if_json
from wmo_traces.fields import as_list

_REQUESTS = ("request", "request_body", "body", "params", "kwargs")
_RESPONSES = ("response", "response_body", "completion")
_HISTORIES = ("messages", "input", "conversation", "history", "items")
_EXPORTS = ("data", "conversations", "rows", "logs")
_ROW_SIGNS = {"role", *_HISTORIES, *_REQUESTS}


class ApiCall(NamedTuple):
    """A row's request, with the row's own fields, and its response. Either may be empty."""

    request: Json
    response: Json


def rows_of(source: Source) -> Iterator[Record]:
    for record in source.records():
        for row in rows_in(record.value):
            yield Record(row, record.line)


def rows_in(record: Any) -> list[Any]:
    """The rows of an export such as `{"data": [...]}`, or the message that a log line wraps."""
    if not isinstance(record, dict) or record.keys() & _ROW_SIGNS:
        return [record]
    if is_message(record.get("message")):
        return [record | record["message"]]
    for key in _EXPORTS:
        if isinstance(record.get(key), list):
            return list(record[key])
    return [record]


def is_message(value: Any) -> bool:
    """Whether this is a chat message, or an item of the Responses API."""
    if not isinstance(value, dict):
        return False
    if "role" in value:
        return bool(value.keys() & {"content", "parts", "tool_calls", "function_call"})
    kind = str(value.get("type"))
    return kind.endswith(("_call", "_call_output")) or (kind == "reasoning" and "summary" in value)


def api_call_of(row: Any) -> ApiCall:
    if isinstance(row, list):
        return ApiCall({"messages": row}, {})
    if not isinstance(row, dict):
        return ApiCall({}, {})
    request = _first_object(row, *_REQUESTS)
    response = _first_object(row, *_RESPONSES)
    return ApiCall(row | request, _first_object(response, "body") or response)


def history_of(request: Json) -> list[Any]:
    for key in _HISTORIES:
        history = parse_if_json(request.get(key))
        if isinstance(history, list):
            return history
    return []


def logged_messages(row: Any) -> list[Json]:
    """The messages and Responses items that a row holds, as logged."""
    if is_message(row):
        return [row]
    request, response = api_call_of(row)
    choices = request.get("choices") or response.get("choices") or []
    found = [
        *history_of(request),
        *as_list(request.get("output")),
        *as_list(response.get("output")),
        *[choice.get("message") for choice in choices],
        response,
    ]
    return [item for item in found if is_message(item)]


def _first_object(fields: Json, *keys: str) -> Json:
    for key in keys:
        if key in fields:
            value = parse_if_json(fields[key])
            if isinstance(value, dict):
                return value
    return {}
