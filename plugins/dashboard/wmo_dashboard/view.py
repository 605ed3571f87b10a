"""What the pages and the reports show of one run. Each part is read only if it is asked for."""

from collections import defaultdict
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
from wmo_dashboard import headline, next_steps, problems
from wmo_dashboard.about import About, Fact
from wmo_dashboard.benchmark_tables import BenchmarkTables
from wmo_dashboard.costs import Costs
from wmo_dashboard.figures import Scale
from wmo_dashboard.grid import Grid
from wmo_dashboard.outcomes import RunOutcomes, Saved
from wmo_dashboard.results import WHOLE_BENCHMARK, Row, Table, TaskKey
from wmo_dashboard.task_tables import TaskTables
from wmo_dashboard.transcript import transcript

DIFF_CHARACTERS = 200_000


class TreeRow(NamedTuple):
    """A candidate, and how many generations it is from the baseline."""

    depth: int
    record: CandidateRecord


class RunView:
    """One run, as the templates read it."""

    transcript = staticmethod(transcript)
    costs = staticmethod(Costs.of)
    key = TaskKey

    def __init__(self, context: Context, run: str) -> None:
        self._context = context
        self._ledger = context.service(Ledger)
        self.run = self._ledger.run(run)
        self._plan = self._ledger.plan(self.run.run)
        self._records = {record.id: record for record in self.run.candidates}
        self._outcomes = RunOutcomes(self._ledger, self.run, self._plan)
        self.about = About.of(self.run, self._plan)
        self.results: TaskTables | BenchmarkTables
        if self.about.tasks:
            self.results = TaskTables(self.run, self._plan, self._outcomes)
        else:
            self.results = BenchmarkTables(self.run, self.about, self._outcomes)

    def record(self, name: str) -> CandidateRecord:
        if name not in self._records:
            raise UsageError(f'the run {self.run.run} has no candidate "{name}".')
        return self._records[name]

    def name(self, candidate: str) -> str:
        """The user's name for it, or else its id."""
        return self.about.names.get(candidate, candidate)

    def hypothesis(self, record: CandidateRecord) -> str:
        """A comparison claims nothing beforehand, whatever sentence its record holds."""
        return "" if self.about.is_comparison else record.hypothesis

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
        if self.about.challenger in self._records:
            return self._records[self.about.challenger]
        return self.ranked[0] if self.ranked else None

    @cached_property
    def tables(self) -> list[Table]:
        """The featured candidate's results. Those that the verdict rests on come first."""
        tables = self.results.of(self.featured.id) if self.featured else []
        if isinstance(results := self.results, TaskTables):
            tables.sort(key=lambda table: table.stage != results.proof_stage)
        return tables

    @cached_property
    def scale(self) -> Scale:
        if self.about.tasks:
            return Scale(is_of_tasks=True)
        runs = self.results.outcomes_at(self.run.baseline.id, WHOLE_BENCHMARK)
        return Scale(is_of_tasks=False, unit=next((run.unit for run in runs if run.unit), ""))

    @property
    def cards(self) -> list[headline.Card]:
        costs = Costs.of(self.tables[0]) if self.about.seeks_cost and self.tables else None
        return headline.cards(self.run, self.about, self.scale, costs)

    @property
    def basis(self) -> str:
        return headline.basis(self.run, self.about)

    @property
    def next_steps(self) -> list[next_steps.NextStep]:
        return next_steps.in_root(next_steps.after_run(self.run, self.about), self._context.root)

    @property
    def facts(self) -> list[Fact]:
        return self.about.facts(has_model_judge="judge" in self.bills["role"])

    def examples(self, each: int) -> list[Row]:
        """So many lost tasks that have episodes to show, and so many won. Or else any one."""
        rows = [
            row for table in self.tables for row in table.rows if row.before and row.has_an_episode
        ]
        lost = [row for row in rows if row.change == "lost"]
        won = [row for row in rows if row.change == "won"]
        return lost[:each] + won[:each] or rows[:1]

    def sides_of(self, row: Row) -> list[tuple[str, Outcome]]:
        """Of an example, the try of each side that shows why it was won or lost."""
        assert row.before and self.featured
        if row.change == "won":
            return [(self.run.baseline.id, row.before.worst), (self.featured.id, row.after.best)]
        return [(self.run.baseline.id, row.before.best), (self.featured.id, row.after.worst)]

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

    def grid(self, asked_page: str = "") -> Grid:
        """The best come first. A drifting benchmark's baseline has no one score to show."""
        baseline = [] if self.about.is_noisy_benchmark else self.run.candidates[:1]
        others = [r for r in self.run.candidates[1:] if r.status in ("pending", "dropped")]
        # Episodes are slow to read, and only tell whether the world answered every call.
        episodes = self.run.unknown_episodes > 0 or self.run.status != "finished"

        def tables_of(candidate: str) -> list[Table]:
            return self.results.of(candidate, episodes=episodes)

        return Grid.of(baseline, self.ranked + others, tables_of, asked_page)

    def task(self, name: str) -> Task | None:
        return Task(**self._tasks[name]) if name in self._tasks else None

    def text(self, task: str) -> str:
        """What the task asks, or "" for one that only a benchmark knows."""
        return str(self._tasks[task]["instruction"]) if task in self._tasks else ""

    @cached_property
    def _tasks(self) -> dict[str, Json]:
        return {task["task_id"]: task for task in self._plan.get("subject", {}).get("tasks", [])}

    @cached_property
    def errors(self) -> list[problems.Problem]:
        return problems.errors(self._outcomes.every(episodes=False))

    @cached_property
    def unanswered_calls(self) -> list[problems.Problem]:
        if not self.run.unknown_episodes:
            return []
        return problems.unanswered_calls(self._outcomes.every(episodes=True))

    def key_of(self, saved: Saved) -> TaskKey:
        """Where an outcome is shown. Its stage is "" if that is nowhere."""
        if isinstance(self.results, TaskTables):
            return TaskKey(self.results.stage_named(saved.stage), saved.outcome.task_id)
        return WHOLE_BENCHMARK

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
