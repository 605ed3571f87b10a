"""What the pages show of one candidate beside another: a row for each task, in a table by stage."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple, get_args

from wmo_core import Outcome

# In the order in which they are shown, the proof's first. The last two are for a command
# benchmark: the score of its whole runs, and the tasks that those report.
STAGES = ("test", "validation", "train", "benchmark", "tasks")

# In the order in which they are shown. "" is for a task that only one side played.
Change = Literal[
    "failed",
    "lost",
    "behind",
    "won",
    "in doubt",
    "not counted",
    "could be noise",
    "no worse",
    "tied",
    "",
]
CHANGES: tuple[Change, ...] = get_args(Change)


class TaskKey(NamedTuple):
    """A task, and the stage of the run in which it was played."""

    stage: str
    task: str


WHOLE_BENCHMARK = TaskKey("benchmark", "score")


@dataclass(frozen=True)
class Result:
    """One side's outcomes on one task, and the score that stands for them."""

    outcomes: Sequence[Outcome]
    score: float | None

    @property
    def unknown(self) -> bool:
        return any(outcome.unknown for outcome in self.outcomes)

    @property
    def has_only_errors(self) -> bool:
        return all(outcome.error is not None for outcome in self.outcomes)

    @property
    def worst(self) -> Outcome:
        """The try that has most to explain."""
        return min(self.outcomes, key=lambda outcome: (outcome.error is None, outcome.score or 0))

    @property
    def best(self) -> Outcome:
        return max(self.outcomes, key=lambda outcome: (outcome.error is None, outcome.score or 0))

    @property
    def note(self) -> str:
        return self.worst.error or self.worst.reason

    @property
    def unit(self) -> str:
        return next((outcome.unit for outcome in self.outcomes if outcome.unit), "")

    @property
    def criteria(self) -> dict[str, float]:
        names = dict.fromkeys(name for outcome in self.outcomes for name in outcome.criteria)
        return {name: fmean(self.scores_on(name)) for name in names}

    def scores_on(self, criterion: str) -> list[float]:
        """A candidate's own error is a 0, so that it cannot raise a mean by crashing."""
        return [
            outcome.criteria.get(criterion, 0.0)
            for outcome in self.outcomes
            if criterion in outcome.criteria or outcome.owner == "candidate"
        ]


@dataclass(frozen=True)
class Row:
    """One task, as an opponent did it `before` and a candidate `after`.

    The turns of one audited conversation are `counted_as` one task. Of a command benchmark,
    `shift` is how far the score moved, as a share of the opponent's, and `pairs` says how many
    pairs of runs went each way.
    """

    key: TaskKey
    before: Result | None
    after: Result
    change: Change
    counted_as: str = ""
    shift: float | None = None
    pairs: str = ""

    @property
    def has_an_episode(self) -> bool:
        outcomes = [*self.after.outcomes, *(self.before.outcomes if self.before else [])]
        return any(outcome.episode for outcome in outcomes)


class CriterionChange(NamedTuple):
    """A criterion's mean score on both sides, over the tasks on which both were given one."""

    name: str
    tasks: int
    before: float
    after: float


@dataclass(frozen=True)
class Table:
    """A candidate's rows of one stage. `meaning` says what can be read from them."""

    stage: str
    opponent: str
    meaning: str
    rows: list[Row]

    def having(self, *changes: Change) -> list[Row]:
        return [row for row in self.rows if row.change in changes]

    @property
    def tally(self) -> str:
        """Such as "Test: 5 won, 1 lost and 2 tied", with each conversation counted once."""
        counts = dict.fromkeys(CHANGES, 0)
        seen = set()
        for row in self.rows:
            if (name := row.counted_as or row.key.task) not in seen:
                seen.add(name)
                counts[row.change] += 1
        title = self.stage.capitalize()
        if self.stage == "benchmark" or counts[""] == len(seen):
            return title
        others = [change for change in CHANGES if change not in ("won", "lost", "tied", "")]
        parts = [f"{counts['won']:,} won", f"{counts['lost']:,} lost"]
        parts += [f"{counts[change]:,} {change}" for change in others if counts[change]]
        return f"{title}: {', '.join(parts)} and {counts['tied']:,} tied"

    @property
    def criteria(self) -> list[CriterionChange]:
        both = defaultdict(list)
        for row in self.rows:
            if row.before is None:
                continue
            for name in row.before.criteria | row.after.criteria:
                theirs, own = row.before.scores_on(name), row.after.scores_on(name)
                if theirs and own:
                    both[name].append((fmean(theirs), fmean(own)))
        changes = []
        for name, pairs in sorted(both.items()):
            befores, afters = zip(*pairs, strict=True)
            changes.append(CriterionChange(name, len(pairs), fmean(befores), fmean(afters)))
        return changes


def by_task(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    found = defaultdict(list)
    for outcome in outcomes:
        found[outcome.task_id].append(outcome)
    return dict(found)


def place_of_stage(stage: str) -> tuple[int, int]:
    """By its kind, and among proofs the latest first."""
    kind, _, number = stage.partition(" ")
    return STAGES.index(kind), -int(number or 1)


def place_of_task(task: str) -> tuple[int, str]:
    """Task 2 comes before task 10."""
    return len(task), task


def losses_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (CHANGES.index(row.change), place_of_task(row.key.task)))
