"""Let a proposer measure a change before it submits it, on data that it may see anyway.

A try-out is paid for like any rollout, and is evidence of nothing. Its outcomes never pass through
`Measurements`, and the ledger has them under a name that no candidate has, so neither screening nor
the proof can read one, even after a resume.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from wmo_core import BudgetError, Candidate, CandidateError, Outcome, Proposal, Task
from wmo_search import try_out_reports as reports
from wmo_search.admission import Admission, LeakError
from wmo_search.budget import Budget
from wmo_search.gates.repeat_screening import LEAD_TO_PASS_EARLY
from wmo_search.gates.repeats import Repeats
from wmo_search.measurements import TRY_OUT, Measurements
from wmo_search.playing import Job, Played
from wmo_search.run import Run
from wmo_search.splits import spread

TRIES_A_PROPOSAL = 3
MOST_TASKS, PASSED_TASKS = 6, 2
# A benchmark may seed itself from a run's number, so these are none that a race or a proof uses.
RUN_NUMBERS = (7, 8)


@dataclass
class _Allowance:
    """How many more try-outs one turn of a proposer may have."""

    left: int


class TryOuts:
    """They run one at a time, whichever thread asks, so that no timing disturbs another."""

    def __init__(
        self, run: Run, budget: Budget, admission: Admission, measurements: Measurements
    ) -> None:
        self._run, self._budget, self._admission = run, budget, admission
        self._measurements = measurements
        self._repeats = Repeats(run, measurements)
        self._lock = threading.Lock()

    @contextmanager
    def offered(self, parent: Candidate, wanted: int) -> Iterator[Callable[[Proposal], str]]:
        """An `Evidence.try_out` for one turn. After the block it measures nothing."""
        allowance = _Allowance(TRIES_A_PROPOSAL * wanted)
        try:
            yield lambda proposal: self._try_out(parent, proposal, allowance)
        finally:
            allowance.left = 0

    def _try_out(self, parent: Candidate, proposal: Proposal, allowance: _Allowance) -> str:
        with self._lock:
            if allowance.left <= 0:
                return "Not tried: no try-outs are left. Submit your best change."
            try:
                self._admission.check(parent, proposal)
                self._budget.allow(self._rollouts(parent) + self._rollouts_of_races())
                candidate = self._commit(parent, proposal)
                allowance.left -= 1
                report = self._measure(parent, candidate)
            except CandidateError as error:
                if isinstance(error, LeakError):  # or guesses at held-out tasks would be free
                    allowance.left -= 1
                report = f"Not tried, since it would be rejected: {error}"
            except BudgetError:
                allowance.left = 0
                report = "Not tried: the rest of the run's budget is kept for testing proposals."
            return f"{report}\n\nTry-outs left: {max(0, allowance.left)}."

    def _rollouts(self, parent: Candidate) -> int:
        if self._run.subject.tasks:
            return len(self._chosen(parent))
        return 1 if self._run.options.deterministic else 2 * len(RUN_NUMBERS)

    def _rollouts_of_races(self) -> int:
        """What this round's proposals need to be screened. A try-out must not take their place."""
        run = self._run
        if not run.subject.tasks:
            return run.options.batch * (1 if run.options.deterministic else 2 * LEAD_TO_PASS_EARLY)
        validation = min(len(spread(run.plan.split.validation)), run.options.screen_tasks)
        baseline_has_raced = bool(self._measurements.everything(run.baseline, "validation"))
        sides = run.options.batch if baseline_has_raced else run.options.batch + 1
        return sides * validation * run.options.k

    def _commit(self, parent: Candidate, proposal: Proposal) -> Candidate:
        """Its message gives it another id than the same change gets as a candidate."""
        return self._run.commit(parent, proposal.changes, "A try-out")

    def _measure(self, parent: Candidate, candidate: Candidate) -> str:
        self._run.context.say(f"  trying out a change to {parent.id}", passing=True)
        try:
            if self._run.subject.tasks:
                return self._on_tasks(parent, candidate)
            return self._on_the_benchmark(parent, candidate)
        finally:
            self._run.save()

    def _chosen(self, parent: Candidate) -> list[tuple[Task, Outcome]]:
        """Training tasks with the parent's outcomes: mostly failures, and a few that may break."""
        run = self._run
        failed, passed = [], []
        for task in run.tasks(spread(run.plan.split.train)):
            for outcome in self._measurements.of(parent.id, "train", task)[:1]:
                if outcome.score == 1:
                    passed.append((task, outcome))
                elif outcome.owner != "infrastructure":
                    failed.append((task, outcome))
        failed.sort(key=lambda pair: pair[1].unknown)  # those may be the world's fault
        failed = failed[: MOST_TASKS - len(passed[:PASSED_TASKS])]
        return [*failed, *passed][:MOST_TASKS]

    def _on_tasks(self, parent: Candidate, candidate: Candidate) -> str:
        chosen = self._chosen(parent)
        jobs = [Job(candidate.id, TRY_OUT, task) for task, _ in chosen]
        played = self._paid_for(self._measurements.benchmarks.in_batches(jobs))
        own = {outcome.task_id: outcome for outcome in played}
        trials = [reports.TaskTrial(task, before, own[task.task_id]) for task, before in chosen]
        return reports.of_tasks(trials, seeks_cost=self._run.options.objective == "cost")

    def _on_the_benchmark(self, parent: Candidate, candidate: Candidate) -> str:
        """The change goes first, so that one which fails a gate costs a single run."""
        run = self._run
        own_job = replace(self._repeats.first_run(candidate.id), stage=TRY_OUT)
        if run.options.deterministic:
            theirs = self._repeats.scored_runs(parent.id)[:1]
            return reports.of_runs(theirs, self._play([own_job]), run.subject.metric)
        tasks = [Task(task_id=f"run-{number}", instruction="") for number in RUN_NUMBERS]
        own, theirs = self._play([replace(own_job, task=tasks[0])]), []
        if own[0].error is None:
            theirs = self._play([Job(parent.id, TRY_OUT, task) for task in tasks])
            own += self._play([replace(own_job, task=task) for task in tasks[1:]])
        return reports.of_runs(theirs, own, run.subject.metric)

    def _play(self, jobs: Sequence[Job]) -> list[Outcome]:
        return self._paid_for(self._measurements.benchmarks.in_order(jobs))

    def _paid_for(self, played: Played) -> list[Outcome]:
        """The outcomes, each saved and counted as it comes."""
        outcomes = []
        for job, given in played:
            outcome = job.check(given)
            self._run.ledger.save_outcomes(self._run.id, TRY_OUT, TRY_OUT, [outcome])
            if not outcome.retry:
                self._budget.count(outcome)
            outcomes.append(outcome)
        return outcomes
