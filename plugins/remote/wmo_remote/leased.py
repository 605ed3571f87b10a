"""One machine in our use, from its line in the ledger to its end."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from secrets import token_hex

from pydantic import SecretStr

from wmo_core import (
    CloudBackend,
    HostBackend,
    InfrastructureError,
    LeaseRecord,
    Ledger,
    Machine,
    RemoteHost,
    Shipment,
    UsageError,
    Variables,
    WmoError,
    describe,
)
from wmo_remote import shell
from wmo_remote.shell import ShellLease, words
from wmo_remote.ssh import known_hosts

Remote = HostBackend | CloudBackend
_TIME_TO_CLEAR = 60


@contextmanager
def explained(backend: Remote, what: str) -> Iterator[None]:
    """Give an SDK's error an owner and a fix, and keep the keys out of it."""
    try:
        yield
    except Exception as error:
        cause = backend.context.service(Variables).mask(describe(error))
        for name, value in backend.options or ():
            if isinstance(value, SecretStr) and value.get_secret_value():
                cause = cause.replace(value.get_secret_value(), f"[{name}]")
        # Not chained, since --debug would print the first error whole.
        if isinstance(backend, CloudBackend) and isinstance(error, backend.refusals):
            name, fix = backend.context.name, backend.sign_in
            raise UsageError(f"you are not signed in to {name}. Run: {fix}") from None
        if isinstance(error, UsageError):
            raise UsageError(cause) from None
        raise InfrastructureError(f"{what}: {cause[:500]}") from None


class LeasedMachine:
    """`host` is None until a cloud has started it. One that is `lost` gets no more work."""

    def __init__(self, backend: Remote, record: LeaseRecord, host: RemoteHost | None) -> None:
        self.record, self.host = record, host
        self.users, self.lost, self.folder = 0, False, ""
        self._backend = backend
        self._ledger = backend.context.service(Ledger)
        self._label = record.host or f"the {backend.context.name} machine"
        self._commits: set[str] = set()
        self._held = ExitStack()
        self._lock = threading.RLock()
        self._starting = threading.Lock()
        self._ended = self._unsure = False

    @property
    def age(self) -> float:
        return (datetime.now(UTC) - self.record.since).total_seconds()

    def hold(self) -> bool:
        """Write the lease in the ledger, and own it."""
        if not (won := self._held.enter_context(self._ledger.hold_lease(self.record))):
            self._held.close()
        return won

    def open(self) -> RemoteHost:
        """The machine, started if need be, with a folder of ours."""
        with self._lock:
            if self.host is None:
                self.host = self._start()
            if not self.folder:
                found = self.call(words("open_folder", self.host.folder, self.record.name))
                self.folder, *commits = found.decode().splitlines()
                self._commits = set(commits)
            return RemoteHost(self.host.address, self.host.machine, 1, self.folder)

    def call(self, script: str, stdin: bytes = b"", timeout: float = shell.OWN_TIMEOUT) -> bytes:
        try:
            with explained(self._backend, f"lost {self._label}"):
                if self._ended or self.host is None:
                    raise InfrastructureError("it has been given up")
                output = shell.call(self.host.machine, script, stdin, timeout)
                if self._ended:
                    raise InfrastructureError("it has been given up")
                return output
        except WmoError:
            self.lost = True
            raise

    def lease(self, shipments: Sequence[Shipment], give_back: Callable[[], None]) -> ShellLease:
        home = f"{self.folder}/{token_hex(4)}"

        def clear() -> None:
            try:
                with suppress(WmoError):  # what is left goes with the machine's whole folder
                    self.call(words("remove", home), timeout=_TIME_TO_CLEAR)
            finally:
                give_back()

        lease = ShellLease(self.call, home, clear)
        with self._lock:
            for one in shipments:
                if one.commit not in self._commits:
                    self.call(words("receive", self.folder, one.commit), one.pack(self._commits))
                    self._commits.add(one.commit)
        steps = [words("mkdir", home, lease.scratch)]
        steps += [
            words("check_out", self.folder, s.commit, f"{lease.folder}/{s.path}") for s in shipments
        ]
        self.call("\n".join(steps))
        return lease

    def end(self, *, keep: bool = False) -> None:
        """Give the machine up, or with `keep` let go of it. If that fails, the record stays."""
        with self._starting, self._held:  # else a machine could appear just after it was stopped
            if self._ended:
                return
            self._ended = True
            if keep:
                return
            with explained(self._backend, f"cannot give up {self._label} ({self.record.name})"):
                self._remove()
            if not self._unsure:
                known_hosts(self._backend.context, self.record.name).unlink(missing_ok=True)
                self._ledger.drop_lease(self.record.name)

    def _remove(self) -> None:
        if isinstance(self._backend, CloudBackend):
            self._backend.stop(self.record.name)
            return
        for host in self._backend.hosts():  # one that has left its cluster took our folder along
            if host.address == self.record.host:
                place = f"{words('open_folder', host.folder, self.record.name)}\ncd /"
                shell.call(host.machine, f'{place}\nremove "$home"', timeout=_TIME_TO_CLEAR)

    def _start(self) -> RemoteHost:
        backend, name = self._backend, self.record.name
        assert isinstance(backend, CloudBackend)
        backend.context.say(f"Starting a machine on {backend.context.name}", passing=True)
        with explained(backend, f"cannot start a machine on {backend.context.name}"):
            with self._starting:
                if self._ended:
                    raise InfrastructureError("the run has ended")
                try:
                    machine = backend.start(name)
                except KeyboardInterrupt:
                    self._unsure = True  # the request may still be on its way
                    raise
            self._await_shell(machine, backend.options.health_timeout_seconds)
        return RemoteHost(name, machine, 1, backend.options.root)

    def _await_shell(self, machine: Machine, patience: float) -> None:
        deadline = time.monotonic() + patience
        while True:
            try:
                shell.call(machine, "git --version", timeout=patience)
                return
            except Exception as error:
                if self._ended or time.monotonic() > deadline:
                    raise InfrastructureError(
                        f"it was not ready in {patience:g} s (health_timeout_seconds): "
                        + describe(error)
                    ) from error
            time.sleep(min(2, patience / 10))
