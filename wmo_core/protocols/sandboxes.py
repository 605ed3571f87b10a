"""A place for code that a model wrote: no network, no keys, and none of the user's files."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from wmo_core.protocols import provided_by
from wmo_core.protocols.backends import Finished


@dataclass(frozen=True)
class Mount:
    """A file or folder, seen at `target`, or else at its own path. Later ones lie on top."""

    source: Path
    target: str | None = None
    writable: bool = False


@dataclass(frozen=True)
class Confinement:
    """All that a program gets, beside the system's programs, Python and an empty `/tmp`.

    `cwd` is a path inside; without one, the program starts in an empty folder of its own.
    `output_bytes` bounds each stream of a command, and each line of a process. Where there is no
    sandbox, `allow_unsandboxed` runs the program all the same, with a clean environment.
    """

    mounts: Sequence[Mount] = ()
    cwd: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    memory_mb: int = 2048
    output_bytes: int = 2**20
    allow_unsandboxed: bool = False


class Process(Protocol):
    """A running program that is spoken to in lines. Its faults raise `CandidateError`."""

    def exchange(self, line: str, timeout: float) -> str:
        """Send a line and wait for the next. Raise `TimeoutError` if that takes too long."""


@provided_by("harness")
class Sandbox(Protocol):
    """Where there is none and that is not allowed, a `UsageError` says so and nothing runs."""

    def check(self, *, allow_unsandboxed: bool = False) -> None:
        """Raise that error now, before anything is paid for."""

    def run(
        self, command: Sequence[str], confinement: Confinement, *, timeout: float, stdin: str = ""
    ) -> Finished:
        """Run a command to its end. Long output loses its middle."""

    def start(
        self, command: Sequence[str], confinement: Confinement
    ) -> AbstractContextManager[Process]:
        """A process that ends, with all its children, when the block does."""
