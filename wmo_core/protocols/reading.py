"""From files to traces."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal, Protocol

from wmo_core.data.chat import Json, Message, ToolCall, ToolSpec
from wmo_core.data.traces import Trace
from wmo_core.protocols import provided_by


@dataclass(frozen=True)
class Record:
    """A JSON value: one line of a file, one item of its top-level array, or the whole of it."""

    value: Any
    line: int


class ToolResult(Message):
    """A result as logged. `name` helps to find its call; `cut` says a length cap shortened it."""

    role: Literal["tool"] = "tool"
    name: str = ""
    cut: bool = False


class Source(Protocol):
    """One input file, whatever its encoding and compression."""

    @property
    def name(self) -> str: ...

    def head(self) -> Sequence[Any]:
        """The values of the first few records: enough to recognise a format."""

    def records(self) -> Iterator[Record]:
        """Every record, streamed. A broken one is reported and passed over."""

    def open(self) -> AbstractContextManager[BinaryIO]:
        """The bytes, for a format that is not JSON."""

    def members(self) -> Mapping[str, "Source"]:
        """The files in a zip archive, by path. They are read singly if no reader takes it whole."""

    def skip(self, line: int, reason: str) -> None:
        """Report something that could not be read. Nothing may be lost in silence."""

    def skipping(self, line: int) -> AbstractContextManager[None]:
        """A block in which a missing key or a value of the wrong type is a skip of that line."""


class Reader(Protocol):
    def recognises(self, source: Source) -> bool:
        """Whether the content, never the file's name, is in this reader's format."""

    def read(self, sources: Sequence[Source]) -> Iterator[Trace]:
        """The traces in all the files that it recognised; one trace may span several.

        Messages as logged are enough: `Ingest` pairs calls with results, and fills in the steps,
        system prompt, task, tools and an empty `trace_id`. Traces of one id that have neither steps
        nor a reward are parts of one conversation, which it folds in the order given.
        """


@provided_by("traces")
class Decoder(Protocol):
    """The service that reads the shapes which model APIs and agent frameworks share."""

    def json(self, value: Any) -> Any:
        """The object or list in a text of JSON, even encoded twice, or of Python; else `value`."""

    def messages(self, value: Any, role: str = "user") -> list[Message]:
        """The messages in a message, list, request or response, or in its JSON text, even if cut.

        Bare text gets `role`. Anything else gives none.
        """

    def tools(self, value: Any) -> list[ToolSpec]:
        """The tools in a definition, a list of them or a request, or in its JSON text."""

    def call(self, name: str, arguments: Any, id: str = "") -> ToolCall:
        """A call from a tool's logged input, without the framework's wrapper."""

    def result(self, output: Any, id: str = "", is_error: bool | None = None) -> ToolResult:
        """A result from a tool's logged output, without the framework's wrapper."""

    def pairs(self, messages: Sequence[Message]) -> list[tuple[ToolCall, Message | None]]:
        """Each call with its result, by the rules of `Ingest`. Both are the objects given."""

    def fold(self, histories: Iterable[Sequence[Message]]) -> list[Message]:
        """One conversation from successive views of it, each of which may repeat earlier ones."""


class Reading(Protocol):
    """The traces that were read, to iterate over once."""

    @property
    def skipped(self) -> int: ...

    @property
    def counts(self) -> Mapping[str, Any]:
        """What was read and what was not, for `--json`: `traces`, `steps`, `skipped` and more."""

    @property
    def summary(self) -> str:
        """The same for a person."""

    def __iter__(self) -> Iterator[Trace]: ...


@provided_by("traces")
class Ingest(Protocol):
    """The service that opens files and picks their readers."""

    def configure(self, parser: ArgumentParser) -> None:
        """Add the flags of every command that reads traces."""

    def read(
        self, inputs: Sequence[str], *, source: str | None = None, flags: Namespace | None = None
    ) -> Reading:
        """The traces in these files, folders and globs; finding none is an error.

        `source` names a reader, in place of detection. `flags` holds those that `configure` added.
        """

    def redactor(self, flags: Namespace | None = None) -> Callable[[Json], tuple[Json, set[str]]]:
        """For data that arrives in pieces: it gives a piece without its secrets, and their masks.

        A secret that one piece gave away is masked in later ones too. It is for one thread.
        """
