"""The gate for a claim about new tasks. Its unit of evidence is a group of the test split."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from wmo_core import (
    BudgetError,
    CandidateRecord,
    Outcome,
    Proof,
    Standing,
    Task,
    WmoError,
    conversations_of,
)
from wmo_search import statistics
from wmo_search.frontier import Node
from wmo_search.gates import Fate, Trial
from wmo_search.gates.doing_less import discounted
from wmo_search.gates.pairs import Pair, as_one, costs, saving, score
from wmo_search.measure import Job, Measure
from wmo_search.outlines import guessed_tools
from wmo_search.run import EXAMPLE_MARK, Run
from wmo_search.splits import spread
from wmo_search.statistics import above, signs, wealth

BATCH = 8
FIRST_LOOK = 24  # the most tasks that a racing candidate plays before it can be dropped
STUDY_BATCH, STUDY_BATCHES = 12, 4
CLEAR_LOSS = 3  # the wealth of a bet against a racing candidate at which it is dropped
ENOUGH_GROUPS = 30  # a proof plays at least these, if it has them, for a useful interval


class TaskGate:
    def __init__(self, run: Run, measure: Measure) -> None:
        self._run, self._measure, self._options = run, measure, run.options
        split = run.plan.split
        self._train = run.tasks(spread(split.train))
        self._validation = run.tasks(spread(split.validation))[: run.options.screen_tasks]
        self._test = [run.tasks(group) for group in split.test]
        self._margin = run.options.tolerance
        self._imitating = run.summary.measures == "agreement"
        budgets = run.options.max_usd, run.options.max_rollouts, run.options.max_seconds
        self._at_once = 0 if any(budgets) else run.concurrency
        self.reserve = 2 * run.options.k * sum(map(len, self._test))

    def study(self, parent: str) -> list[Outcome]:
        """More tasks for a parent that is chosen often, or that has no failure to learn from."""
        least = 1 + sum(record.parent == parent for record in self._run.records) // 3
        for batches in range(1, STUDY_BATCHES + 1):
            tasks = self._train[: batches * STUDY_BATCH]
            self._measure([Job(parent, "train", task, vet=_bounded) for task in tasks])
            outcomes = self._measure.everything(parent, "train")
            self._require_a_score(outcomes)
            if batches >= least and (self._margin or any(score([o]) != 1 for o in outcomes)):
                break
        return [o for task in self._train for o in self._measure.of(parent, "train", task)]

    def shown(self, candidate: str) -> dict[str, float]:
        return self._scores(candidate, "train")

    def jobs(self, record: CandidateRecord, look: int) -> list[Job]:
        sides = dict.fromkeys([self._run.baseline, str(record.parent), record.id])
        return self._jobs(list(sides), "validation", self._raced(look))

    def fate(self, record: CandidateRecord, look: int) -> Fate | None:
        tasks = self._raced(look)
        to_parent = self._pairs(record.id, str(record.parent), "validation", tasks)
        to_baseline = self._pairs(record.id, self._run.baseline, "validation", tasks)
        differences = [pair.difference for pair in to_parent]
        gain = fmean(pair.difference for pair in to_baseline)
        results = signs(differences)
        tally = (
            f"won {results.count(1)} and lost {results.count(-1)} of {len(tasks)} validation tasks"
        )
        if lessened := sum(pair.is_lessened for pair in to_parent):
            tally += f"; {lessened} wins came of doing less, and count for less"
        errors = [o.error for pair in to_parent for o in pair.challenger if o.error]
        tally += f"; {len(errors)}{EXAMPLE_MARK}{errors[0]}" if errors else ""
        ranking = saving([to_baseline]) if self._margin else gain
        if wealth([-d for d in differences], self._margin) >= CLEAR_LOSS:
            return Fate("dropped", f"clearly worse than its parent: {tally}", ranking)
        if len(tasks) < len(self._validation):
            return None
        if self._margin:
            saved = saving([to_parent])
            reason = f"costs {-saved:+.0%} against its parent, and {tally}"
            return Fate(
                "promising" if saved > 0 and gain > -self._margin else "dropped", reason, ranking
            )
        ahead = "closer to the recorded agent" if self._imitating else "better"
        if signs([sum(differences), gain]) == [1, 1]:
            return Fate("promising", f"{ahead} than its parent: {tally}", gain)
        return Fate("dropped", f"no {ahead} than its parent: {tally}", gain)

    def fault(self, candidate: str) -> str:
        return ""  # an error costs only its own task

    def node(self, record: CandidateRecord) -> Node:
        tasks = {} if self._margin else self._scores(record.id, "validation")
        return Node(record.id, record.gain or 0, tasks)

    def standing(self, candidate: str) -> tuple[Standing, str]:
        name, split = candidate, self._run.plan.split
        for stage, groups in (("validation", split.validation), ("train", split.train)):
            if (scores := self._scores(name, stage)) and self._baseline_works():
                units = [[scores.get(task) for task in group] for group in groups]
                return _standing(name, units), f"{len(scores)} {stage} tasks"
        return Standing(id=name), ""

    def finalist(self, records: Sequence[CandidateRecord]) -> CandidateRecord:
        return max(records, key=lambda record: record.gain or 0)

    def prove(self, challenger: str, opponent: str, alpha: float) -> Trial | None:
        searching = self._run.plan.challenger is None
        if searching and len(self._test) < statistics.groups_needed(alpha, self._margin):
            return None
        units: list[list[Pair]] = []
        played: list[list[Task]] = []
        for groups in self._test_batches():
            sides = self._run.rng("order", len(units)).sample([opponent, challenger], 2)
            try:
                self._measure(self._jobs(sides, "test", [task for g in groups for task in g]))
            except BudgetError:
                if units and self._holds(units, alpha):
                    break
                raise
            self._require_a_score(self._measure.everything(opponent, "test"))
            played += groups
            units = self._units(challenger, opponent, played)
            hopeless = searching and self._hopeless(units)
            decided = self._holds(units, alpha) or self._worse(units, alpha)
            if len(units) >= ENOUGH_GROUPS and (decided or hopeless):
                break
        return self._trial(challenger, opponent, units, alpha)

    def _holds(self, units: Sequence[Sequence[Pair]], alpha: float) -> bool:
        complete = len(units) == len(self._test)
        if not above(_differences(units), -self._margin, alpha, complete=complete):
            return False
        if not self._margin:
            return True
        cheaper = signs(theirs - own for theirs, own in costs(units))
        return above(cheaper, 0, alpha, complete=complete) and saving(units) > 0

    def _worse(self, units: Sequence[Sequence[Pair]], alpha: float) -> bool:
        losses = [-fmean(pair.gain for pair in unit) for unit in units]
        return above(losses, self._margin, alpha, complete=len(units) == len(self._test))

    def _hopeless(self, units: Sequence[Sequence[Pair]]) -> bool:
        return 2 * len(units) >= len(self._test) and fmean(_differences(units)) <= -self._margin

    def _trial(
        self, challenger: str, opponent: str, units: Sequence[Sequence[Pair]], alpha: float
    ) -> Trial:
        differences = _differences(units)
        results = signs(differences)
        theirs = _standing(opponent, [[pair.scores[0] for pair in unit] for unit in units])
        own = _standing(challenger, [[pair.scores[1] for pair in unit] for unit in units])
        pairs = [pair for unit in units for pair in unit]
        changes = signs(map(_credited, pairs))
        gains = [fmean(map(_credited, unit)) for unit in units]
        complete = len(units) == len(self._test)
        low, high = statistics.mean_interval(differences, alpha, complete=complete)
        if gains != differences:
            high = statistics.mean_interval(gains, alpha, complete=complete)[1]
        proof = Proof(
            candidate=challenger,
            proven=self._holds(units, alpha),
            regression=self._worse(units, alpha),
            claim=f"{self._claim()} on new tasks like these",
            gain=fmean(gains),
            interval=(low, high),
            alpha=self._options.alpha,
            units=len(units),
            wins=results.count(1),
            losses=results.count(-1),
            score=own.score,
            saving=saving(units) if self._margin else None,
            fixed=changes.count(1),
            broken=changes.count(-1),
        )
        scored_on = f"{sum(map(len, self._test[: len(units)]))} test tasks in {len(units)} groups"
        why = f"won {proof.wins} and lost {proof.losses} of {len(units)} test groups"
        is_ahead = gains == differences or signs([sum(differences)]) == [1]
        return Trial(proof, theirs, own, scored_on, why, _notes(pairs), is_ahead)

    def _claim(self) -> str:
        if self._margin:
            what = "agrees with the recorded agent" if self._imitating else "scores"
            lower = "less" if self._imitating else "lower"
            return f"costs less, and {what} at most {self._margin:g} {lower},"
        return "agrees with the recorded agent more often" if self._imitating else "scores higher"

    def _raced(self, look: int) -> list[Task]:
        """Batches start small, so that losers stop early, and grow to the concurrency."""
        size, first = 0, FIRST_LOOK if self._at_once >= FIRST_LOOK else FIRST_LOOK // 2
        for _ in range(look):
            size += max(BATCH, min(self._run.concurrency, max(size, first)))
        return self._validation[:size]

    def _test_batches(self) -> Iterator[list[list[Task]]]:
        """Under a budget these grow too, since a batch that it cuts short proves nothing."""
        batch: list[list[Task]] = []
        played = 0
        for group in self._test:
            batch.append(group)
            size = sum(map(len, batch))
            full = max(BATCH, self._at_once, min(self._run.concurrency, played))
            if size >= full or group is self._test[-1]:
                yield batch
                batch, played = [], played + size

    def _jobs(self, sides: Sequence[str], stage: str, tasks: Sequence[Task]) -> list[Job]:
        return [Job(s, stage, task, self._options.k, _bounded) for s in sides for task in tasks]

    def _pairs(self, own: str, theirs: str, stage: str, tasks: Sequence[Task]) -> list[Pair]:
        of = self._measure.of
        pairs = [Pair(of(theirs, stage, task), of(own, stage, task)) for task in tasks]
        return discounted(tasks, pairs, own_checks=self._run.subject.own_checks)

    def _units(self, own: str, theirs: str, groups: Sequence[Sequence[Task]]) -> list[list[Pair]]:
        """The pairs of each test group. The turns of an audited conversation count as one."""
        tasks = [task for group in groups for task in group]
        pairs = dict(
            zip((t.task_id for t in tasks), self._pairs(own, theirs, "test", tasks), strict=True)
        )
        if self._margin:  # a cost is that of every turn
            return [[pairs[task.task_id] for task in group] for group in groups]
        return [
            [as_one([pairs[task.task_id] for task in turns]) for turns in conversations_of(group)]
            for group in groups
        ]

    def _scores(self, candidate: str, stage: str) -> dict[str, float]:
        tasks = self._train if stage == "train" else self._validation
        scores = {task.task_id: score(self._measure.of(candidate, stage, task)) for task in tasks}
        return {task: value for task, value in scores.items() if value is not None}

    def _require_a_score(self, outcomes: Sequence[Outcome]) -> None:
        if not self._baseline_works():
            raise WmoError(f"no episode of the baseline got a score: {outcomes[0].error}")

    def _baseline_works(self) -> bool:
        return any(o.score is not None for o in self._measure.everything(self._run.baseline))


def _credited(pair: Pair) -> float:
    """The gain in full, unless the win counts for nothing."""
    return pair.gain if pair.weight else pair.difference


def _notes(pairs: Sequence[Pair]) -> list[str]:
    """What the wins rest on, and why some tasks that the challenger passed count for less."""
    notes = []
    won = [guessed_tools(pair.challenger) for pair in pairs if pair.difference > 0]
    if guesses := [tools for tools in won if tools]:
        notes.append(
            f"{len(guesses)} of its wins rest on calls that no trace made, whose outcome the world "
            f"assumed ({', '.join(sorted(set.union(*guesses)))}). Check them with --env."
        )
    weights = [pair.weight for pair in pairs if pair.is_lessened]
    if void := weights.count(0):
        notes.append(
            f"{void} more passes came of doing less than the baseline, and do not count: it drops "
            "the same work where that is right, or no task that passes shows that it does not."
        )
    if lessened := [weight for weight in weights if weight]:
        notes.append(
            f"{len(lessened)} of its wins came of doing less than the baseline, and count as "
            f"little as {min(lessened):.0%} in the test, since few tasks that pass need that work."
        )
    if held_back := sum(pair.is_held_back for pair in pairs):
        notes.append(
            f"{held_back} more passes do not count, since they made a call that the world could "
            "not answer. Add traces that make it, or play in a real environment with --env."
        )
    if stuck := sum(pair.is_stuck and pair.difference < 0 for pair in pairs):
        notes.append(
            f"{stuck} of its losses are tasks where it went further than the baseline, and stopped "
            "at a call that the world could not answer. Settle them with --env."
        )
    return notes


def _differences(units: Sequence[Sequence[Pair]]) -> list[float]:
    return [fmean(pair.difference for pair in unit) for unit in units]


def _standing(name: str, units: Sequence[Sequence[float | None]]) -> Standing:
    means = [fmean(known) for unit in units if (known := [s for s in unit if s is not None])]
    if not means:
        return Standing(id=name)
    mean = fmean(means)
    return Standing(id=name, score=mean, interval=statistics.score_interval(mean, len(means)))


def _bounded(outcome: Outcome) -> Outcome:
    if outcome.score is not None and not 0 <= outcome.score <= 1:
        raise WmoError(
            f"a task's score must be from 0 to 1, and the benchmark gave {outcome.score}."
        )
    return outcome
