"""Play candidates on tasks, and pair their outcomes. Screening and the proof both read these."""

from collections.abc import Sequence
from statistics import fmean

from wmo_core import Outcome, Standing, Task, WmoError
from wmo_search import statistics
from wmo_search.gates.doing_less import discounted
from wmo_search.gates.pairs import Pair, score
from wmo_search.measurements import Measurements
from wmo_search.playing import Job
from wmo_search.run import Run

SMALLEST_BATCH = 8


class TaskResults:
    """A `stage` is the name of a split: train, validation or test."""

    def __init__(self, run: Run, measurements: Measurements) -> None:
        self._run, self.measurements = run, measurements

    def jobs(
        self, candidates: Sequence[str], stage: str, tasks: Sequence[Task], times: int
    ) -> list[Job]:
        return [Job(name, stage, task, times, _in_range) for name in candidates for task in tasks]

    def pairs(
        self, challenger: str, opponent: str, stage: str, tasks: Sequence[Task], tries: int
    ) -> list[Pair]:
        """A pair of the first `tries` at each task. A win by doing less has less weight."""
        outcomes = self.measurements.of
        pairs = [
            Pair(outcomes(opponent, stage, task)[:tries], outcomes(challenger, stage, task)[:tries])
            for task in tasks
        ]
        return discounted(tasks, pairs, own_checks=self._run.subject.own_checks)

    def scores(self, candidate: str, stage: str, tasks: Sequence[Task]) -> dict[str, float]:
        """By task id, for those of the tasks on which it has a score."""
        scores = {t.task_id: score(self.measurements.of(candidate, stage, t)) for t in tasks}
        return {task_id: value for task_id, value in scores.items() if value is not None}

    def baseline_works(self) -> bool:
        outcomes = self.measurements.everything(self._run.baseline)
        return any(outcome.score is not None for outcome in outcomes)

    def require_a_working_baseline(self, latest: Sequence[Outcome]) -> None:
        if not self.baseline_works():
            raise WmoError(f"no episode of the baseline got a score: {latest[0].error}")


def standing_of(candidate: str, groups: Sequence[Sequence[float | None]]) -> Standing:
    """The mean of the groups' mean scores. None is a task that has no score."""
    means = []
    for group in groups:
        if scores := [value for value in group if value is not None]:
            means.append(fmean(scores))
    if not means:
        return Standing(id=candidate)
    mean = fmean(means)
    return Standing(id=candidate, score=mean, interval=statistics.score_interval(mean, len(means)))


def _in_range(outcome: Outcome) -> Outcome:
    if outcome.score is not None and not 0 <= outcome.score <= 1:
        raise WmoError(
            f"a task's score must be from 0 to 1, and the benchmark gave {outcome.score}."
        )
    return outcome
