"""The file of `wmo run -o`: one outcome a line."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from wmo_core import Outcome, UsageError, WmoError, write_whole

FORMAT = 1

AddOutcome = Callable[[Outcome], None]


class _OnlyATrialError(Exception):
    """Raised to leave `write_whole` without replacing the file."""


def out_file(path: Path | None) -> AbstractContextManager[AddOutcome]:
    """A way to add outcomes to the file. Entering it fails if the file cannot be written."""
    if path is None:
        return nullcontext(lambda outcome: None)
    is_stream = path.exists() and not path.is_file() and not path.is_dir()
    return _streamed(path) if is_stream else _written_at_the_end(path)


@contextmanager
def _written_at_the_end(path: Path) -> Iterator[AddOutcome]:
    """No draft is open while episodes are played, so a kill leaves none behind.

    However the block ends, the file gets what was added. With nothing, it stays as it was.
    """
    with suppress(_OnlyATrialError), _explaining(path, UsageError), write_whole(path) as trial:
        print(file=trial, flush=True)  # a full disk still lets an empty file be made
        raise _OnlyATrialError
    outcomes: list[Outcome] = []
    try:
        yield outcomes.append
    finally:
        if outcomes:
            with _explaining(path, WmoError), write_whole(path) as file:
                file.writelines(map(_as_line, outcomes))


@contextmanager
def _streamed(path: Path) -> Iterator[AddOutcome]:
    """A pipe or a device gets each outcome as it comes."""
    with _explaining(path, UsageError):
        stream = path.open("w", encoding="utf-8")

    def add(outcome: Outcome) -> None:
        with _explaining(path, WmoError):
            stream.write(_as_line(outcome))
            stream.flush()

    try:
        yield add
    finally:
        with suppress(OSError):  # it would only repeat the failure of `add`
            stream.close()


@contextmanager
def _explaining(path: Path, kind: type[WmoError]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise kind(f"cannot write {path}: {error.strerror}. Choose another path.") from error


def _as_line(outcome: Outcome) -> str:
    return json.dumps({"format": FORMAT, **outcome.model_dump(mode="json")}) + "\n"
