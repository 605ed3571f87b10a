"""What the pages and the reports show of one run. Each part is read only if it is asked for."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from wmo_core import (
    Bill,
    CandidateRecord,
    Candidates,
    Context,
    Json,
    Ledger,
    Outcome,
    Task,
    UsageError,
    WmoError,
)
from wmo_dashboard.results import (
    Change,
    Result,
    TaskKey,
    by_task,
    in_order,
    is_later_proof,
    names_of_later_proofs,
    rank_of,
)
from wmo_dashboard.transcript import transcript

GRID_COLUMNS, GRID_ROWS = 16, 150
DIFF_CHARACTERS = 200_000
CHANGES_IN_ORDER = ("lost", "won", "tied", "")


@dataclass(frozen=True)
class TaskRow:
    """One task, as the baseline and one candidate did it."""

    stage: str
    task: str
    baseline: Result | None
    own: Result
    change: Change


class TreeRow(NamedTuple):
    """A candidate, and how many generations it is from the baseline."""

    depth: int
    record: CandidateRecord


@dataclass(frozen=True)
class Grid:
    """One page of the table of tasks by candidates. Its first column is the baseline."""

    columns: list[CandidateRecord]
    rows: list[TaskKey]
    rows_left_out: int
    page: int
    pages: int


class RunView:
    """One run, as the templates read it."""

    transcript = staticmethod(transcript)

    def __init__(self, context: Context, run: str) -> None:
        self._context = context
        self._ledger = context.service(Ledger)
        self.run = self._ledger.run(run)
        self._records = {record.id: record for record in self.run.candidates}
        self._results: dict[tuple[str, bool], dict[TaskKey, Result]] = {}

    def record(self, name: str) -> CandidateRecord:
        if name not in self._records:
            raise UsageError(f'the run {self.run.run} has no candidate "{name}".')
        return self._records[name]

    @cached_property
    def ranked(self) -> list[CandidateRecord]:
        """The champion and the promising candidates, best first."""
        good = [r for r in self.run.candidates if r.status in ("champion", "promising")]
        return sorted(good, key=lambda record: (record.status != "champion", -(record.gain or 0)))

    @property
    def featured(self) -> CandidateRecord | None:
        """The candidate that a reader must decide about."""
        if self.run.proof:
            return self.record(self.run.proof.candidate)
        return self.ranked[0] if self.ranked else None

    def tree(self) -> list[TreeRow]:
        """Each candidate under its parent. A line of descent may be too long for recursion."""
        children: dict[str | None, list[CandidateRecord]] = defaultdict(list)
        for record in self.run.candidates:
            children[record.parent].append(record)
        rows = []
        stack = [TreeRow(0, root) for root in children[None]]
        while stack:
            row = stack.pop()
            rows.append(row)
            stack += [TreeRow(row.depth + 1, child) for child in reversed(children[row.record.id])]
        return rows

    def diff(self, old: str, new: str) -> str:
        """The change, or a line that says why it cannot be shown."""
        record = self.record(new)
        if record.status == "rejected" and not record.tree:  # never committed, or it holds a leak
            return ""
        try:
            store, repository = self._context.service(Candidates), self.run.repository
            text = store.diff(store.get(old, repository), store.get(new, repository))
        except WmoError as error:
            return f"The change cannot be shown: {error}"
        if len(text) <= DIFF_CHARACTERS:
            return text
        command = f"wmo runs diff {self.run.run} {new} --against {old}"
        return f"{text[:DIFF_CHARACTERS]}\n… cut here; see: {command}"

    def results(self, candidate: str, *, episodes: bool = True) -> dict[TaskKey, Result]:
        """A candidate's result on each task. Leaving out `episodes` is much faster."""
        if (candidate, episodes) not in self._results:
            record = self.record(candidate)
            outcomes = self._ledger.outcomes(self.run.run, record.id, episodes=episodes)
            current = outcomes[self._set_aside[record.id] :]
            has_later_proofs = any(is_later_proof(stage) for _, stage, _ in current)
            names = self._later_proofs if has_later_proofs else {}
            self._results[candidate, episodes] = by_task(current, self.run.metric, names)
        return self._results[candidate, episodes]

    @cached_property
    def _plan(self) -> Json:
        return self._ledger.plan(self.run.run)

    @cached_property
    def _every_outcome(self) -> list[tuple[str, str, Outcome]]:
        return self._ledger.outcomes(self.run.run, episodes=False)

    @cached_property
    def _set_aside(self) -> Counter[str]:
        """How many of each candidate's first outcomes are from before a change of conditions."""
        outdated = self._plan.get("outdated_outcomes", 0)
        if not outdated:
            return Counter()
        return Counter(candidate for candidate, _, _ in self._every_outcome[:outdated])

    @cached_property
    def _later_proofs(self) -> dict[str, str]:
        current = self._every_outcome[self._set_aside.total() :]
        return names_of_later_proofs(stage for _, stage, _ in current)

    def rows(self, candidate: str) -> list[TaskRow]:
        """Its tasks by stage: first those that it lost to the baseline, then those that it won."""
        results = self.results(candidate)
        baseline_results = self.results(self.run.baseline.id, episodes=False)
        rows = []
        for key in in_order(results):
            own, baseline = results[key], baseline_results.get(key)
            rows.append(TaskRow(key.stage, key.task, baseline, own, own.against(baseline)))
        rows.sort(key=lambda row: (rank_of(row.stage), CHANGES_IN_ORDER.index(row.change)))
        return rows

    def grid(self, asked_page: str = "") -> Grid:
        """The best candidates come first, and so do the validation tasks, which all have played."""
        baseline, proposed = self.run.candidates[:1], self.run.candidates[1:]
        others = [record for record in proposed if record.status in ("pending", "dropped")]
        played = self.ranked + others
        pages = max(1, math.ceil(len(played) / GRID_COLUMNS))
        page = _page_number(asked_page, pages)
        columns = baseline + played[(page - 1) * GRID_COLUMNS : page * GRID_COLUMNS]
        keys: set[TaskKey] = set()
        for record in columns:
            keys.update(self.results(record.id, episodes=False))
        rows = sorted(in_order(keys), key=lambda key: key.stage != "validation")
        return Grid(columns, rows[:GRID_ROWS], len(rows[GRID_ROWS:]), page, pages)

    def task(self, name: str) -> Task | None:
        tasks = self._plan.get("subject", {}).get("tasks", [])
        return next((Task(**task) for task in tasks if task["task_id"] == name), None)

    @cached_property
    def bills(self) -> dict[str, dict[str, Bill]]:
        """The run's receipts, added up by role, by model and by candidate ("" for none)."""
        by_role: dict[str, Bill] = defaultdict(Bill)
        by_model: dict[str, Bill] = defaultdict(Bill)
        by_candidate: dict[str, Bill] = defaultdict(Bill)
        for receipt in self._ledger.receipts(self.run.run):
            by_role[receipt.role].add(receipt)
            by_model[receipt.model].add(receipt)
            by_candidate[receipt.candidate or ""].add(receipt)
        return {"role": by_role, "model": by_model, "candidate": by_candidate}


def _page_number(asked: str, pages: int) -> int:
    """The page nearest to the one that an address asks for, or the first if that is no number."""
    if not asked.isdecimal() or len(asked) > 8:
        return 1
    return min(max(1, int(asked)), pages)
