"""The `Ingest` service: find the files, pick their readers, and collect the traces."""

import sqlite3
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, PositiveInt

from wmo_core import Context, Json, Reader, Trace, UsageError, WmoError, describe
from wmo_traces.ingest.detection import reader_for, what_is
from wmo_traces.ingest.redaction import Redactor
from wmo_traces.ingest.spool import Spool
from wmo_traces.opening.inputs import input_files
from wmo_traces.opening.source import FileSource
from wmo_traces.opening.workspace import Workspace
from wmo_traces.report import ReadingReport

# What world-model-optimizer called its readers. A convention comes in many formats: detect which.
_OLD_SOURCES = {"chat-json": "openai-chat", "otel-genai": None, "phoenix": None}


@dataclass(frozen=True)
class _Flags:
    """The flags that `configure` adds."""

    source: str | None
    strict: bool
    redact: list[str]
    no_redact: bool

    @classmethod
    def of(cls, namespace: Namespace | None) -> "_Flags":
        """A caller's namespace may have only some of them."""
        given = vars(namespace) if namespace else {}
        return cls(
            source=given.get("source"),
            strict=bool(given.get("strict")),
            redact=given.get("redact") or [],
            no_redact=bool(given.get("no_redact")),
        )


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
        given = _Flags.of(flags)
        source = source or given.source
        if source in _OLD_SOURCES:
            source = _OLD_SOURCES[source]
        if source:
            readers = {source: self._context.create(Reader, source)}
        else:
            readers = self._context.every(Reader)
        report = ReadingReport(self._context, strict=given.strict)
        try:
            spool = Spool(report, self._redactor(given))
            with self._workspace(report) as workspace:
                assigner = _FileAssigner(readers, forced=source)
                for name, files in assigner.assign(inputs, workspace).items():
                    report.files[name] = len(files)
                    for trace in _traces(name, readers[name], files, report):
                        spool.add(trace, name)
            spool.close()
        except (sqlite3.OperationalError, OSError) as error:
            raise WmoError(
                f"cannot hold the traces: {error}. Set TMPDIR to a roomier disk."
            ) from error
        if not report.traces:
            raise _no_traces(inputs, source)
        return spool

    def redactor(self, flags: Namespace | None = None) -> Callable[[Json], tuple[Json, set[str]]]:
        redactor = self._redactor(_Flags.of(flags))
        if redactor is None:
            return lambda piece: (piece, set())
        return redactor.masked_piece

    def _redactor(self, flags: _Flags) -> Redactor | None:
        is_wanted = self._options.redact or flags.redact
        if flags.no_redact or not is_wanted:
            return None
        return Redactor([*self._options.redact_patterns, *flags.redact])

    @contextmanager
    def _workspace(self, report: ReadingReport) -> Iterator[Workspace]:
        options = self._options
        with tempfile.TemporaryDirectory(prefix="wmo-ingest-") as folder:
            yield Workspace(report, folder, options.max_record_mb, options.max_unpack_ratio)


class _FileAssigner:
    """Sorts files by reader. One `forced` by `--source` also gets JSON that it does not know."""

    def __init__(self, readers: Mapping[str, Reader], forced: str | None) -> None:
        self._readers = readers
        self._forced = forced
        self._files: dict[str, list[FileSource]] = {}

    def assign(self, inputs: Sequence[str], workspace: Workspace) -> dict[str, list[FileSource]]:
        for given in inputs:
            for file, is_named in input_files(str(given), workspace):
                self._assign_file(file, is_named)
        return self._files

    def _assign_file(self, file: FileSource, is_named: bool) -> None:
        """A stray file in a folder or an archive is a skip, and a named one an error."""
        name = reader_for(file, self._readers)
        if not name and self._forced and file.head():
            name = self._forced
        if name:
            self._files.setdefault(name, []).append(file)
        elif file.members():
            for member in file.members().values():
                self._assign_file(member, is_named=False)
        elif is_named:
            raise UsageError(
                f"{file.name} is not in a known trace format: found {what_is(file)}.\n"
                "Give a trace file. wmo --plugins lists the readers, and --source picks one."
            )
        else:
            file.skip(0, f"not a known trace format: found {what_is(file)}")
        file.release()


def _traces(
    name: str, reader: Reader, files: list[FileSource], report: ReadingReport
) -> Iterator[Trace]:
    """What a reader yields. If it crashes, the error names it and the place that it had reached."""
    report.place = files[0].name
    try:
        for trace in reader.read(files):
            if not isinstance(trace, Trace):
                raise TypeError(f"it must yield a Trace, and yielded {trace!r:.60}")
            yield trace
    except WmoError:
        raise
    except Exception as error:
        raise UsageError(
            f"{report.place}: the reader {name} failed: {describe(error)}\n"
            "Check the file, or pick another reader with --source."
        ) from error


def _no_traces(inputs: Sequence[str], source: str | None) -> UsageError:
    names = ", ".join(str(given) for given in inputs)
    fix = f"Check that it is {source}, or leave out --source" if source else "Name a trace file"
    return UsageError(f"found no traces in {names:.200}. {fix}.")
