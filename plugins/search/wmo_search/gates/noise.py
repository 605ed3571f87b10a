"""Choose how often a proof plays each task, from how often a screening task changes by luck."""

import math
from statistics import fmean

from wmo_core import Task
from wmo_search.gates.pairs import score
from wmo_search.gates.task_results import TaskResults
from wmo_search.records import passed_screening
from wmo_search.run import Run
from wmo_search.splits import spread

MOST_REPEATS = 3
SAMPLE = 8  # validation tasks that each of two sides plays once more
# The variance that luck may add to the measured gain. That is a standard error of 0.05, beside
# which a gain of 0.2 stands out.
VARIANCE_ALLOWED = 0.0025
LARGEST_NOISE = 0.5  # that of tasks which are a coin toss


def repeats_for(noise: float, test_tasks: int) -> int:
    """`noise` is the mean squared change between two tries: on pass/fail, the share that flip."""
    if not test_tasks:
        return 1
    return max(1, min(MOST_REPEATS, math.ceil(noise / (VARIANCE_ALLOWED * test_tasks))))


def most_repeats(run: Run) -> int:
    """The most times that the proof will play a task."""
    if not run.plan.chooses_repeats:
        return run.options.k
    return repeats_for(LARGEST_NOISE, len(spread(run.plan.split.test)))


def sample(run: Run) -> list[Task]:
    """The tasks that are played again, or none where no noise would change the repeats."""
    if not run.plan.chooses_repeats or most_repeats(run) == 1:
        return []
    return run.tasks(spread(run.plan.split.validation))[: min(SAMPLE, run.options.screen_tasks)]


class Noise:
    """Measured on the baseline, and on the first candidate that passed screening."""

    def __init__(self, run: Run, results: TaskResults) -> None:
        self._run, self._results = run, results
        self._sample = sample(run)

    def measure(self) -> None:
        self._results.measurements.collect(
            self._results.jobs(self._sides(), "noise", self._sample, times=1)
        )

    def repeats(self) -> int:
        if not self._run.plan.chooses_repeats:
            return self._run.options.k
        changes = self._squared_changes()
        if not any(changes):
            return 1
        # So few tries may well show too little, so the largest change is counted twice.
        noise = fmean([*changes, max(changes)])
        return repeats_for(noise, len(spread(self._run.plan.split.test)))

    def _sides(self) -> list[str]:
        passed = [record.id for record in self._run.records if passed_screening(record)]
        return [self._run.baseline, passed[0]] if passed else []

    def _squared_changes(self) -> list[float]:
        outcomes, changes = self._results.measurements.of, []
        for side in self._sides():
            for task in self._sample:
                first = score(outcomes(side, "validation", task)[:1])
                second = score(outcomes(side, "noise", task))
                if first is not None and second is not None:
                    changes.append((first - second) ** 2)
        return changes
