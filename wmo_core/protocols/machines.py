"""Other machines. A backend says how to reach a shell on one, and its fleet does the rest."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from wmo_core.protocols.backends import Backend, LeaseRecord


class Machine(Protocol):
    def __call__(self, command: str, stdin: bytes, timeout: float, /) -> bytes:
        """The output of a shell command, whatever its exit status. Raise if the machine is lost."""


@dataclass(frozen=True)
class RemoteHost:
    """A machine that runs `slots` leases at once, under `folder` or else its temporary one."""

    address: str
    machine: Machine
    slots: int
    folder: str = ""


class Fleet(Backend, Protocol):
    """The machines of one backend. Each is in the ledger from before it is used until it is not."""

    def check(self) -> None:
        """Raise unless the backend is ready. This starts and saves nothing."""

    def slot(self) -> AbstractContextManager[RemoteHost]:
        """Wait for a free slot. The host's `folder` is then ours, until the fleet closes."""

    def reclaim(self, record: LeaseRecord) -> None:
        """Stop or clear a machine that another process left behind."""

    def close(self) -> None:
        """End every command, and give every machine up."""


@runtime_checkable
class Cluster(Protocol):
    """A backend whose workers have wmo, and so can play episodes."""

    def check(self) -> None: ...

    def call(
        self, target: str, given: Any, folder: Path | None, answer: Callable[[Any], Any]
    ) -> Any:
        """What `MODULE:FUNCTION(given, copy, ask)` returns or raises on a worker.

        `copy` is a folder there with the files of `folder`. `ask` calls `answer` in this thread.
        """
