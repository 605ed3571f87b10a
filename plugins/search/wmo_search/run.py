"""A run's state. Every change goes to the ledger before anything acts on it."""

import time
from collections.abc import Mapping, Sequence
from random import Random

from wmo_core import Candidate, CandidateRecord, Candidates, Context, Ledger, RunSummary, Task
from wmo_search.plan import Plan, aimed_tasks
from wmo_search.records import headline

EPISODES_AT_ONCE = 8


class Run:
    def __init__(self, context: Context, summary: RunSummary, plan: Plan) -> None:
        self.context, self.summary, self.plan = context, summary, plan
        self.id, self.baseline = summary.run, summary.baseline.id
        self.subject, self.options = plan.subject, plan.options
        self.ledger, self.store = context.service(Ledger), context.service(Candidates)
        self.concurrency = self.options.concurrency or (
            EPISODES_AT_ONCE if self.subject.tasks else 1
        )
        self._tasks = {task.task_id: task for task in self.subject.tasks}
        self.aimed = aimed_tasks(self.subject)
        self._candidates: dict[str, Candidate] = {}
        self._began = time.monotonic() - summary.seconds

    @property
    def records(self) -> list[CandidateRecord]:
        return self.summary.candidates

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def is_searching(self) -> bool:
        return not self.plan.proving and self.plan.challenger is None

    @property
    def finalist(self) -> CandidateRecord | None:
        """The candidate that awaits its proof."""
        return self.record(self.plan.finalists[-1]) if self.plan.proving else None

    @property
    def has_budget(self) -> bool:
        return any((self.options.max_usd, self.options.max_rollouts, self.options.max_seconds))

    @property
    def candidates_left(self) -> int:
        """How many more proposals the run may take. The first record is the baseline's."""
        return self.options.max_candidates - (len(self.records) - 1)

    @property
    def champion(self) -> Candidate:
        return self.candidate(self.summary.champion.id)

    @property
    def has_champion_to_keep(self) -> bool:
        return self.summary.improved and bool(self.subject.save_as) and not self.summary.saved_as

    @property
    def unscreened(self) -> list[CandidateRecord]:
        """Those whose race has not ended, unless the user has given up on them."""
        return [record for record in self.having("pending") if not record.pruned]

    def has_had_a_proof(self, record: CandidateRecord) -> bool:
        return record.id in self.plan.finalists[self.plan.outdated_finalists :]

    def proposers_with_ideas(self, parent: str) -> list[str]:
        spent = self.plan.out_of_ideas
        return [spec for spec in self.options.proposer if (parent, spec) not in spent]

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

    def task_names(self, ids: Sequence[str]) -> list[str]:
        """The id of a task that wmo cut is a hash, so it goes by the start of its request.

        A later turn, such as "Yes", names its trace too. A conversation goes by its trace alone.
        """
        names = []
        for task in self.tasks(ids):
            is_cut = "trace" in task.metadata and task.task_id.startswith(("turn-", "episode-"))
            request = f"“{headline(task.instruction, 38)}”"
            if not is_cut:
                names.append(task.task_id)
            elif task.conversation:
                names.append(f"trace {task.metadata['trace']}")
            elif task.history:
                names.append(f"{task.metadata['trace']}: {request}")
            else:
                names.append(request)
        return names

    def rng(self, *purpose: object) -> Random:
        """The same numbers for the same purpose, however often the run was resumed."""
        return Random(repr((self.options.rng_seed, *purpose)))

    def commit(
        self, parent: Candidate, changes: Mapping[str, str | None], message: str
    ) -> Candidate:
        candidate = self.store.commit(parent, changes, message)
        self._candidates[candidate.id] = candidate
        return candidate

    def add(self, record: CandidateRecord) -> None:
        self.ledger.save_candidates(self.id, [record])
        self.records.append(record)

    def nominate(self, finalist: CandidateRecord | None) -> None:
        """Make a candidate the finalist, unless it has been to a proof before."""
        if finalist and not self.has_had_a_proof(finalist):
            self.plan.finalists.append(finalist.id)
            self.plan.proving, self.plan.repeats = True, None
            self.save(plan=True)

    def settle(self, record: CandidateRecord) -> None:
        """Save a change to a candidate's fate, and show it."""
        self.ledger.save_candidates(self.id, [record])
        if self.plan.challenger is None:  # of a comparison, the verdict says it all
            self.context.say(f"  {record.id} {record.status}: {headline(record.reason)}")

    def reread(self) -> None:
        """Take in what `wmo runs prune` and `restore` did from another process, and the bill."""
        saved = self.ledger.run(self.id)
        self.summary.bill = saved.bill
        for own, record in zip(self.records, saved.candidates, strict=False):  # Ctrl-C in `add`
            own.pruned = record.pruned

    def save(self, *, plan: bool = False) -> None:
        self.summary.seconds = round(self.seconds, 3)
        self.ledger.save_run(self.summary, self.plan.stored() if plan else None)

    def emit(self, event: str, **details: object) -> None:
        self.context.emit(f"wmo_{event}", run=self.summary, **details)
