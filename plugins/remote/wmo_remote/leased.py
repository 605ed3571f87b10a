"""One machine in our use, from its record in the ledger to its end."""

import inspect
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from secrets import token_hex

from pydantic import BaseModel, SecretStr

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
from wmo_remote.shell import ShellLease, Slot, command_line
from wmo_remote.ssh import known_hosts

RemoteBackend = HostBackend | CloudBackend
_REMOVE_TIMEOUT = 60


@contextmanager
def explained(backend: RemoteBackend, what_failed: str) -> Iterator[None]:
    """Turn any error, such as an SDK's, into one of ours that holds no key.

    The errors are not chained, since --debug would print the first one whole.
    """
    try:
        yield
    except Exception as error:
        if isinstance(backend, CloudBackend) and isinstance(error, backend.refusals):
            message = f"you are not signed in to {backend.context.name}. Run: {backend.sign_in}"
            raise UsageError(message) from None
        cause = backend.context.service(Variables).mask(describe(error))
        for name, secret in secret_options(backend.options).items():
            if secret:
                cause = cause.replace(secret, f"[{name}]")
        if isinstance(error, UsageError):
            raise UsageError(cause) from None
        raise InfrastructureError(f"{what_failed}: {cause[:500]}") from None


def secret_options(options: BaseModel | None) -> dict[str, str]:
    """The value of each option that is a secret, by name."""
    if options is None:
        return {}
    return {key: value.get_secret_value() for key, value in options if isinstance(value, SecretStr)}


def new_record(backend: RemoteBackend, host: RemoteHost | None) -> LeaseRecord:
    """What another process needs to build this backend again and find the machine, less keys."""
    options = {}
    if backend.options:
        secrets = set(secret_options(backend.options))
        options = backend.options.model_dump(mode="json", exclude=secrets)
    return LeaseRecord(
        name=f"wmo-{token_hex(8)}",
        backend=_spec_of(backend),
        host=host.address if host else "",
        options=options,
    )


def _spec_of(backend: RemoteBackend) -> str:
    """`NAME[:ARG]` for an installed backend, and otherwise `file.py:Class` or `module:Class`."""
    context = backend.context
    if context.registry.has("backend", context.name):
        return f"{context.name}:{context.arg}" if context.arg else context.name
    backend_class = type(backend)
    if backend_class.__module__.startswith("wmo_file_"):
        return f"{inspect.getfile(backend_class)}:{backend_class.__name__}"
    return f"{backend_class.__module__}:{backend_class.__name__}"


class LeasedMachine:
    """A host, or a cloud's machine, with a record in the ledger and a folder of ours on it.

    `host` is None until a cloud has started it. One that is `lost` gets no more work.
    """

    def __init__(
        self, backend: RemoteBackend, record: LeaseRecord, host: RemoteHost | None
    ) -> None:
        self.record = record
        self.host = host
        self.slots_in_use = 0
        self.lost = False
        self._backend = backend
        self._ledger = backend.context.service(Ledger)
        self._label = record.host or f"the {backend.context.name} machine"
        self._folder = ""
        self._commits_there: set[str] = set()
        self._folder_lock = threading.RLock()
        self._ledger_hold = ExitStack()
        # Starting and ending take turns, or a machine could appear just after it was stopped.
        self._start_or_end = threading.Lock()
        self._ended = False
        self._may_still_start = False

    @property
    def age(self) -> float:
        """Seconds since it was first leased."""
        return (datetime.now(UTC) - self.record.since).total_seconds()

    def hold(self) -> bool:
        """Write the record in the ledger and own it. False if another process owns it."""
        owned = self._ledger_hold.enter_context(self._ledger.hold_lease(self.record))
        if not owned:
            self._ledger_hold.close()
        return owned

    def open(self) -> RemoteHost:
        """The machine, started if need be, with a folder of ours."""
        with self._folder_lock:
            if self.host is None:
                self.host = self._start()
            if not self._folder:
                found = self.call(command_line("open_folder", self.host.folder, self.record.name))
                self._folder, *commits = found.decode().splitlines()
                self._commits_there = set(commits)
            return RemoteHost(self.host.address, self.host.machine, slots=1, folder=self._folder)

    def call(self, script: str, stdin: bytes = b"", timeout: float = shell.TIMEOUT) -> bytes:
        """Run a script there. After any failure, the machine counts as lost."""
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

    def lease(self, shipments: Sequence[Shipment], slot: Slot) -> ShellLease:
        """Check the commits out in a new folder. Releasing removes that, and frees the slot."""
        home = f"{self._folder}/{token_hex(4)}"
        lease = ShellLease(self.call, home, slot)
        self._send_missing_commits(shipments)
        script = [command_line("mkdir", home, lease.scratch)]
        for shipment in shipments:
            place = f"{lease.folder}/{shipment.path}"
            script.append(command_line("check_out", self._folder, shipment.commit, place))
        self.call("\n".join(script))
        return lease

    def end(self, *, keep_warm: bool = False) -> None:
        """Give the machine up. If that fails, its record stays for `wmo backend gc`.

        With `keep_warm`, the machine and its record both stay, for another process to hold.
        """
        with self._start_or_end, self._ledger_hold:
            if self._ended:
                return
            self._ended = True
            if keep_warm:
                return
            with explained(self._backend, f"cannot give up {self._label} ({self.record.name})"):
                self._remove()
            if not self._may_still_start:
                known_hosts(self._backend.context, self.record.name).unlink(missing_ok=True)
                self._ledger.drop_lease(self.record.name)

    def _send_missing_commits(self, shipments: Sequence[Shipment]) -> None:
        with self._folder_lock:
            for shipment in shipments:
                if shipment.commit not in self._commits_there:
                    pack = shipment.pack(self._commits_there)
                    self.call(command_line("receive", self._folder, shipment.commit), pack)
                    self._commits_there.add(shipment.commit)

    def _remove(self) -> None:
        """Stop a cloud's machine, or remove our folder from a host."""
        if isinstance(self._backend, CloudBackend):
            self._backend.stop(self.record.name)
            return
        for host in self._backend.hosts():  # one that has left its cluster took our folder along
            if host.address == self.record.host:
                set_home = command_line("open_folder", host.folder, self.record.name)
                script = f'{set_home}\ncd /\nremove "$home"'
                shell.call(host.machine, script, timeout=_REMOVE_TIMEOUT)

    def _start(self) -> RemoteHost:
        backend = self._backend
        assert isinstance(backend, CloudBackend)
        backend.context.say(f"Starting a machine on {backend.context.name}", passing=True)
        with explained(backend, f"cannot start a machine on {backend.context.name}"):
            with self._start_or_end:
                if self._ended:
                    raise InfrastructureError("the run has ended")
                try:
                    machine = backend.start(self.record.name)
                except KeyboardInterrupt:
                    self._may_still_start = True  # the request may be on its way
                    raise
            self._await_shell(machine, backend.options.health_timeout_seconds)
        return RemoteHost(self.record.name, machine, slots=1, folder=backend.options.root)

    def _await_shell(self, machine: Machine, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while True:
            try:
                shell.call(machine, "git --version", timeout=timeout)
                return
            except Exception as error:
                if self._ended or time.monotonic() > deadline:
                    raise InfrastructureError(
                        f"it was not ready in {timeout:g} s (health_timeout_seconds): "
                        + describe(error)
                    ) from error
            time.sleep(min(2, timeout / 10))
