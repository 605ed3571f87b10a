"""Run a whole benchmark again and again, in pairs. Screening and the proof both read these."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, median

from wmo_core import Outcome, Task, UsageError, WmoError
from wmo_search.gates.extra_scores import cut_short, forged
from wmo_search.measurements import Measurements
from wmo_search.playing import Job
from wmo_search.run import Run

LARGEST_SCORE = 1e300  # sums and differences of scores must stay finite
MOST_PAIRS_AT_ONCE = 10
# Each purpose numbers its runs apart, in case a benchmark seeds itself from the number.
FIRST_RUN = {"screen": 2, "play-off": 11, "proof": 21}


@dataclass(frozen=True)
class Match:
    """Two candidates that run the benchmark side by side, for one of the purposes above.

    Its runs' numbers begin after the first so many that are `skipped`.
    """

    purpose: str
    challenger: str
    opponent: str
    skipped: int = 0

    @property
    def stage(self) -> str:
        """Its name in the ledger."""
        return f"{self.purpose}:{self.challenger}:{self.opponent}"

    def tasks(self, pairs: int) -> list[Task]:
        """Each asks for one whole run of the benchmark."""
        first = FIRST_RUN[self.purpose] + self.skipped
        return [Task(task_id=f"run-{first + n}", instruction="") for n in range(pairs)]


class Repeats:
    def __init__(self, run: Run, measurements: Measurements) -> None:
        self._run, self.measurements = run, measurements

    def require_a_working_baseline(self) -> None:
        baseline = self._run.baseline
        self.measurements.collect([self.first_run(baseline)])
        if error := self.measurements.everything(baseline)[0].error:
            raise WmoError(f"the baseline failed, so nothing was tried: {error}")

    def first_run(self, candidate: str) -> Job:
        task = Task(task_id="run-1", instruction="")
        return Job(candidate, "first", task, check=partial(self._checked, candidate, trusted=False))

    def proof(self, challenger: str, opponent: str) -> Match:
        """Whoever grows a named run has read its earlier proofs, so their seeds are not unseen."""
        run = self._run
        earlier = len(run.plan.finalists) - 1 if run.summary.named else 0
        return Match("proof", challenger, opponent, skipped=earlier * run.options.max_pairs)

    def jobs(self, match: Match, pairs: int) -> list[Job]:
        """A coin orders each pair, so that drift and warm caches favour neither side."""
        coin, jobs = self._run.rng(match.stage), []
        for task in match.tasks(pairs):
            for side in coin.sample([match.opponent, match.challenger], 2):
                trusted = side in (self._run.baseline, self._run.summary.champion.id)
                check = partial(self._checked, side, trusted=trusted)
                jobs.append(Job(side, match.stage, task, check=check))
        return jobs

    def rounded_up(self, pairs: int) -> int:
        """Pairs are played as many at once as the concurrency allows, and judged one by one."""
        racing = max(1, len(self._run.having("pending")))
        runs_at_once = self._run.concurrency // racing
        pairs_at_once = max(1, min(runs_at_once // 2, MOST_PAIRS_AT_ONCE))
        return math.ceil(pairs / pairs_at_once) * pairs_at_once

    def differences(self, match: Match, pairs: int, *, allowance: float = 0.0) -> list[float]:
        """The challenger's gain in each of the first pairs in which both sides have a score.

        An `allowance` is added to each, as a share of the opponent's score.
        """
        gains = []
        for pair in self.scored_pairs(match, pairs):
            theirs, own = scores_of(pair)
            gains.append(self.gain(own, theirs) + allowance * abs(theirs))
        return gains

    def scored_pairs(self, match: Match, pairs: int) -> list[tuple[Outcome, Outcome]]:
        """The opponent's run and the challenger's, in the first pairs where both have a score."""
        found = []
        for task in match.tasks(pairs):
            theirs, own = (
                [o for o in self.measurements.of(side, match.stage, task) if o.score is not None]
                for side in (match.opponent, match.challenger)
            )
            if theirs and own:
                found.append((theirs[0], own[0]))
        return found

    def gain(self, own: float, theirs: float) -> float:
        """Positive is better, whatever the metric."""
        return own - theirs if self._run.subject.metric == "max" else theirs - own

    def scored_runs(self, candidate: str) -> list[Outcome]:
        return [one for one in self.measurements.everything(candidate) if one.score is not None]

    def first_score(self, candidate: str) -> float:
        return scores_of(self.measurements.everything(candidate))[0]

    @property
    def unit(self) -> str:
        """As the baseline's first result named it."""
        return self.scored_runs(self._run.baseline)[0].unit

    @property
    def have_nothing_to_lose(self) -> bool:
        """Whether the baseline only ever scored 0 where more is better, as if all tasks failed."""
        scores = scores_of(self.scored_runs(self._run.baseline))
        return self._run.subject.metric == "max" and not any(scores)

    def fault(self, candidate: str) -> str:
        """Its first error, if any run of it has failed."""
        return next((one.error for one in self.measurements.everything(candidate) if one.error), "")

    def _checked(self, candidate: str, outcome: Outcome, *, trusted: bool) -> Outcome:
        """The baseline or champion has passed before, so its failure is tried again, not a win."""
        error, owner = outcome.error, outcome.owner
        if abs(outcome.score or 0) > LARGEST_SCORE:
            error, owner = f"the score {outcome.score:g} is as good as infinite", "candidate"
        elif error is None and candidate != self._run.baseline:
            of_baseline = self.scored_runs(self._run.baseline)
            forgery = forged(outcome, of_baseline) or cut_short(outcome, of_baseline)
            error = forgery or self._another_unit(outcome) or self._tasks_left_out(outcome)
            owner = "candidate"
        if error is None:
            return outcome
        if trusted:
            owner = "infrastructure"
        failure = {"error": error, "owner": owner, "retry": owner == "infrastructure"}
        return outcome.model_copy(update={"score": None, **failure})

    def _another_unit(self, outcome: Outcome) -> str | None:
        if not self.unit or outcome.unit in ("", self.unit):
            return None
        error = f'its score is in "{outcome.unit}", and the baseline\'s in "{self.unit}"'
        if self._run.plan.challenger:  # that makes it neither better nor worse
            raise UsageError(f"the two cannot be compared: {error}.")
        return error

    def _tasks_left_out(self, outcome: Outcome) -> str | None:
        """A candidate must not win by skipping the tasks that it would fail."""
        reported = _task_ids(outcome)
        of_baseline = [_task_ids(one) for one in self.scored_runs(self._run.baseline)[:5]]
        fewest = min(map(len, of_baseline))
        if len(reported) < fewest:
            return f"the result has {len(reported)} tasks, fewer than the baseline's {fewest}"
        if len(of_baseline) == 1 and not self._run.options.deterministic:
            return None  # one run cannot show whether the benchmark draws other tasks each time
        if lacking := set.intersection(*of_baseline) - reported:
            return f'the result lacks the task "{min(lacking)}", which the baseline has'
        return None


def scores_of(outcomes: Sequence[Outcome]) -> list[float]:
    return [outcome.score for outcome in outcomes if outcome.score is not None]


def typical(differences: Sequence[float]) -> float:
    """The median, which a stray timing cannot move, or the mean where most pairs tie."""
    if not differences:
        return 0.0
    return median(differences) or fmean(differences)


def typical_pair(pairs: Sequence[Sequence[float]]) -> tuple[float, float]:
    """The two scores behind the `typical` difference: of the middle pair, or else the means.

    Each side's own median will not do. If the machine's speed changes, the two may come from
    runs at different speeds.
    """
    ranked = sorted(pairs, key=lambda pair: (pair[1] - pair[0], pair[0]))
    middle = ranked[(len(ranked) - 1) // 2 : len(ranked) // 2 + 1]
    if not median(after - before for before, after in ranked):
        middle = ranked
    return fmean(before for before, _ in middle), fmean(after for _, after in middle)


def _task_ids(outcome: Outcome) -> set[str]:
    return {part.task_id for part in outcome.parts}
