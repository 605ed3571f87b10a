"""Stream the records of JSON lines, of one big array, or of documents laid end to end."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from wmo_core import Record, UsageError
from wmo_traces.json_text import MAX_DEPTH, TooDeepError, cleaned, loads

_CHUNK = 1 << 18
_FIRST_LINE = 1 << 24
_GAP = re.compile(r"[\s,\ufeff\x00\x1a\x1e]*")  # with what `cat`, a crash or an old editor leaves
_ARRAY_LINES = re.compile(r"\[[^\n]*[^\s,\[][^\S\n]*\n(?:[^\S\n]*\n)*\[")
_THREE_LINES = re.compile(r"(?:[^\n]*+\n\s*+){2}\S")
_INDENTED = re.compile(r"\{\n+[ \t]")
_LOG_TAG = re.compile(r"\[(?:[A-Z]|\d+[-:/])")
_STRAY_BYTES = {0xDC00 + b: bytes([b]).decode("cp1252", "replace") for b in range(0x80, 0x100)}
_DECODER = json.JSONDecoder(strict=False)


class Scanner:
    """After a broken record, reading goes on at the next line that begins as that record did."""

    def __init__(
        self, stream: TextIO, name: str, max_record_mb: int, skip: Callable[[int, str], None]
    ) -> None:
        self._stream, self._name, self._skip = stream, name, skip
        self._limit = max_record_mb << 20
        self._text, self._at, self._line = "", 0, 1
        self._indent, self._by_line = "", False

    def __iter__(self) -> Iterator[Record]:
        in_array = False
        while mark := self._next_mark():
            if mark == "]" if in_array else mark == "[" and self._opens_file_array():
                in_array = not in_array
                self._advance(self._at + 1)
                continue
            line = self._line
            try:
                yield Record(self._value(whole_line=not in_array), line)
            except (TooDeepError, RecursionError):
                raise UsageError(
                    f"{self._name} line {line} is nested more than {MAX_DEPTH} levels deep. "
                    "Remove that record."
                ) from None
            except ValueError as error:
                self._skip(self._line_of(error), _reason(error))
                if not self._resume():
                    return
        if in_array:
            self._skip(self._line, "the file ends before its array does")

    def _opens_file_array(self) -> bool:
        """Whether this bracket holds the file's records, and is not one line among others."""
        enough = min(_FIRST_LINE, self._limit // 4)
        while not self._by_line and not _THREE_LINES.match(self._text, self._at):
            if len(self._text) - self._at >= enough or not self._more():
                break
        self._by_line = self._by_line or bool(_ARRAY_LINES.match(self._text, self._at))
        return not self._by_line and not _LOG_TAG.match(self._text, self._at)

    def _line_of(self, error: ValueError) -> int:
        """The line of the fault within an indented document, and otherwise the record's own."""
        if isinstance(error, json.JSONDecodeError) and _INDENTED.match(self._text, self._at):
            start = self._at if len(error.doc) == len(self._text) else 0
            return self._line + error.doc.count("\n", start, error.pos)
        return self._line

    def _next_mark(self) -> str:
        """The first character of the next record, or "" at the end."""
        line = self._line
        while True:
            gap = _GAP.match(self._text, self._at)
            assert gap
            _, newline, indent = gap[0].rpartition("\n")
            if newline or self._line > line:  # a gap within a line is no indent
                self._indent = indent if newline else (self._indent + indent)[:200]
            self._advance(gap.end())
            if self._at < len(self._text) or not self._more():
                return self._text[self._at : self._at + 1]

    def _value(self, *, whole_line: bool) -> Any:
        if whole_line and (end := self._text.find("\n", self._at)) > 0:
            try:
                value = loads(self._text[self._at : end])
            except ValueError:
                value = None
            if isinstance(value, dict | list):
                self._check_size(end)
                self._at, self._by_line = end, True
                return value
        end = self._extent()
        self._check_size(end)
        text = self._text[self._at : end]
        try:
            value = loads(text)
        except TooDeepError:
            raise
        except ValueError:
            # Python allows raw control characters, so a cut string could swallow the next line.
            if "\n" in text:
                json.loads(text)
            value = cleaned(_DECODER.decode(text.translate(_STRAY_BYTES)))
        self._advance(end)
        return value

    def _extent(self) -> int:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                broken = self._text.find("\n", error.pos) >= 0 or (
                    error.pos < len(self._text) - 16 and "Unterminated" not in error.msg
                )
                if broken or not self._more():
                    raise
            else:
                if isinstance(value, dict | list):
                    return end
                raise ValueError("not a JSON object")

    def _resume(self) -> bool:
        # Between lines of JSON, each broken line is reported; within a document, only the first.
        by_line = self._by_line and not _INDENTED.match(self._text, self._at)
        opening = r"\s*\S" if by_line else rf"(?:{re.escape(self._indent)})?[\[{{]"
        start = re.compile(rf"\n(?={opening})")
        while not (found := start.search(self._text, self._at)):
            self._advance(max(self._at, len(self._text) - len(self._indent) - 2))
            if not self._more():
                return False
        self._advance(found.start())
        return True

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _more(self) -> bool:
        self._check_size(len(self._text))
        held = len(self._text) - self._at
        chunk = self._stream.read(max(_CHUNK, min(3 * held, self._limit + 1 - held)))
        chunk += self._stream.readline(_CHUNK)  # a line that is split would be parsed twice
        if chunk:
            self._text, self._at = self._text[self._at :] + chunk, 0
        return bool(chunk)

    def _check_size(self, end: int) -> None:
        if end - self._at > self._limit:
            raise UsageError(
                f"{self._name} line {self._line} begins a record of over {self._limit >> 20} MB. "
                "Split it, or raise max_record_mb under [service.ingest] in wmo.toml."
            )


def _reason(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return "cut or broken JSON"
    return str(error).partition(":")[0]
