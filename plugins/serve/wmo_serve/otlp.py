"""A batch of spans, from either of OTLP's encodings to its JSON one, less its secrets."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceRequest,
)

from wmo_core import Json

JSON, PROTOBUF = "application/json", "application/x-protobuf"
_IDS = {"traceId", "spanId", "parentSpanId"}
_HEX_ID = re.compile(r"([0-9a-fA-F]{16}){1,2}")
_TEXTS = {"stringValue", "intValue", "bytesValue", "name", "message", "traceState"}


def decode(content: bytes, media_type: str) -> Json:
    """Raises `ValueError` if this is no export request."""
    request = ExportTraceServiceRequest()
    try:
        if media_type == PROTOBUF:
            request.ParseFromString(content)
        else:
            json_format.ParseDict(_json(content), request, ignore_unknown_fields=True)
    except (DecodeError, json_format.Error, RecursionError, TypeError) as error:
        raise ValueError(str(error)) from error
    batch = json_format.MessageToDict(request, use_integers_for_enums=True)
    # OTLP writes ids in hex, where protobuf's own JSON has base64. Hex that came in as JSON was
    # taken for base64 and comes out as it went in.
    for holder, field, _ in _places(batch):
        if field in _IDS and not _HEX_ID.fullmatch(holder[field]):
            holder[field] = base64.b64decode(holder[field]).hex()
    return batch


def count_spans(batch: Json) -> int:
    scopes = (s for one in batch.get("resourceSpans", []) for s in one.get("scopeSpans", []))
    return sum(len(scope.get("spans", [])) for scope in scopes)


def mask(batch: Json, redact: Callable[[Json], tuple[Json, set[str]]]) -> set[str]:
    """Replace the batch's secrets where they stand, and return their masks."""
    places = [place for place in _places(batch) if place[1] in _TEXTS]
    # Each text goes under its attribute's name, which may be all that shows it to be a secret.
    texts = [{label: _text(holder, field)} for holder, field, label in places]
    hidden, masks = redact({"": texts})
    for (holder, field, label), old, new in zip(places, texts, hidden[""], strict=True):
        if (text := next(iter(new.values()))) != old[label]:
            del holder[field]
            holder["stringValue" if field.endswith("Value") else field] = text
    return masks


def reply(media_type: str, error: str = "") -> bytes:
    """The body of a success, or the `Status` of a failure."""
    if media_type == JSON:
        return json.dumps({"message": error} if error else {}).encode()
    # `Status` is in another package. This message has its text in the same field.
    return ExportTracePartialSuccess(error_message=error).SerializeToString()


def _json(content: bytes) -> Json:
    # A length cap can cut a character in half, and protobuf would refuse the whole batch for it.
    whole = json.dumps(json.loads(content), ensure_ascii=False).encode(errors="replace")
    value = json.loads(whole)
    if not isinstance(value, dict) or (
        value and not {"resourceSpans", "resource_spans"} & {*value}
    ):
        raise ValueError('it has no "resourceSpans"')
    return value


def _places(value: Any, label: str = "") -> Iterator[tuple[Json, str, str]]:
    """Each string: the object that holds it, its field, and the name of the nearest attribute."""
    if isinstance(value, list):
        for item in value:
            yield from _places(item, label)
    elif isinstance(value, dict):
        for field, item in value.items():
            if isinstance(item, str):
                yield value, field, label
            else:
                yield from _places(item, value.get("key", label))


def _text(holder: Json, field: str) -> str:
    text: str = holder[field]
    return base64.b64decode(text).decode(errors="replace") if field == "bytesValue" else text
