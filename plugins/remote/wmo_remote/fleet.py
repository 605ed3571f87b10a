"""The machines of one backend: choose one for each lease, and give them all up in the end."""

import atexit
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from wmo_core import (
    Candidate,
    Candidates,
    CloudBackend,
    HostBackend,
    InfrastructureError,
    Lease,
    LeaseRecord,
    Ledger,
    RemoteHost,
    WmoError,
)
from wmo_remote import shell
from wmo_remote.leased import LeasedMachine, RemoteBackend, explained, new_record

_SECONDS_TO_AVOID_A_LOST_HOST = 30
_CHECK_TIMEOUT = 30


@runtime_checkable
class _KeepWarmOption(Protocol):
    """The options of a backend whose machines may be left running for the next command."""

    keep_warm: bool


def least_busy_host(
    hosts: Sequence[RemoteHost], slots_in_use: Mapping[str, int], failing: Collection[str]
) -> RemoteHost | None:
    """The host with the smallest share of its slots in use, or None if all are full.

    A failing host is chosen only if all are failing: it fails fast, so it would draw all the work.
    """
    usable = [host for host in hosts if host.address not in failing] or hosts
    free = [host for host in usable if slots_in_use[host.address] < host.slots]
    return min(free, key=lambda host: slots_in_use[host.address] / host.slots, default=None)


@dataclass
class _Slot:
    """A slot that is given back only once, though a paused lease is released too."""

    machine: LeasedMachine
    give: Callable[[LeasedMachine], None]
    take: Callable[[LeasedMachine], bool]
    held: bool = True

    def give_back(self) -> None:
        held, self.held = self.held, False
        if held:
            self.give(self.machine)

    def take_again(self) -> bool:
        self.held = self.take(self.machine)
        return self.held


