"""The `Fleets` service: choose a machine for each lease, and give them all up in the end."""

import atexit
import inspect
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from secrets import token_hex

from pydantic import SecretStr

from wmo_core import (
    Candidate,
    Candidates,
    CloudBackend,
    Context,
    HostBackend,
    InfrastructureError,
    Lease,
    LeaseRecord,
    Ledger,
    RemoteHost,
    WmoError,
)
from wmo_remote import shell
from wmo_remote.leased import LeasedMachine, Remote, explained
from wmo_remote.ssh import SshMachine, known_hosts

_SHUNNED_SECONDS = 30
_TIME_TO_GREET = 30


class ShellFleets:
    def __init__(self, context: Context) -> None:
        self._context = context

    def open(self, backend: Remote) -> "ShellFleet":
        return ShellFleet(backend)

    def ssh(
        self, address: str, *, port: int | None, key: Path | None, lease: str | None = None
    ) -> SshMachine:
        pinned = known_hosts(self._context, lease) if lease else None
        return SshMachine(address, port=port, key=key, pinned=pinned)


def free_host(
    hosts: Sequence[RemoteHost], busy: Mapping[str, int], shunned: Collection[str]
) -> RemoteHost | None:
    """The least busy one. A broken host fails fast, and would otherwise draw all the work."""
    sound = [host for host in hosts if host.address not in shunned] or hosts
    free = [host for host in sound if busy[host.address] < host.slots]
    return min(free, key=lambda host: busy[host.address] / host.slots, default=None)


