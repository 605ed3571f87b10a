"""Get outcomes from a benchmark: each paid for once, saved at once, and retried if need be."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Literal

from wmo_core import (
    Benchmark,
    CandidateError,
    InfrastructureError,
    Outcome,
    Task,
    WmoError,
)
from wmo_search.budget import Budget
from wmo_search.flags import RUNNING
from wmo_search.outlines import outline
from wmo_search.run import Run

FRUITLESS_PASSES, FRUITLESS_ERRORS = 2, 6
SUSPICIOUS_ERRORS = 3


@dataclass(frozen=True)
class Job:
    """`times` outcomes of a candidate on a task. `vet` may turn one into an error."""

    candidate: str
    stage: str
    task: Task
    times: int = 1
    vet: Callable[[Outcome], Outcome] = lambda outcome: outcome


class Measure:
    def __init__(self, run: Run, budget: Budget) -> None:
        self._run, self._budget = run, budget
        self._known: dict[str, dict[tuple[str, str], list[Outcome]]] = defaultdict(dict)
        self._benchmark = self._rival = self._build()
        if run.plan.challenger_options:
            self._rival = self._build(**run.plan.challenger_options)
        run.summary.rollouts = run.summary.errors = run.summary.unknown_episodes = 0
        saved = run.ledger.outcomes(run.id)
        works = any(name == run.baseline and not outcome.error for name, _, outcome in saved)
        for number, (candidate, stage, outcome) in enumerate(saved):
            blameless = outcome.owner == "infrastructure" or (outcome.error and not works)
            if blameless and run.summary.status == "failed":
                run.plan.void.add(number)
            if number not in run.plan.void:
                self._keep(candidate, stage, outcome)

    def __call__(self, jobs: Sequence[Job]) -> None:
        """Play whatever the ledger lacks for these jobs."""
        passes = errors = 0
        while missing := self._missing(jobs):
            if passes:
                time.sleep(0.05 * 2**passes)
            self._budget.allow(len(missing))
            played = [self._save(job, outcome) for job, outcome in self._play(missing)]
            failed = [outcome for outcome in played if outcome.retry]
            unjudged = sum(o.owner == "infrastructure" and not o.retry for o in played)
            if unjudged >= min(SUSPICIOUS_ERRORS, len(played)):
                self._rule_out_an_outage()
            passes, errors = (
                (passes + 1, errors + len(failed)) if len(failed) == len(missing) else (0, 0)
            )
            self._run.save()
            if passes >= FRUITLESS_PASSES and errors >= FRUITLESS_ERRORS:
                raise InfrastructureError(str(failed[-1].error))

    def of(self, candidate: str, stage: str, task: Task) -> list[Outcome]:
        return self._known[candidate].get((stage, task.task_id), [])

    def everything(self, candidate: str, stage: str = "") -> list[Outcome]:
        """A candidate's outcomes in the stages whose names begin so."""
        known = self._known[candidate].items()
        return [o for (own, _), outcomes in known if own.startswith(stage) for o in outcomes]

    def close(self) -> None:
        for benchmark in {id(b): b for b in (self._benchmark, self._rival)}.values():
            getattr(benchmark, "close", lambda: None)()

    def _rule_out_an_outage(self) -> None:
        """Errors that no retry mends may lie with the task or the candidate, or with an endpoint
        that has broken. Only then does the baseline fail where it has had a score."""
        run = self._run
        scored = [o.task_id for o in self.everything(run.baseline) if o.score is not None]
        for task in run.tasks((scored * SUSPICIOUS_ERRORS)[:SUSPICIOUS_ERRORS]):
            [(_, control)] = self._call([Job(run.baseline, "control", task)])
            if control.owner != "infrastructure":
                return
        if scored:
            raise InfrastructureError(str(control.error))

    def _build(self, **own: object) -> Benchmark:
        run = self._run
        shared = run.options.model_dump(include=set(RUNNING))
        flags = {name: value for name, value in shared.items() if value}
        flags = {**run.subject.options, **flags, **own}
        return run.context.create(Benchmark, run.subject.benchmark, **flags)

    def _missing(self, jobs: Sequence[Job]) -> list[Job]:
        unique = {(job.candidate, job.stage, job.task.task_id): job for job in jobs}.values()
        return [j for j in unique if len(self.of(j.candidate, j.stage, j.task)) < j.times]

    def _play(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
        """A benchmark with tasks runs them at once by itself. Whole runs are spread out here."""
        if self._run.subject.tasks:
            for key in dict.fromkeys((job.candidate, job.stage) for job in jobs):
                yield from self._call([job for job in jobs if (job.candidate, job.stage) == key])
        elif self._run.concurrency == 1:
            for job in jobs:
                yield from self._call([job])
        else:
            pool = ThreadPoolExecutor(self._run.concurrency)
            try:
                futures = [pool.submit(list, self._call([job])) for job in jobs]
                for future in as_completed(futures):
                    yield from [] if future.exception() else future.result()
                for future in futures:
                    future.result()  # raised last, so that the others' work is saved
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    def _call(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
        """Exactly one outcome for each job of one candidate, whatever the benchmark does."""
        name, waiting = jobs[0].candidate, {job.task.task_id: job for job in jobs}
        benchmark = self._rival if name == self._run.plan.challenger else self._benchmark
        owner: Literal["candidate", "infrastructure"] = "infrastructure"
        cause, retry = "the benchmark gave no outcome for this task", False
        try:
            for outcome in benchmark.run(self._run.candidate(name), [job.task for job in jobs]):
                if not isinstance(outcome, Outcome):
                    raise WmoError(f"a benchmark must yield Outcome, and yielded {outcome!r:.60}.")
                if job := waiting.pop(outcome.task_id, None):
                    yield job, outcome
        except CandidateError as error:
            owner, cause = "candidate", str(error)
        except InfrastructureError as error:
            cause, retry = str(error), True
        for task_id, job in waiting.items():
            yield job, Outcome(task_id=task_id, error=cause, owner=owner, retry=retry)

    def _save(self, job: Job, outcome: Outcome) -> Outcome:
        run, outcome = self._run, job.vet(outcome)
        if outcome.retry and outcome.owner != "infrastructure":
            outcome = outcome.model_copy(update={"retry": False})
        run.ledger.save_outcomes(run.id, job.candidate, job.stage, [outcome])
        self._keep(job.candidate, job.stage, outcome)
        run.emit("outcome_recorded", candidate=job.candidate, outcome=outcome)
        where = f"{job.candidate} on {job.stage.partition(':')[0]}"
        run.context.say(
            f"  {where}: {run.summary.rollouts:,} rollouts, {run.seconds:.0f} s", passing=True
        )
        return outcome

    def _keep(self, candidate: str, stage: str, outcome: Outcome) -> None:
        self._run.summary.errors += outcome.error is not None
        if outcome.retry:
            return
        self._budget.count(outcome)
        self._run.summary.unknown_episodes += outcome.unknown
        if outcome.episode and stage != "train":
            outcome = outcome.model_copy(update={"episode": outline(outcome.episode)})
        self._known[candidate].setdefault((stage, outcome.task_id), []).append(outcome)
