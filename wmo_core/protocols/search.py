"""What a search is made of, and where it keeps its work."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from wmo_core.data.chat import Json, Receipt
from wmo_core.data.evidence import Evidence
from wmo_core.data.runs import Candidate, CandidateRecord, Proposal, RunSummary, Subject
from wmo_core.data.search_options import SearchOptions
from wmo_core.data.tasks import Outcome, Task
from wmo_core.errors import CandidateError
from wmo_core.protocols import provided_by
from wmo_core.protocols.backends import LeaseRecord, Shipment


class Proposer(Protocol):
    """It is called on the run's own thread, one call at a time, for all its part of a `--batch`.

    One with the attribute `concurrent = True` is instead called once for each proposal of the
    batch, from several threads at once. Those calls share the `memory` folder.
    """

    def propose(
        self, parent: Candidate, evidence: Evidence
    ) -> Proposal | Iterable[Proposal | CandidateError] | None:
        """Changes to the parent that may be better. None, or none, means "no more ideas".

        To have one of several rejected with a reason, yield a `CandidateError` in its place.
        """


class Benchmark(Protocol):
    """One that holds processes or machines may also be `Closable`."""

    def run(self, candidate: Candidate, tasks: Sequence[Task]) -> Iterable[Outcome]:
        """One outcome for each task, in any order. Yield each at once, so that it is saved."""


class EpisodeBenchmark(Protocol):
    """A `Benchmark` that can also play single episodes, so that a proof can mix its two sides.

    A proof calls any other benchmark's `run` with one task at a time, from several threads.
    """

    @property
    def concurrency(self) -> int:
        """The most episodes that may be played at once."""

    def episodes_of(self, candidate: Candidate) -> Callable[[Task, threading.Event], Outcome]:
        """A function that plays one task. It may give up, by raising, once the event is set."""


class Fingerprinted(Protocol):
    """A component that can say what its scores depend on, so that a resume notices a change."""

    def fingerprints(self) -> dict[str, str]:
        """A name for people, such as "the judge policy.py:check", and a digest, for each thing."""


@provided_by("store")
class Ledger(Protocol):
    """Runs, candidates, outcomes and receipts. What a call has saved survives a crash."""

    def hold(self, run: str) -> AbstractContextManager[None]:
        """Own a run while it is driven. One that nobody holds is not `running`."""

    def save_run(self, summary: RunSummary, plan: Json | None = None) -> None:
        """Save the summary, less its candidates and bill, and the plan that can resume it."""

    def run(self, run: str) -> RunSummary:
        """A run by id, unique prefix or `latest`, with its candidates and bill."""

    def runs(self) -> list[RunSummary]:
        """Newest first."""

    def plan(self, run: str) -> Json:
        """Its key `subject` holds a `Subject`; the rest is the search's own."""

    def save_candidates(self, run: str, records: Sequence[CandidateRecord]) -> None:
        """Add or replace records, all or none."""

    def save_outcomes(
        self, run: str, candidate: str, stage: str, outcomes: Sequence[Outcome]
    ) -> None:
        """Save outcomes, all or none. `stage` says what they were measured for."""

    def outcomes(
        self, run: str, candidate: str | None = None, *, episodes: bool = True
    ) -> list[tuple[str, str, Outcome]]:
        """Candidate, stage and outcome, oldest first. Leaving out `episodes` is much faster."""

    def save_receipt(self, receipt: Receipt) -> None: ...

    def receipts(self, run: str | None = None) -> list[Receipt]: ...

    def hold_lease(self, record: LeaseRecord) -> AbstractContextManager[bool]:
        """Save a lease and own it. False, and nothing saved, if a live process owns it already."""

    def leases(self) -> list[LeaseRecord]:
        """Oldest first. One that is not `held` was left behind."""

    def drop_lease(self, name: str) -> None: ...


class QueueingLedger(Protocol):
    """A `Ledger` at which processes can wait their turn."""

    def turn(self, waiting: Callable[[], None]) -> AbstractContextManager[None]:
        """Wait until no other process has the root's turn, and take it. It ends with the process.

        `waiting` is called once, if another has it.
        """


class NamedRuns(Protocol):
    """An `Optimizer` whose runs can also grow by one candidate at a time, from many processes.

    `resume` proves the best of such a run.
    """

    def turn(self) -> AbstractContextManager[None]:
        """Wait until no other process measures for a named run, and keep them waiting."""

    def named(self, name: str) -> RunSummary | None:
        """The run with just this name, if there is one yet. A bad name is a `UsageError`."""

    def add(
        self, name: str, subject: Subject, parent: str, proposal: Proposal, options: SearchOptions
    ) -> RunSummary:
        """Screen a change to the candidate `parent`. Call this in your `turn`.

        The first call makes the run, of `subject`. In the summary, `tried` is the new candidate.
        """


@provided_by("store")
class Candidates(Protocol):
    """File trees as git commits, kept under private refs."""

    def commit(
        self, parent: Candidate | None, changes: Mapping[str, str | None], message: str
    ) -> Candidate:
        """A child of `parent`, or a new root. A path that leaves the tree is a `CandidateError`."""

    def get(self, revision: str, repository: Path | None = None) -> Candidate:
        """A commit of the private repository, or of the user's."""

    def tree(self, candidate: Candidate) -> str:
        """A hash that is equal for equal files."""

    def diff(self, old: Candidate, new: Candidate) -> str: ...

    def changed(self, old: Candidate, new: Candidate) -> list[str]:
        """The paths that differ, found without reading any file."""

    def export(self, candidate: Candidate, folder: Path) -> None:
        """Write the files into a folder."""

    def shipments(self, candidate: Candidate) -> list[Shipment]:
        """Its commit, and then those of the submodules that the user has fetched."""

    def changes(self, candidate: Candidate, folder: Path) -> dict[str, str | None]:
        """How a checkout in `folder` now differs from the candidate, less what git ignores."""

    def snapshot(self, repository: Path, paths: Sequence[str], message: str) -> Candidate:
        """A child of HEAD with these paths as in the user's working tree, which is left alone."""