class ShellFleet:
    """A `Fleet` of machines that have a shell and git.

    A host serves several leases at once. A cloud's machine serves one, and is then used again.
    """

    def __init__(self, backend: RemoteBackend) -> None:
        self._backend = backend
        self._context = backend.context
        self._options = backend.options
        self._keep_warm = isinstance(self._options, _KeepWarmOption) and self._options.keep_warm

        self._check_lock = threading.Lock()
        self._checked = False
        self._check_error: WmoError | None = None

        # The condition guards all that follows, and is notified when a slot may have come free.
        self._changed = threading.Condition()
        self._machines: list[LeasedMachine] = []
        self._ending: set[LeasedMachine] = set()
        self._idle_timers: dict[LeasedMachine, threading.Timer] = {}
        self._host_lost_at: dict[str, float] = {}
        self._closed = False

    def check(self) -> None:
        """Try the backend once. Later calls give the same result."""
        with self._check_lock:
            if not self._checked:
                try:
                    self._try_backend()
                except InfrastructureError as error:
                    # A plain error is not retried, and this backend has never worked.
                    self._check_error = WmoError(str(error))
                except WmoError as error:
                    self._check_error = error
                self._checked = True
        if self._check_error:
            raise self._check_error

    def lease(self, candidate: Candidate) -> Lease:
        shipments = self._context.service(Candidates).shipments(candidate)
        machine = self._take()
        try:
            machine.open()
            return machine.lease(shipments, _Slot(machine, self._give_back, self._take_again))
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
        machine = LeasedMachine(self._backend, record, host=None)
        if machine.hold():
            machine.end()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            machines = [*self._machines, *self._ending]
            self._machines = []
            for timer in self._idle_timers.values():
                timer.cancel()
            self._changed.notify_all()
        atexit.unregister(self._close_at_exit)
        threads = [threading.Thread(target=self._end, args=[m], daemon=True) for m in machines]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def _close_at_exit(self) -> None:
        """For a caller that forgot to close. No thread can be started by now."""
        for machine in list(self._machines):
            self._end(machine)

    def _try_backend(self) -> None:
        backend = self._backend
        with explained(backend, f"cannot use the backend {self._context.name}"):
            if isinstance(backend, CloudBackend):
                backend.verify()
            else:
                shell.call(backend.hosts()[0].machine, "git --version", timeout=_CHECK_TIMEOUT)

    def _take(self) -> LeasedMachine:
        """Wait for a machine with a free slot, and take that slot."""
        self.check()
        while True:
            hosts = self._hosts_now()
            self._retire()
            with self._changed:
                if self._closed:
                    raise InfrastructureError("the run has ended", retry=False)
                if isinstance(self._backend, CloudBackend):
                    machine = self._free_cloud_machine()
                else:
                    machine = self._free_host_machine(hosts)
                if machine:
                    self._occupy(machine)
                    return machine
                self._changed.wait(1)  # not for ever, since a new host may join unannounced

    def _take_again(self, machine: LeasedMachine) -> bool:
        """Take a slot of this very machine, if it has one free now."""
        with self._changed:
            if machine not in self._machines or not self._takes_work(machine):
                return False
            if not machine.host or machine.slots_in_use >= machine.host.slots:
                return False
            self._occupy(machine)
            return True

    def _occupy(self, machine: LeasedMachine) -> None:
        machine.slots_in_use += 1
        if timer := self._idle_timers.pop(machine, None):
            timer.cancel()

    def _hosts_now(self) -> Sequence[RemoteHost]:
        if not isinstance(self._backend, HostBackend) or self._closed:
            return []
        with explained(self._backend, f"lost the backend {self._context.name}"):
            return self._backend.hosts()

    def _free_host_machine(self, hosts: Sequence[RemoteHost]) -> LeasedMachine | None:
        slots_in_use: Counter[str] = Counter()
        for machine in self._machines:
            slots_in_use[machine.record.host] += machine.slots_in_use
        since = time.monotonic() - _SECONDS_TO_AVOID_A_LOST_HOST
        failing = [address for address, lost_at in self._host_lost_at.items() if lost_at > since]
        host = least_busy_host(hosts, slots_in_use, failing)
        if host is None:
            return None
        for machine in self._machines:
            if machine.record.host == host.address and not machine.lost:
                return machine
        return self._add(host)

    def _free_cloud_machine(self) -> LeasedMachine | None:
        for machine in self._machines:
            if not machine.slots_in_use and self._takes_work(machine):
                return machine
        pool_size = self._options.pool_size
        if pool_size and len(self._machines) + len(self._ending) >= pool_size:
            return None
        return self._add(host=None)

    def _add(self, host: RemoteHost | None) -> LeasedMachine:
        """Take over a machine that an earlier command kept warm, or else lease a new one."""
        new = new_record(self._backend, host)
        for record in [*self._warm_records(like=new), new]:
            machine = LeasedMachine(self._backend, record, host)
            if self._takes_work(machine) and machine.hold():
                atexit.unregister(self._close_at_exit)  # so that it is registered only once
                atexit.register(self._close_at_exit)
                self._machines.append(machine)
                return machine
        raise InfrastructureError(f"cannot hold the new lease {new.name} in the ledger")

    def _warm_records(self, *, like: LeaseRecord) -> list[LeaseRecord]:
        """The leases that no process holds, on the same backend and host with the same options."""
        if not self._keep_warm:
            return []
        compared = {"backend", "host", "options"}
        wanted = like.model_dump(include=compared)
        unheld = [record for record in self._context.service(Ledger).leases() if not record.held]
        return [record for record in unheld if record.model_dump(include=compared) == wanted]

    def _takes_work(self, machine: LeasedMachine) -> bool:
        """A cloud's machine takes work for half its life, so that a run has the other half."""
        if machine.lost:
            return False
        if isinstance(self._backend, CloudBackend):
            half_life: float = self._options.timeout_seconds / 2
            return machine.age <= half_life
        return True

    def _give_back(self, machine: LeasedMachine) -> None:
        with self._changed:
            machine.slots_in_use -= 1
            if machine.lost:
                self._host_lost_at[machine.record.host] = time.monotonic()
            elif isinstance(self._backend, CloudBackend) and not (self._keep_warm or self._closed):
                self._start_idle_timer(machine)
            self._changed.notify_all()
        self._retire()

    def _start_idle_timer(self, machine: LeasedMachine) -> None:
        timer = threading.Timer(self._options.idle_seconds, self._retire, [machine])
        timer.daemon = True
        self._idle_timers[machine] = timer
        timer.start()

    def _retire(self, idle_too_long: LeasedMachine | None = None) -> None:
        """End each unused machine that takes no more work, or that has been idle for too long."""
        with self._changed:
            unused = [m for m in self._machines if not m.slots_in_use]
            retired = [m for m in unused if m is idle_too_long or not self._takes_work(m)]
            self._machines = [m for m in self._machines if m not in retired]
            self._ending.update(retired)
        for machine in retired:
            self._end(machine)

    def _end(self, machine: LeasedMachine) -> None:
        reusable = not machine.slots_in_use and self._takes_work(machine)
        try:
            machine.end(keep_warm=self._keep_warm and self._closed and reusable)
        except WmoError as error:
            self._context.log.warning(f"{error}\nLater, run: wmo backend gc")
        with self._changed:
            self._ending.discard(machine)
            self._changed.notify_all()
