"""One input file, as readers see it."""

import io
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO

from pydantic import ValidationError

from wmo_core import Record, UsageError, encoding_of
from wmo_traces.opening.scanning import Scanner
from wmo_traces.opening.unpacking import DAMAGE, Allowance, Guarded, decompressor, zipfile
from wmo_traces.tally import Tally

_HEAD_RECORDS = 40
_HEAD_BYTES = 4 << 20
_HEAD_FAULTS = 200
_DEEPEST_ARCHIVE = 3
MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, OverflowError)


@dataclass
class Shared:
    """What the files of one reading have in common."""

    tally: Tally
    scratch: str
    max_record_mb: int
    max_unpack_ratio: int
    shown_at: float = 0.0
    archives: list["FileSource"] = field(default_factory=list)

    def saved(self, stream: IO[bytes]) -> Path:
        """A copy on disk of a stream that can be read only once."""
        with tempfile.NamedTemporaryFile(dir=self.scratch, delete=False) as copy:
            shutil.copyfileobj(stream, copy)
        return Path(copy.name)

    def keep_open(self, archive: "FileSource") -> None:
        """A folder may hold more archives than a process may have open."""
        self.archives.append(archive)
        if len(self.archives) > 16:
            self.archives.pop(0).release()


class _NotJsonError(Exception):
    """So many lines are broken that looking further is a waste."""


class FileSource:
    """`fault` is the first thing that was wrong in its head."""

    def __init__(
        self,
        name: str,
        raw: Callable[[], IO[bytes]],
        allowance: Allowance,
        shared: Shared,
        depth: int = 0,
    ) -> None:
        self.name, self.fault = name, ""
        self._raw, self._allowance, self._shared, self._depth = raw, allowance, shared, depth
        self._furthest = self._position = 0
        self._packed = False
        self._reported: dict[str, int] = {}
        self._head: list[Any] | None = None
        self._archive: Any = None
        self._copy: Path | None = None
        self._members: dict[str, FileSource] | None = None

    def head(self) -> Sequence[Any]:
        if self._head is None:
            self._head, faults = [], []

            def note(line: int, reason: str) -> None:
                faults.append(f"line {line}: {reason}" if line else reason)
                if len(faults) > _HEAD_FAULTS:
                    raise _NotJsonError

            with suppress(_NotJsonError):
                for record in () if self.members() else self._scan(note):
                    self._head.append(record.value)
                    if len(self._head) >= _HEAD_RECORDS or self._position > _HEAD_BYTES:
                        break
            self.fault = self.fault or next(iter(faults), "")
        return self._head

    def release(self) -> None:
        """Let go of the head and of the open archive: a folder may hold thousands of files."""
        self._head = None
        if self._archive is not None:
            self._archive.close()
            self._archive = None

    def records(self) -> Iterator[Record]:
        for record in self._scan(self._skip_once):
            self._shared.tally.place = f"{self.name} line {record.line}"
            yield record
        self._shared.tally.place = self.name

    def open(self) -> AbstractContextManager[BinaryIO]:
        self._shared.tally.place = self.name
        return self._open(self._skip_once)

    def start(self) -> bytes:
        """The first bytes, once unpacked."""
        with self._open(lambda line, reason: None) as stream:
            return stream.read(512)

    def members(self) -> Mapping[str, "FileSource"]:
        if self._members is None:
            self._members = {}
            self._refuse_oversize()
            if self.start().startswith(b"PK\x03\x04"):
                try:
                    self._members = self._listed()
                except DAMAGE as error:
                    self.fault = f"a damaged zip archive ({error})"
        return self._members

    def skip(self, line: int, reason: str) -> None:
        self._shared.tally.skip(f"{self.name} line {line}" if line else self.name, reason)

    @contextmanager
    def skipping(self, line: int) -> Iterator[None]:
        try:
            yield
        except KeyError as error:
            self.skip(line, f"the field {error} is missing")
        except ValidationError as error:
            problem = error.errors()[0]
            self.skip(line, f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}")
        except MISSHAPEN as error:
            self.skip(line, f"a record does not fit its format ({error})")

    def _skip_once(self, line: int, reason: str) -> None:
        """A reader may go through a file twice."""
        if line > self._reported.get(reason, -1):
            self._reported[reason] = line
            self.skip(line, reason)

    def _scan(self, skip: Callable[[int, str], None]) -> Iterator[Record]:
        encoding = encoding_of(self.start())
        errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
        with self._open(skip) as stream, io.TextIOWrapper(stream, encoding, errors) as text:
            yield from Scanner(text, self.name, self._shared.max_record_mb, skip)

    @contextmanager
    def _open(self, skip: Callable[[int, str], None]) -> Iterator[BinaryIO]:
        def damaged(error: Exception) -> None:
            self.fault = f"the rest is damaged or cannot be unpacked ({error})"
            skip(0, self.fault)

        with ExitStack() as stack:
            try:
                stream: Any = stack.enter_context(self._raw())
                if unpack := decompressor(stream.peek(4)):
                    stream, self._packed = stack.enter_context(unpack(stream)), True
            except DAMAGE as error:
                damaged(error)
                stream = io.BytesIO()
            yield io.BufferedReader(Guarded(stream, self._reached, damaged), 1 << 16)

    def _reached(self, position: int) -> None:
        self._position = position
        if position > self._furthest:
            self._allowance.take(position - self._furthest)
            self._furthest = position
        if (now := time.monotonic()) > self._shared.shown_at + 0.2:
            self._shared.shown_at = now
            self._shared.tally.context.say(f"{position >> 20:,} MB of {self.name}", passing=True)

    def _refuse_oversize(self) -> None:
        """Unpacking is far quicker than reading, so a file that is too large fails early."""
        with self._open(lambda line, reason: None) as stream:
            while self._packed and stream.read(1 << 20):
                pass

    def _listed(self) -> dict[str, "FileSource"]:
        if self._depth >= _DEEPEST_ARCHIVE:
            raise UsageError(f"{self.name} is an archive within too many others. Unpack it first.")
        entries = [
            e for e in self._zip().infolist() if not e.is_dir() and not is_hidden(e.filename)
        ]
        # The sizes that an archive states refuse most oversized ones before any unpacking.
        stated = sum(entry.file_size for entry in entries)
        self._allowance.take(stated)
        self._allowance.take(-stated)
        return {
            entry.filename: FileSource(
                f"{self.name}/{entry.filename}",
                partial(lambda entry: self._zip().open(entry), entry),
                self._allowance,
                self._shared,
                self._depth + 1,
            )
            for entry in entries
        }

    def _zip(self) -> Any:
        if self._archive is None:
            if self._copy is None:
                with self._raw() as raw:
                    in_place = not self._depth and raw.read(2) == b"PK"
                if in_place:
                    self._copy = Path(str(raw.name))
                else:  # an archive needs a file in which it can seek
                    with self._open(self._skip_once) as stream:
                        self._copy = self._shared.saved(stream)
            self._archive = zipfile.ZipFile(self._copy)
            self._shared.keep_open(self)
        return self._archive


def is_hidden(path: str) -> bool:
    """Whether this is a file that tools leave beside the user's own, such as `.DS_Store`."""
    return path.startswith("__MACOSX/") or path.rpartition("/")[2].startswith(".")
