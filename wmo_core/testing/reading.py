"""The contract of a reader."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

from wmo_core import Context, Reader, Record, Trace, UsageError
from wmo_core.files import decode
from wmo_core.testing.fakes import ScriptedContext
from wmo_core.testing.rules import Options, built, expect, require, surviving

_FOREIGN: list[Any] = [{"colour": "green"}, {}, [], [1], "text", 7, None]


@dataclass
class _Source:
    data: bytes
    values: list[Any]
    name: str = "sample"
    skipped: list[str] = field(default_factory=list)

    def head(self) -> Sequence[Any]:
        return [record.value for record in self.records()][:5]

    def records(self) -> Iterator[Record]:
        for line, value in enumerate(self.values, 1):
            yield Record(json.loads(json.dumps(value)), line)

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data)

    def members(self) -> Mapping[str, "_Source"]:
        return {}

    def skip(self, line: int, reason: str) -> None:
        self.skipped.append(f"line {line}: {reason}")

    @contextmanager
    def skipping(self, line: int) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            self.skip(line, repr(error))


def check_reader(
    component: object,
    sample: Path | Sequence[Any],
    *,
    options: Options = None,
    context: Context | None = None,
) -> list[Trace]:
    """Return the traces in `sample`: a sound file in the reader's format, or a list of records."""
    reader = built(Reader, component, context or ScriptedContext(), options)
    source = _source(sample.read_bytes() if isinstance(sample, Path) else _lines(sample))
    with surviving("recognises"):
        require(reader.recognises(source), "recognises must know the sample by its content.")
    for data in (b"", b"\xff\x00 not text", *(_lines([value]) for value in _FOREIGN)):
        with surviving(f"recognises, given the file {data!r},"):
            require(not reader.recognises(_source(data)), f"recognises must refuse {data!r}.")
    traces = _read(reader, source, "read")
    require(traces, f"read found no trace in the sample. It skipped: {source.skipped}")
    require(all(t.steps or t.messages for t in traces), "a trace needs messages or steps.")
    require(_read(reader, source, "read") == traces, "read must give the same traces each time.")
    spoiled = replace(source, values=source.values + _FOREIGN)
    kept = _read(reader, spoiled, "read, given records to pass over with source.skipping,")
    require(len(kept) >= len(traces), "read must keep the good traces of a file with bad records.")
    return traces


def _read(reader: Reader, source: _Source, occasion: str) -> list[Trace]:
    with surviving(occasion):
        return [expect(trace, Trace, "read") for trace in reader.read([source])]


def _lines(values: Sequence[Any]) -> bytes:
    return "".join(f"{json.dumps(value)}\n" for value in values).encode()


def _source(data: bytes) -> _Source:
    with suppress(UsageError, ValueError):
        text = decode(data, "sample")
        with suppress(ValueError):
            whole = json.loads(text)
            return _Source(data, whole if isinstance(whole, list) else [whole])
        return _Source(data, [json.loads(line) for line in text.split("\n") if line.strip()])
    return _Source(data, [])
