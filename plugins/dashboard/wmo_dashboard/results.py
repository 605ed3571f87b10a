"""A candidate's outcomes, arranged by task."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal, NamedTuple

from wmo_core import Outcome

# In the order in which they are shown, the proof's first. The last two are for a command
# benchmark: the score of its whole runs, and the tasks that those report.
STAGES = ("test", "validation", "train", "benchmark", "tasks")
_LATER_PROOF = "test:"  # and then its challenger and its opponent
# A few validation tasks are played again only to see how much luck changes.
_NOISE = "noise"

Change = Literal["won", "lost", "tied", ""]


class TaskKey(NamedTuple):
    """A task, and the stage of the run in which it was played."""

    stage: str
    task: str


class StageRank(NamedTuple):
    """Where a stage is shown: by its kind, and among proofs the latest first."""

    kind: int
    age: int


WHOLE_BENCHMARK = TaskKey("benchmark", "score")


@dataclass
class Result:
    """All of one candidate's outcomes on one task."""

    outcomes: list[Outcome] = field(default_factory=list)
    lower_is_better: bool = False

    @property
    def score(self) -> float | None:
        scores = [outcome.score for outcome in self.outcomes if outcome.score is not None]
        return fmean(scores) if scores else None

    @property
    def unknown(self) -> bool:
        return any(outcome.unknown for outcome in self.outcomes)

    @property
    def note(self) -> str:
        return self.outcomes[-1].error or self.outcomes[-1].reason

    def against(self, other: "Result | None") -> Change:
        """How this did beside another result, or "" where one was not played or not judged."""
        if other is None:
            return ""
        own, theirs = self._signed_score(), other._signed_score()
        if own is None or theirs is None:
            return ""
        if self.score is None and other.score:  # a crash is worse than even a negative score
            return "lost"
        if own < theirs:
            return "lost"
        if own > theirs and not self.unknown:
            return "won"
        return "tied"

    def _signed_score(self) -> float | None:
        """The score, signed so that more is better. A candidate that crashed gets the worst."""
        if self.score is not None:
            return -self.score if self.lower_is_better else self.score
        if not any(outcome.owner == "candidate" for outcome in self.outcomes):
            return None
        return -math.inf if self.lower_is_better else 0


def is_later_proof(stage: str) -> bool:
    return stage.startswith(_LATER_PROOF)


def names_of_later_proofs(stages: Iterable[str]) -> dict[str, str]:
    """Each played its two sides afresh, so it is shown apart: as "test 2", "test 3" and so on."""
    later = dict.fromkeys(stage for stage in stages if is_later_proof(stage))
    return {stage: f"test {number}" for number, stage in enumerate(later, 2)}


def rank_of(stage: str) -> StageRank:
    kind, _, number = stage.partition(" ")
    return StageRank(STAGES.index(kind), -int(number or 1))


def by_task(
    outcomes: Sequence[tuple[str, str, Outcome]], metric: str, later_proofs: Mapping[str, str]
) -> dict[TaskKey, Result]:
    """The results in a candidate's outcomes, as the ledger lists them."""
    results: dict[TaskKey, Result] = {}

    def add(key: TaskKey, outcome: Outcome) -> None:
        if key not in results:
            results[key] = Result(lower_is_better=(outcome.metric or metric) == "min")
        results[key].outcomes.append(outcome)

    for _, stage, outcome in outcomes:
        if outcome.retry or stage == _NOISE:
            continue
        if is_later_proof(stage):
            add(TaskKey(later_proofs.get(stage, "test"), outcome.task_id), outcome)
        elif stage in STAGES:
            add(TaskKey(stage, outcome.task_id), outcome)
        else:  # runs of a whole benchmark are pooled, whatever they were measured for
            add(WHOLE_BENCHMARK, outcome)
            for part in outcome.parts:
                add(TaskKey("tasks", part.task_id), part)
    return results


def in_order(keys: Iterable[TaskKey]) -> list[TaskKey]:
    """The proof's tasks first, and task 2 before task 10."""
    return sorted(keys, key=lambda key: (rank_of(key.stage), len(key.task), key.task))
