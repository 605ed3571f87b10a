"""OTLP as protobuf, span by span, so that a large or cut file costs no more than it must.

A file is one request, requests laid end to end, or requests that each follow their length: in
four bytes, as the Collector writes them, or as a varint.
"""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from wmo_core import Json, Record, Source

_OPENING = re.compile(
    rb"(?:(?P<fixed>[\x00-\x08][\s\S]{3})|(?P<varint>[\x80-\xff]{0,4}[\x0b-\x7f\x01-\x09]|[\x80-\xff]{1,4}\n))??"
    rb"\n[\x80-\xff]{0,4}[\x00-\x7f][\n\x12]"
)
_SPAN_OPENING = b"\n\x10"  # the field of its trace id, which has 16 bytes
_PATH_TO_SPANS = ((1,), (2, 1000), (2,))  # 1000 held the scopes before OTLP 0.19
_LARGEST_FIELD = 128 << 20
_FIXED_SIZES = {1: 8, 5: 4}


def is_protobuf(source: Source) -> bool:
    with source.open() as stream:
        start = stream.read(1 << 16)
    return bool(_OPENING.match(start)) and _SPAN_OPENING in start


def protobuf_records(source: Source) -> Iterator[Record]:
    """Each span as a request in OTLP's JSON."""
    # Imported here, since every file is shown to this reader and few are protobuf.
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.trace.v1.trace_pb2 import Span

    with source.open() as stream:
        opening = _OPENING.match(stream.read(32))
    with source.open() as stream:
        wire = _Wire(stream)
        try:
            for data in wire.spans(opening.lastgroup if opening else None):
                try:
                    yield Record({"scopeSpans": [{"spans": [_row(Span.FromString(data))]}]}, 0)
                except DecodeError:
                    source.skip(0, f"the span that ends at byte {wire.at:,} is broken")
        except ValueError:
            source.skip(0, f"the protobuf is cut or broken at byte {wire.at:,}")


class _Wire:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.at = stream, 0
        self._ahead = b""

    def spans(self, framing: str | None) -> Iterator[bytes]:
        while self._has_more():
            if framing:
                size = self._varint() if framing == "varint" else int.from_bytes(self._take(4))
                yield from self._fields(self.at + size, 0)
            else:
                yield from self._fields(self.at + 1, 0)

    def _fields(self, end: int, depth: int) -> Iterator[bytes]:
        while self.at < end:
            number, kind = divmod(self._varint(), 8)
            if not number or kind not in (0, 2, *_FIXED_SIZES):
                raise ValueError
            size = _FIXED_SIZES.get(kind) or self._varint()
            if kind != 2 or number not in _PATH_TO_SPANS[depth]:
                self._take(size if kind else 0)
            elif depth + 1 < len(_PATH_TO_SPANS):
                yield from self._fields(self.at + size, depth + 1)
            else:
                yield self._take(size)

    def _has_more(self) -> bool:
        self._ahead = self._stream.read(1)
        return bool(self._ahead)

    def _take(self, size: int) -> bytes:
        if size > _LARGEST_FIELD:
            raise ValueError
        data, self._ahead = self._ahead + self._stream.read(size - len(self._ahead)), b""
        if len(data) < size:
            raise ValueError
        self.at += size
        return data

    def _varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            (byte,) = self._take(1)
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ValueError


def _row(span: Any) -> Json:
    return {
        "traceId": span.trace_id.hex(),
        "spanId": span.span_id.hex(),
        "parentSpanId": span.parent_span_id.hex(),
        "name": span.name,
        "startTimeUnixNano": span.start_time_unix_nano,
        "endTimeUnixNano": span.end_time_unix_nano,
        "status": {"code": span.status.code, "message": span.status.message},
        "attributes": _pairs(span.attributes),
        "events": [{"name": e.name, "attributes": _pairs(e.attributes)} for e in span.events],
    }


def _pairs(pairs: Any) -> Json:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(typed: Any) -> Any:
    match typed.WhichOneof("value"):
        case "array_value":
            return [_value(item) for item in typed.array_value.values]
        case "kvlist_value":
            return _pairs(typed.kvlist_value.values)
        case "bytes_value":
            return typed.bytes_value.decode(errors="replace")
        case kind:
            return getattr(typed, kind) if kind else None
