"""Base classes for a backend on other machines, and the service that does their work."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from wmo_core.context import Context
from wmo_core.data.runs import Candidate
from wmo_core.protocols import provided_by
from wmo_core.protocols.backends import Lease
from wmo_core.protocols.machines import Fleet, Machine, RemoteHost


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
