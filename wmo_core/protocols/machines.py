"""Other machines. A backend says how to reach a shell on one, and its fleet does the rest."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from wmo_core.context import Context
from wmo_core.data.runs import Candidate
from wmo_core.protocols import provided_by
from wmo_core.protocols.backends import Backend, Lease, LeaseRecord

__all__ = ["CloudBackend", "Cluster", "Fleet", "Fleets", "HostBackend", "Machine", "RemoteHost"]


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


class _FleetBackend:
    def __init__(self, context: Context) -> None:
        self.context, self.options = context, context.options
        self.fleet = context.service(Fleets).open(self)  # type: ignore[arg-type]

    def lease(self, candidate: Candidate) -> Lease:
        return self.fleet.lease(candidate)

    def check(self) -> None:
        self.fleet.check()

    def close(self) -> None:
        self.fleet.close()


class HostBackend(_FleetBackend):
    """Subclass it for machines that are running already."""

    def hosts(self) -> Sequence[RemoteHost]:
        """Those that are up now."""
        raise NotImplementedError


class CloudBackend(_FleetBackend):
    """Subclass it for machines that are started for us. `refusals` mean: run `sign_in`."""

    sign_in = ""
    refusals: tuple[type[Exception], ...] = ()

    class Options(BaseModel):
        timeout_seconds: int = Field(3600, ge=60, le=23 * 3600)
        health_timeout_seconds: PositiveFloat = 60
        idle_seconds: PositiveFloat = 300
        pool_size: PositiveInt | None = None
        root: str = ""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # For `start` to note what it made, since a search by name may miss a new machine.
        self.started: dict[str, Any] = {}

    def verify(self) -> None:
        """Make a call that needs the sign-in, and starts nothing."""

    def start(self, name: str) -> Machine:
        """A machine that `stop` can find by name, and that ends itself after `timeout_seconds`."""
        raise NotImplementedError

    def stop(self, name: str) -> None:
        """Remove whatever `start` has made under this name, which may be nothing."""
        raise NotImplementedError


@provided_by("remote")
class Fleets(Protocol):
    def open(self, backend: HostBackend | CloudBackend) -> Fleet: ...

    def ssh(
        self, address: str, *, port: int | None, key: Path | None, lease: str | None = None
    ) -> Machine:
        """A machine through the system's ssh. The first host key of a new `lease` is trusted."""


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
