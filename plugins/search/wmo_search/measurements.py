"""Get outcomes from a benchmark: each paid for once, saved at once, and retried if need be."""

import time
from collections import defaultdict
from collections.abc import Sequence

from wmo_core import (
    InfrastructureError,
    Outcome,
    Task,
)
from wmo_search.budget import Budget
from wmo_search.outlines import outline
from wmo_search.playing import Benchmarks, Job
from wmo_search.provenance import set_aside_if_outdated
from wmo_search.run import Run

# A run stops after this many passes in a row, and this many errors, without one outcome to keep.
FRUITLESS_PASSES, FRUITLESS_ERRORS = 2, 6
SUSPICIOUS_ERRORS = 3
TRY_OUT = "try-out"  # the ledger's candidate and stage for what a proposer tried; see try_outs.py


class Measurements:
    """Every outcome of a run, by candidate, stage and task."""

    def __init__(self, run: Run, budget: Budget) -> None:
        self._run, self._budget = run, budget
        self._known: dict[str, dict[tuple[str, str], list[Outcome]]] = defaultdict(dict)
        self.benchmarks = Benchmarks(run)
        self._read_back()

    def collect(self, jobs: Sequence[Job], *, in_order: bool = False) -> None:
        """Play whatever the ledger lacks for these jobs. Whole runs are always played in order."""
        in_batches = self._run.subject.tasks and not in_order
        play = self.benchmarks.in_batches if in_batches else self.benchmarks.in_order
        fruitless_passes = fruitless_errors = 0
        while missing := self._missing(jobs):
            if fruitless_passes:
                time.sleep(0.05 * 2**fruitless_passes)
            self._budget.allow(len(missing))
            played = [self._save(job, outcome) for job, outcome in play(missing)]
            self._rule_out_an_outage(played)
            self._run.save()
            if not all(outcome.retry for outcome in played):
                fruitless_passes = fruitless_errors = 0
                continue
            fruitless_passes += 1
            fruitless_errors += len(played)
            if fruitless_passes >= FRUITLESS_PASSES and fruitless_errors >= FRUITLESS_ERRORS:
                raise InfrastructureError(str(played[-1].error))

    def of(self, candidate: str, stage: str, task: Task) -> list[Outcome]:
        return self._known[candidate].get((stage, task.task_id), [])

    def everything(self, candidate: str, stage: str | None = None) -> list[Outcome]:
        """A candidate's outcomes in one stage, or in all."""
        found = []
        for (own_stage, _), outcomes in self._known[candidate].items():
            if stage in (None, own_stage):
                found += outcomes
        return found

    def close(self) -> None:
        self.benchmarks.close()

    def _read_back(self) -> None:
        """Take in a resumed run's outcomes. If it had failed, the user has mended the cause, so
        the errors that were no candidate's fault are played again."""
        run, summary = self._run, self._run.summary
        summary.rollouts = summary.errors = summary.unknown_episodes = 0
        saved = run.ledger.outcomes(run.id)
        set_aside_if_outdated(run, self.benchmarks.built, len(saved))
        current = saved[run.plan.outdated_outcomes :]
        for _, _, outcome in saved[: run.plan.outdated_outcomes]:
            if not outcome.retry:
                self._budget.count(outcome)  # it was paid for all the same
        baseline_works = any(name == run.baseline and not o.error for name, _, o in current)
        for number, (candidate, stage, outcome) in enumerate(current, run.plan.outdated_outcomes):
            if stage == TRY_OUT:
                if not outcome.retry:
                    self._budget.count(outcome)
                continue
            blameless = outcome.owner == "infrastructure" or (outcome.error and not baseline_works)
            if blameless and summary.status == "failed":
                run.plan.excused_errors.add(number)
            if number not in run.plan.excused_errors:
                self._keep(candidate, stage, outcome)

    def _missing(self, jobs: Sequence[Job]) -> list[Job]:
        unique = {(job.candidate, job.stage, job.task.task_id): job for job in jobs}.values()
        return [
            job for job in unique if len(self.of(job.candidate, job.stage, job.task)) < job.times
        ]

    def _rule_out_an_outage(self, played: Sequence[Outcome]) -> None:
        """Errors that no retry mends may lie with the task or the candidate, or with an endpoint
        that has broken. Only then does the baseline fail where it has had a score."""
        run = self._run
        unjudged = sum(o.owner == "infrastructure" and not o.retry for o in played)
        if unjudged < min(SUSPICIOUS_ERRORS, len(played) / 2):
            return
        scored = [o.task_id for o in self.everything(run.baseline) if o.score is not None]
        if not scored:
            return
        for attempt in range(SUSPICIOUS_ERRORS):
            [task] = run.tasks([scored[attempt % len(scored)]])
            [(_, control)] = self.benchmarks.in_batches([Job(run.baseline, "control", task)])
            if control.owner != "infrastructure":
                return
        raise InfrastructureError(str(control.error))

    def _save(self, job: Job, outcome: Outcome) -> Outcome:
        run, outcome = self._run, job.check(outcome)
        if outcome.retry and outcome.owner != "infrastructure":
            outcome = outcome.model_copy(update={"retry": False})
        run.ledger.save_outcomes(run.id, job.candidate, job.stage, [outcome])
        self._keep(job.candidate, job.stage, outcome)
        run.emit("outcome_recorded", candidate=job.candidate, outcome=outcome)
        where = f"{job.candidate} on {job.stage.partition(':')[0]}"
        progress = f"  {where}: {run.summary.rollouts:,} rollouts, {run.seconds:.0f} s"
        run.context.say(progress, passing=True)
        return outcome

    def _keep(self, candidate: str, stage: str, outcome: Outcome) -> None:
        """Only proposers read whole episodes, so outside training an outline saves memory."""
        summary = self._run.summary
        if outcome.error is not None:
            summary.errors += 1
        if outcome.retry:
            return
        self._budget.count(outcome)
        if outcome.unknown:
            summary.unknown_episodes += 1
        if outcome.episode and stage != "train":
            outcome = outcome.model_copy(update={"episode": outline(outcome.episode)})
        self._known[candidate].setdefault((stage, outcome.task_id), []).append(outcome)