class ShellFleet:
    def __init__(self, backend: Remote) -> None:
        self._backend, self._context, self._options = backend, backend.context, backend.options
        self._keep_warm: bool = getattr(self._options, "keep_warm", False)
        self._machines: list[LeasedMachine] = []
        self._idle: dict[LeasedMachine, threading.Timer] = {}
        self._ending: set[LeasedMachine] = set()
        self._lost_at: dict[str, float] = {}
        self._changed = threading.Condition()
        self._checking = threading.Lock()
        self._checked: WmoError | bool = False
        self._closed = False

    def check(self) -> None:
        with self._checking:
            if not self._checked:
                try:
                    self._try_backend()
                    self._checked = True
                except InfrastructureError as error:
                    self._checked = WmoError(str(error))  # it never worked, so do not try again
                except WmoError as error:
                    self._checked = error
        if isinstance(self._checked, WmoError):
            raise self._checked

    def lease(self, candidate: Candidate) -> Lease:
        shipments = self._context.service(Candidates).shipments(candidate)
        machine = self._take()
        try:
            machine.open()
            return machine.lease(shipments, partial(self._give_back, machine))
        except BaseException:
            machine.lost = True
            self._give_back(machine)
            raise

    @contextmanager
    def slot(self) -> Iterator[RemoteHost]:
        machine = self._take()
        try:
            yield machine.open()
        except InfrastructureError:
            machine.lost = True
            raise
        finally:
            self._give_back(machine)

    def reclaim(self, record: LeaseRecord) -> None:
        machine = LeasedMachine(self._backend, record, None)
        if machine.hold():
            machine.end()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            machines, self._machines = [*self._machines, *self._ending], []
            for timer in self._idle.values():
                timer.cancel()
            self._changed.notify_all()
        atexit.unregister(self._close_at_exit)
        threads = [threading.Thread(target=self._end, args=[m], daemon=True) for m in machines]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def _close_at_exit(self) -> None:
        """For a caller that forgot. No thread can be started by now."""
        for machine in list(self._machines):
            self._end(machine)

    def _try_backend(self) -> None:
        backend = self._backend
        with explained(backend, f"cannot use the backend {self._context.name}"):
            if isinstance(backend, CloudBackend):
                backend.verify()
            else:
                shell.call(backend.hosts()[0].machine, "git --version", timeout=_TIME_TO_GREET)

    def _take(self) -> LeasedMachine:
        self.check()
        while True:
            hosts = None
            if isinstance(self._backend, HostBackend) and not self._closed:
                with explained(self._backend, f"lost the backend {self._context.name}"):
                    hosts = self._backend.hosts()
            self._retire()
            with self._changed:
                if self._closed:
                    raise InfrastructureError("the run has ended", retry=False)
                if machine := self._in_cloud() if hosts is None else self._on_one_of(hosts):
                    machine.users += 1
                    if timer := self._idle.pop(machine, None):
                        timer.cancel()
                    return machine
                self._changed.wait(1)

    def _on_one_of(self, hosts: Sequence[RemoteHost]) -> LeasedMachine | None:
        busy = Counter(m.record.host for m in self._machines for _ in range(m.users))
        lately = time.monotonic() - _SHUNNED_SECONDS
        shunned = [address for address, at in self._lost_at.items() if at > lately]
        if (host := free_host(hosts, busy, shunned)) is None:
            return None
        ours = (m for m in self._machines if m.record.host == host.address and not m.lost)
        return next(ours, None) or self._add(host)

    def _in_cloud(self) -> LeasedMachine | None:
        idle = next((m for m in self._machines if not m.users and not self._spent(m)), None)
        full = len(self._machines) + len(self._ending) >= (self._options.pool_size or float("inf"))
        return idle or (None if full else self._add(None))

    def _add(self, host: RemoteHost | None) -> LeasedMachine:
        new = _record(self._backend, host)
        left = self._context.service(Ledger).leases() if self._keep_warm else []
        same = {"backend", "host", "options"}
        warm = [
            r
            for r in left
            if not r.held and r.model_dump(include=same) == new.model_dump(include=same)
        ]
        offers = (LeasedMachine(self._backend, record, host) for record in [*warm, new])
        machine = next(offer for offer in offers if not self._spent(offer) and offer.hold())
        atexit.unregister(self._close_at_exit)
        atexit.register(self._close_at_exit)
        self._machines.append(machine)
        return machine

    def _spent(self, machine: LeasedMachine) -> bool:
        """A cloud's machine takes work for half its life, so that a run has the other half."""
        limited = isinstance(self._backend, CloudBackend)
        return machine.lost or (limited and machine.age > self._options.timeout_seconds / 2)

    def _give_back(self, machine: LeasedMachine) -> None:
        with self._changed:
            machine.users -= 1
            if machine.lost:
                self._lost_at[machine.record.host] = time.monotonic()
            elif isinstance(self._backend, CloudBackend) and not (self._keep_warm or self._closed):
                timer = threading.Timer(self._options.idle_seconds, self._retire, [machine])
                timer.daemon, self._idle[machine] = True, timer
                timer.start()
            self._changed.notify_all()
        self._retire()

    def _retire(self, idle: LeasedMachine | None = None) -> None:
        with self._changed:
            done = [m for m in self._machines if not m.users and (m is idle or self._spent(m))]
            self._machines = [m for m in self._machines if m not in done]
            self._ending.update(done)
        for machine in done:
            self._end(machine)

    def _end(self, machine: LeasedMachine) -> None:
        keep = self._keep_warm and self._closed and not machine.users and not self._spent(machine)
        try:
            machine.end(keep=keep)
        except WmoError as error:
            self._context.log.warning(f"{error}\nLater, run: wmo backend gc")
        with self._changed:
            self._ending.discard(machine)
            self._changed.notify_all()


def _record(backend: Remote, host: RemoteHost | None) -> LeaseRecord:
    context, options = backend.context, backend.options
    spec = f"{context.name}:{context.arg}" if context.arg else context.name
    if all(one.name != context.name for _, one in context.registry.components("backend")):
        kind = type(backend)
        in_file = kind.__module__.startswith("wmo_file_")
        spec = f"{inspect.getfile(kind) if in_file else kind.__module__}:{kind.__name__}"
    keys = {name for name, value in options or () if isinstance(value, SecretStr)}
    return LeaseRecord(
        name=f"wmo-{token_hex(8)}",
        backend=spec,
        host=host.address if host else "",
        options=options.model_dump(mode="json", exclude=keys) if options else {},
    )
