"""The `Fleets` service, through which the core's `HostBackend` and `CloudBackend` reach us."""

from pathlib import Path

from wmo_core import Context
from wmo_remote.fleet import ShellFleet
from wmo_remote.leased import RemoteBackend
from wmo_remote.ssh import SshMachine, known_hosts


class ShellFleets:
    def __init__(self, context: Context) -> None:
        self._context = context

    def open(self, backend: RemoteBackend) -> ShellFleet:
        return ShellFleet(backend)

    def ssh(
        self, address: str, *, port: int | None, key: Path | None, lease: str | None = None
    ) -> SshMachine:
        host_key_file = known_hosts(self._context, lease) if lease else None
        return SshMachine(address, port=port, key=key, host_key_file=host_key_file)
