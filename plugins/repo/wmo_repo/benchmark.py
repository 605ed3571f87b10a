"""The `command` benchmark: set up, gate and measure a candidate, each run in a fresh checkout."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from wmo_core import (
    Backend,
    Candidate,
    CandidateError,
    Candidates,
    Context,
    InfrastructureError,
    Lease,
    Outcome,
    Task,
    UsageError,
    Variables,
)
from wmo_repo import hints, options, results
from wmo_repo.checkout import Checkout, CommandError
from wmo_repo.protection import Protection
from wmo_repo.repository import Repository, some

_TAIL, _LAST_WORDS = 4000, 300


def choose_backend(context: Context, spec: str | None) -> Backend:
    return context.create(Backend, spec or "worktree")


@dataclass(frozen=True)
class Measurement:
    """An outcome, and what it took: `seconds` is the benchmark command's time alone."""

    outcome: Outcome
    seconds: float = 0
    cost: dict[str, float] = field(default_factory=dict)


@dataclass
class _Record:
    """What is found out once for each candidate."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    passed: set[str] = field(default_factory=set)
    failure: CandidateError | None = None


class CommandBenchmark:
    Options = options.Options

    def __init__(self, context: Context) -> None:
        self.options: options.Options = context.options
        if not self.options.command.strip():
            raise UsageError(
                "there is no benchmark. Pass --benchmark CMD, or set command under "
                "[benchmark.command] in wmo.toml; wmo discover suggests what to measure."
            )
        self._context = context
        self._variables = context.service(Variables)
        self._backend = choose_backend(context, self.options.backend)
        self._local = bool(getattr(self._backend, "local", False))
        if self.options.link and not self._local:
            raise UsageError(
                "--link needs a backend on this machine. Fetch the files with --setup."
            )
        self._records: dict[str, _Record] = {}
        self._protections: dict[str, Protection] = {}
        self._outputs: set[str] = set()
        self._baseline_prints = False
        self._leases: dict[int, Lease] = {}
        self._closed = False

    def run(self, candidate: Candidate, tasks: Sequence[Task]) -> Iterator[Outcome]:
        for task in tasks:
            yield self.measure(candidate, task.task_id).outcome

    def close(self) -> None:
        """End the runs that other threads still have under way, and what the backend keeps."""
        self._closed = True
        for lease in list(self._leases.values()):
            lease.release()
        getattr(self._backend, "close", lambda: None)()

    def measure(self, candidate: Candidate, task_id: str) -> Measurement:
        record = self._records.setdefault(candidate.id, _Record())
        attempt = max(1, int(re.sub(r"\D", "", task_id)[:9] or 1))
        checkout = None

        def progress(tasks: int) -> None:
            self._context.say(f"{candidate.id} {task_id}: {tasks} tasks traced", passing=True)

        try:
            self._once(record, "before", lambda: self._admit(candidate))
            with self._checkout(candidate) as checkout:
                started = time.monotonic()
                result = checkout.measure(candidate.id, attempt, progress)
                seconds = time.monotonic() - started
                self._refuse_forgery(candidate, wrote_result=checkout.wrote_result)
                self._once(record, "after", lambda: _pass(checkout, self.options.gates))
        except InfrastructureError as error:
            cause = self._variables.mask(str(error))
            lost = Outcome(task_id=task_id, error=cause, owner="infrastructure", retry=error.retry)
            return Measurement(lost)
        except CandidateError as error:
            parts = results.salvage(checkout.traces) if checkout else []
            return Measurement(self._failed(candidate, task_id, error, self._masked(parts)))
        outcome = Outcome(task_id=task_id, score=result.score, parts=self._masked(result.parts))
        return Measurement(outcome, seconds, dict(result.cost))

    @contextmanager
    def _checkout(self, candidate: Candidate) -> Iterator[Checkout]:
        loaded = self._variables.loaded()
        lease = self._backend.lease(candidate)
        self._leases[id(lease)] = lease
        try:
            if self._closed:
                raise InfrastructureError("the run has ended", retry=False)
            checkout = Checkout(lease, self.options, loaded, candidate.repository)
            checkout.prepare(self._protection(candidate).files if self.options.baseline else [])
            yield checkout
        finally:
            del self._leases[id(lease)]
            lease.release()
        self._refuse_tampering(candidate, checkout.rewritten)

    def _once(self, record: _Record, phase: str, gates: Callable[[], None]) -> None:
        with record.lock:
            if phase not in record.passed and not record.failure:
                try:
                    gates()
                    record.passed.add(phase)
                except CandidateError as error:
                    record.failure = error
            if record.failure:
                raise record.failure

    def _admit(self, candidate: Candidate) -> None:
        if found := self._protection(candidate).impostors(candidate.files):
            raise CandidateError(f"{found[0]} would be imported in place of a standard module")
        if self.options.pre_gates:
            # In a checkout of their own, so that nothing they leave behind is measured.
            with self._checkout(candidate) as checkout:
                _pass(checkout, self.options.pre_gates)

    def _refuse_tampering(self, candidate: Candidate, rewritten: set[str]) -> None:
        """A protected file that the baseline rewrites too is only the benchmark's output."""
        if self._is_baseline(candidate):
            self._outputs |= rewritten
            return
        if rewritten and self.options.baseline not in self._records:  # as in a resumed run
            self.measure(self._protection(candidate).baseline, "run-1")
        if tampered := sorted(rewritten - self._outputs):
            failure = CandidateError(f"it rewrote the protected {some(tampered)} while it ran")
            self._records[candidate.id].failure = failure
            raise failure

    def _refuse_forgery(self, candidate: Candidate, *, wrote_result: bool) -> None:
        """A result file beats stdout, so the code under test could slip one in."""
        if self._is_baseline(candidate):
            self._baseline_prints = not wrote_result
            return
        protection, resumed = (
            self._protection(candidate),
            self.options.baseline not in self._records,
        )
        if wrote_result and resumed and not protection.mentions_result_file():
            self.measure(protection.baseline, "run-1")
        if wrote_result and self._baseline_prints:
            raise CandidateError("it wrote a result file, where the benchmark prints its result")

    def _is_baseline(self, candidate: Candidate) -> bool:
        return self.options.baseline in (None, candidate.id)

    def _protection(self, candidate: Candidate) -> Protection:
        name = self.options.baseline or candidate.id
        if name not in self._protections:
            baseline = candidate
            if name != candidate.id:
                baseline = self._context.service(Candidates).get(name, candidate.repository)
            self._protections[name] = Protection(baseline, self.options)
        return self._protections[name]

    def _failed(
        self, candidate: Candidate, task_id: str, error: CandidateError, parts: list[Outcome]
    ) -> Outcome:
        output = self._variables.mask(error.output if isinstance(error, CommandError) else "")
        cause = self._variables.mask(str(error))
        last_words = " | ".join(line.strip() for line in output[-_TAIL:].splitlines()[-3:])
        cause += f". It printed: {last_words[-_LAST_WORDS:]}" if last_words else "."
        if self._is_baseline(candidate):
            cause += f"\n{self._hints(candidate, output[-_TAIL:])}".rstrip()
        return Outcome(
            task_id=task_id, error=cause, owner="candidate", reason=output[-_TAIL:], parts=parts
        )

    def _hints(self, baseline: Candidate, output: str) -> str:
        untracked = []
        if baseline.repository:
            with suppress(UsageError):  # the private repository has no working tree
                untracked = Repository(baseline.repository).untracked()
        found = (
            hints.untracked_hint(untracked, self.options, output),
            hints.keys_hint(self._variables.withheld(), local=self._local),
        )
        return " ".join(filter(None, found))

    def _masked(self, parts: list[Outcome]) -> list[Outcome]:
        reasons = self._variables.mask("\0".join(p.reason.replace("\0", "") for p in parts))
        return [
            part.model_copy(update={"reason": reason})
            for part, reason in zip(parts, reasons.split("\0"), strict=False)
        ]


def _pass(checkout: Checkout, gates: Sequence[str]) -> None:
    for command in gates:
        checkout.run(f"the gate `{command}`", command)
