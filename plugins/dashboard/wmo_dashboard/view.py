"""What the pages and the reports show of one run. Each part is read only if it is asked for."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from wmo_core import Bill, CandidateRecord, Candidates, Context, Ledger, Task, UsageError, WmoError
from wmo_dashboard.results import Key, Result, by_task, in_order, turns

GRID_COLUMNS, GRID_ROWS = 16, 150
DIFF_CHARACTERS = 200_000


@dataclass(frozen=True)
class Row:
    """One task, as the baseline and one candidate did it."""

    stage: str
    task: str
    baseline: Result | None
    own: Result
    change: str


class RunView:
    turns = staticmethod(turns)

    def __init__(self, context: Context, run: str) -> None:
        self._context, self._ledger = context, context.service(Ledger)
        self.run = self._ledger.run(run)
        self._records = {record.id: record for record in self.run.candidates}
        self._results: dict[tuple[str, bool], dict[Key, Result]] = {}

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
        return (
            self.record(self.run.proof.candidate)
            if self.run.proof
            else next(iter(self.ranked), None)
        )

    def tree(self) -> list[tuple[int, CandidateRecord]]:
        """Each candidate under its parent, with its depth."""
        children: dict[str | None, list[CandidateRecord]] = defaultdict(list)
        for record in self.run.candidates:
            children[record.parent].append(record)
        rows, waiting = [], [(0, record) for record in children[None]]
        while waiting:
            rows.append(waiting.pop())
            depth, record = rows[-1]
            waiting += [(depth + 1, child) for child in reversed(children[record.id])]
        return rows

    def diff(self, old: str, new: str) -> str:
        """The change, or a line that says why it cannot be shown."""
        if self.record(new).status == "rejected" and not self.record(new).tree:
            return ""
        try:
            store = self._context.service(Candidates)
            text = store.diff(*(store.get(name, self.run.repository) for name in (old, new)))
        except WmoError as error:
            return f"The change cannot be shown: {error}"
        rest = f"\n… cut here; see: wmo runs diff {self.run.run} {new} --against {old}"
        return text if len(text) <= DIFF_CHARACTERS else text[:DIFF_CHARACTERS] + rest

    def results(self, candidate: str, *, episodes: bool = True) -> dict[Key, Result]:
        if (candidate, episodes) not in self._results:
            outcomes = self._ledger.outcomes(
                self.run.run, self.record(candidate).id, episodes=episodes
            )
            self._results[candidate, episodes] = by_task(outcomes, self.run.metric)
        return self._results[candidate, episodes]

    def rows(self, candidate: str) -> list[Row]:
        """Its tasks, with those that it lost to the baseline first, and then those that it won."""
        own, baseline = self.results(candidate), self.results(self.run.baseline.id, episodes=False)
        rows = [
            Row(*key, baseline.get(key), own[key], own[key].against(baseline.get(key)))
            for key in in_order(set(own))
        ]
        stages = list(dict.fromkeys(row.stage for row in rows))
        order = ("lost", "won", "tied", "")
        return sorted(rows, key=lambda row: (stages.index(row.stage), order.index(row.change)))

    def grid(self, page: str = "") -> tuple[list[CandidateRecord], list[Key], int, int, int]:
        """A page of the grid: columns, rows, the count of rows left out, its number, the last."""
        played = [r for r in self.run.candidates[1:] if r.status in ("pending", "dropped")]
        others = self.ranked + played
        pages = max(1, -(-len(others) // GRID_COLUMNS))
        number = min(max(1, int(page)), pages) if page.isdecimal() and len(page) < 9 else 1
        columns = self.run.candidates[:1] + others[(number - 1) * GRID_COLUMNS :][:GRID_COLUMNS]
        keys = {key for record in columns for key in self.results(record.id, episodes=False)}
        rows = sorted(in_order(keys), key=lambda key: key[0] != "validation")  # all play those
        return columns, rows[:GRID_ROWS], len(rows[GRID_ROWS:]), number, pages

    def task(self, name: str) -> Task | None:
        tasks = self._ledger.plan(self.run.run).get("subject", {}).get("tasks", [])
        return next((Task(**task) for task in tasks if task["task_id"] == name), None)

    @cached_property
    def bills(self) -> dict[str, dict[str, Bill]]:
        """The run's receipts, added up by role, by model and by candidate."""
        sums: dict[str, dict[str, Bill]] = {
            by: defaultdict(Bill) for by in ("role", "model", "candidate")
        }
        for receipt in self._ledger.receipts(self.run.run):
            for by, bills in sums.items():
                bills[getattr(receipt, by) or "(proposing)"].add(receipt)
        return sums
