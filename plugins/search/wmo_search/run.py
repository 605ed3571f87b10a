"""A run's state. Every change goes to the ledger before anything acts on it."""

import time
from collections.abc import Sequence
from functools import cached_property
from random import Random

from wmo_core import (
    Candidate,
    CandidateRecord,
    Candidates,
    Context,
    Ledger,
    RunSummary,
    Task,
    placeholders_in,
)
from wmo_search.plan import Plan

# In a reason, what follows either of these comes from held-out data, and is kept from proposers.
PROOF_MARK, EXAMPLE_MARK = ". In the proof it ", " errors, such as: "


class Run:
    def __init__(self, context: Context, summary: RunSummary, plan: Plan) -> None:
        self.context, self.summary, self.plan = context, summary, plan
        self.id, self.baseline = summary.run, summary.baseline.id
        self.subject, self.options = plan.subject, plan.options
        self.ledger, self.store = context.service(Ledger), context.service(Candidates)
        self.concurrency = self.options.concurrency or (8 if self.subject.tasks else 1)
        self._tasks = {task.task_id: task for task in self.subject.tasks}
        self._candidates: dict[str, Candidate] = {}
        self._began = time.monotonic() - summary.seconds

    @property
    def records(self) -> list[CandidateRecord]:
        return self.summary.candidates

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @cached_property
    def placeholders(self) -> list[str]:
        """The tasks' variables that the baseline's prompt uses, and that a candidate's must."""
        names = {name for task in self.subject.tasks for name in task.variables}
        if not names:
            return []
        return placeholders_in(self.candidate(self.baseline).files.get("SYSTEM.md", ""), names)

    def having(self, *statuses: str) -> list[CandidateRecord]:
        return [record for record in self.records if record.status in statuses]

    def record(self, name: str) -> CandidateRecord:
        return next(record for record in self.records if record.id == name)

    def candidate(self, name: str) -> Candidate:
        if name not in self._candidates:
            self._candidates[name] = self.store.get(name, self.subject.repository)
        return self._candidates[name]

    def tasks(self, names: Sequence[str]) -> list[Task]:
        return [self._tasks[name] for name in names]

    def rng(self, *purpose: object) -> Random:
        """The same numbers for the same purpose, however often the run was resumed."""
        return Random(repr((self.options.rng_seed, *purpose)))

    def add(self, record: CandidateRecord, candidate: Candidate | None = None) -> None:
        if candidate is not None:
            self._candidates[record.id] = candidate
        self.ledger.save_candidates(self.id, [record])
        self.records.append(record)

    def settle(self, record: CandidateRecord) -> None:
        """Save a change to a candidate's fate, and show it."""
        self.ledger.save_candidates(self.id, [record])
        self.context.say(f"  {record.id} {record.status}: {headline(record.reason)}")

    def reread(self) -> None:
        """Take in what `wmo runs prune` and `restore` did from another process, and the bill."""
        saved = self.ledger.run(self.id)
        self.summary.bill = saved.bill
        for own, record in zip(self.records, saved.candidates, strict=False):  # Ctrl-C in `add`
            own.pruned = record.pruned

    def save(self, *, plan: bool = False) -> None:
        self.summary.seconds = round(self.seconds, 3)
        self.ledger.save_run(self.summary, self.plan.model_dump(mode="json") if plan else None)

    def emit(self, event: str, **details: object) -> None:
        self.context.emit(f"wmo_{event}", run=self.summary, **details)


def passed_screening(record: CandidateRecord) -> bool:
    """Whatever a proof said later: a search that goes on must not steer by that."""
    return record.status == "promising" or PROOF_MARK in record.reason


def headline(text: str, width: int = 160) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"
