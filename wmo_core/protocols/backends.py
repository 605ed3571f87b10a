"""Places where a candidate is checked out and run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from wmo_core.data.runs import Candidate

__all__ = ["Backend", "Finished", "Lease"]


@dataclass(frozen=True)
class Finished:
    """A command that ended. `exit_status` is None if it ran out of time and was killed."""

    exit_status: int | None
    stdout: str
    stderr: str


class Lease(Protocol):
    """A checkout of one candidate. `folder` is its path, on whichever machine that is."""

    @property
    def folder(self) -> str: ...

    def run(
        self, command: str, *, env: Mapping[str, str], stdin: str = "", timeout: float | None = None
    ) -> Finished:
        """Run a shell command in the checkout, with `env` added to its environment."""

    def fetch(self, path: str) -> bytes | None:
        """A file, by its path from the checkout, or None if there is none."""

    def release(self) -> None:
        """Give the place up. Safe to repeat."""


class Backend(Protocol):
    def lease(self, candidate: Candidate) -> Lease:
        """A place that holds the candidate's files, and no other lease's changes."""
