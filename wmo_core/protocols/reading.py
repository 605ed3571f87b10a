"""From files to traces."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, BinaryIO, Protocol

from wmo_core.data.traces import Trace

__all__ = ["Ingest", "Reader", "Reading", "Record", "Source"]


@dataclass(frozen=True)
class Record:
    """A JSON value: one line of a file, one item of its top-level array, or the whole of it."""

    value: Any
    line: int


class Source(Protocol):
    """One input file, whatever its encoding."""

    @property
    def name(self) -> str: ...

    def head(self) -> Sequence[Any]:
        """The values of the first few records: enough to recognise a format."""

    def records(self) -> Iterator[Record]:
        """Every record, streamed. A broken one is reported and passed over."""

    def open(self) -> AbstractContextManager[BinaryIO]:
        """The bytes, for a format that is not JSON."""

    def skip(self, line: int, reason: str) -> None:
        """Report something that could not be read. Nothing may be lost in silence."""


class Reader(Protocol):
    def recognises(self, source: Source) -> bool:
        """Whether the content, never the file's name, is in this reader's format."""

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        """The traces in all the files that it recognised; one trace may span several."""


class Reading(Protocol):
    """Traces as they are read. `skipped` is complete when they run out."""

    @property
    def skipped(self) -> int: ...

    def __iter__(self) -> Iterator[Trace]: ...


class Ingest(Protocol):
    """The service that opens files and picks their readers."""

    def read(self, inputs: Sequence[str], *, source: str | None = None) -> Reading:
        """The traces in these files. `source` names a reader, in place of detection."""
