"""The `Ingest` service: find the files, pick their readers, and collect the traces."""

import sqlite3
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence

from pydantic import BaseModel, ConfigDict, PositiveInt

from wmo_core import Context, Json, Reader, Trace, UsageError, WmoError, describe
from wmo_traces.detection import reader_for, what_is
from wmo_traces.opening.inputs import sources
from wmo_traces.opening.source import FileSource, Shared
from wmo_traces.redaction import Redactor
from wmo_traces.spool import Spool
from wmo_traces.tally import Tally

# What world-model-optimizer called its readers. A convention comes in many formats: detect which.
_OLD_SOURCES = {"chat-json": "openai-chat", "otel-genai": None, "phoenix": None}


class FileIngest:
    class Options(BaseModel):
        model_config = ConfigDict(extra="forbid")

        redact: bool = True
        redact_patterns: list[str] = []
        max_record_mb: PositiveInt = 128
        max_unpack_ratio: PositiveInt = 300

    def __init__(self, context: Context) -> None:
        self._context = context
        self._options: FileIngest.Options = context.options

    def configure(self, parser: ArgumentParser) -> None:
        group = parser.add_argument_group("reading traces")
        group.add_argument("--source", metavar="READER", help="use this reader, and detect none")
        group.add_argument("--strict", action="store_true", help="make any skip an error")
        masking = group.add_mutually_exclusive_group()
        masking.add_argument(
            "--redact", action="append", metavar="REGEX", help="mask this too (repeatable)"
        )
        masking.add_argument("--no-redact", action="store_true", help="leave keys and tokens in")

    def read(
        self, inputs: Sequence[str], *, source: str | None = None, flags: Namespace | None = None
    ) -> Spool:
        given = vars(flags) if flags else {}
        source = source or given.get("source")
        source = _OLD_SOURCES.get(source or "", source)
        if source:
            readers = {source: self._context.create(Reader, source)}
        else:
            readers = self._context.every(Reader)
        tally = Tally(self._context, strict=bool(given.get("strict")))
        try:
            spool = Spool(tally, self._redactor(given.get("redact"), given.get("no_redact")))
            with tempfile.TemporaryDirectory(prefix="wmo-ingest-") as scratch:
                options = self._options
                shared = Shared(tally, scratch, options.max_record_mb, options.max_unpack_ratio)
                for name, files in _assigned(inputs, readers, bool(source), shared).items():
                    tally.files[name] = len(files)
                    for trace in _traces(name, readers[name], files, tally):
                        spool.add(trace, name)
            spool.close()
        except (sqlite3.OperationalError, OSError) as error:
            raise WmoError(
                f"cannot hold the traces: {error}. Set TMPDIR to a roomier disk."
            ) from error
        if not spool.counts["traces"]:
            fix = (
                f"Check that it is {source}, or leave out --source"
                if source
                else "Name a trace file"
            )
            raise UsageError(f"found no traces in {', '.join(map(str, inputs)):.200}. {fix}.")
        return spool

    def redactor(self, flags: Namespace | None = None) -> Callable[[Json], tuple[Json, set[str]]]:
        given = vars(flags) if flags else {}
        redactor = self._redactor(given.get("redact"), given.get("no_redact"))
        return redactor.masked_piece if redactor else lambda piece: (piece, set())

    def _redactor(self, patterns: list[str] | None, off: bool | None) -> Redactor | None:
        if off or not (self._options.redact or patterns):
            return None
        return Redactor([*self._options.redact_patterns, *(patterns or [])])


def _assigned(
    inputs: Sequence[str], readers: Mapping[str, Reader], forced: bool, shared: Shared
) -> dict[str, list[FileSource]]:
    """The files of each reader. A stray file in a folder is a skip, and a named one an error."""
    assigned: dict[str, list[FileSource]] = {}

    def assign(file: FileSource, named: bool) -> None:
        name = reader_for(file, readers)
        if not name and forced and not file.members() and file.head():
            (name,) = readers
        if name:
            assigned.setdefault(name, []).append(file)
        elif file.members():
            for member in file.members().values():
                assign(member, False)
        elif named:
            raise UsageError(
                f"{file.name} is not in a known trace format: found {what_is(file)}.\n"
                "Give a trace file. wmo --plugins lists the readers, and --source picks one."
            )
        else:
            file.skip(0, f"not a known trace format: found {what_is(file)}")
        file.release()

    for word in inputs:
        for file, named in sources(str(word), shared):
            assign(file, named)
    return assigned


def _traces(name: str, reader: Reader, files: list[FileSource], tally: Tally) -> Iterator[Trace]:
    tally.place = files[0].name
    try:
        for trace in reader.read(files):
            if not isinstance(trace, Trace):
                raise TypeError(f"it must yield a Trace, and yielded {trace!r:.60}")
            yield trace
    except WmoError:
        raise
    except Exception as error:
        raise UsageError(
            f"{tally.place}: the reader {name} failed: {describe(error)}\n"
            "Check the file, or pick another reader with --source."
        ) from error
