"""The proof of a claim about new tasks. Its unit of evidence is a group of the test split."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from wmo_core import BudgetError, Proof, Task, conversations_of
from wmo_search import statistics
from wmo_search.gates.pairs import Pair, as_one, costs, saving
from wmo_search.gates.protocols import Trial
from wmo_search.gates.task_results import SMALLEST_BATCH, TaskResults, standing_of
from wmo_search.outlines import guessed_tools
from wmo_search.run import Run
from wmo_search.statistics import above, is_gain, signs

ENOUGH_GROUPS = 30  # a proof plays at least these, if it has them, for a useful interval

Groups = Sequence[Sequence[Pair]]  # the pairs of each test group that has been played


class TaskProver:
    def __init__(self, run: Run, results: TaskResults) -> None:
        self._run, self._results = run, results
        self._test = [run.tasks(group) for group in run.plan.split.test]
        self._seeks_cost = run.options.objective == "cost"
        self._margin = run.options.tolerance
        self._is_search = run.plan.challenger is None
        self.reserve = 2 * run.options.k * sum(map(len, self._test))

    def prove(self, challenger: str, opponent: str, alpha: float) -> Trial | None:
        """Play the test groups a batch at a time, until the result is settled or none is left."""
        if self._is_search and len(self._test) < statistics.groups_needed(alpha, self._margin):
            return None
        played: list[list[Task]] = []
        groups: Groups = []
        for batch in self._batches():
            try:
                self._play(challenger, opponent, batch, already=len(played))
            except BudgetError:
                if groups and self._is_proven(groups, alpha):
                    break
                raise
            played += batch
            groups = self._paired(challenger, opponent, played)
            if len(groups) >= ENOUGH_GROUPS and self._is_settled(groups, alpha):
                break
        return self._trial(challenger, opponent, groups, alpha)

    def _batches(self) -> Iterator[list[list[Task]]]:
        """Under a budget these start small and grow, since one that is cut short proves nothing."""
        concurrency = self._run.concurrency
        batch: list[list[Task]] = []
        played = 0
        for group in self._test:
            batch.append(group)
            size = sum(map(len, batch))
            wanted = min(concurrency, played) if self._run.has_budget else concurrency
            if size >= max(SMALLEST_BATCH, wanted) or group is self._test[-1]:
                yield batch
                batch, played = [], played + size

    def _play(self, challenger: str, opponent: str, batch: list[list[Task]], already: int) -> None:
        """A coin says which side plays the batch first."""
        sides = self._run.rng("order", already).sample([opponent, challenger], 2)
        tasks = [task for group in batch for task in group]
        measurements = self._results.measurements
        measurements.collect(self._results.jobs(sides, "test", tasks, self._run.options.k))
        self._results.require_a_working_baseline(measurements.everything(opponent, "test"))

    def _paired(self, challenger: str, opponent: str, played: list[list[Task]]) -> Groups:
        """The turns of an audited conversation count as one, except that each has its cost."""
        tasks = [task for group in played for task in group]
        pairs = self._results.pairs(challenger, opponent, "test", tasks)
        by_id = {task.task_id: pair for task, pair in zip(tasks, pairs, strict=True)}

        def pairs_of(some: Sequence[Task]) -> list[Pair]:
            return [by_id[task.task_id] for task in some]

        if self._seeks_cost:
            return [pairs_of(group) for group in played]
        return [[as_one(pairs_of(turns)) for turns in conversations_of(g)] for g in played]

    def _is_settled(self, groups: Groups, alpha: float) -> bool:
        """A search also gives up on a finalist that is not ahead halfway through."""
        is_halfway = 2 * len(groups) >= len(self._test)
        if self._is_search and is_halfway and fmean(_differences(groups)) <= -self._margin:
            return True
        return self._is_proven(groups, alpha) or self._is_proven_worse(groups, alpha)

    def _is_proven(self, groups: Groups, alpha: float) -> bool:
        complete = len(groups) == len(self._test)
        if not above(_differences(groups), -self._margin, alpha, complete=complete):
            return False
        if not self._seeks_cost:
            return True
        cheaper = signs(theirs - own for theirs, own in costs(groups))
        return above(cheaper, 0, alpha, complete=complete) and saving(groups) > 0

    def _is_proven_worse(self, groups: Groups, alpha: float) -> bool:
        losses = [-fmean(pair.gain for pair in group) for group in groups]
        return above(losses, self._margin, alpha, complete=len(groups) == len(self._test))

    def _trial(self, challenger: str, opponent: str, groups: Groups, alpha: float) -> Trial:
        """The test uses `differences`, which are discounted. The gain that is shown is in full."""
        differences = _differences(groups)
        gains = [fmean(map(_shown_gain, group)) for group in groups]
        pairs = [pair for group in groups for pair in group]
        by_group, by_task = signs(differences), signs(map(_shown_gain, pairs))
        theirs = standing_of(opponent, [[pair.scores[0] for pair in group] for group in groups])
        own = standing_of(challenger, [[pair.scores[1] for pair in group] for group in groups])
        proof = Proof(
            candidate=challenger,
            proven=self._is_proven(groups, alpha),
            regression=self._is_proven_worse(groups, alpha),
            claim=f"{self._claim()} on new tasks like these",
            gain=fmean(gains),
            interval=self._interval(differences, gains, alpha),
            alpha=self._run.options.alpha,
            units=len(groups),
            wins=by_group.count(1),
            losses=by_group.count(-1),
            score=own.score,
            saving=saving(groups) if self._seeks_cost else None,
            fixed=by_task.count(1),
            broken=by_task.count(-1),
        )
        tasks_played = sum(map(len, self._test[: len(groups)]))
        return Trial(
            proof,
            opponent=theirs,
            challenger=own,
            scored_on=f"{tasks_played} test tasks in {len(groups)} groups",
            figures=f"won {proof.wins} and lost {proof.losses} of {len(groups)} test groups",
            notes=_notes(pairs),
            only_did_less=gains != differences and not is_gain(sum(differences)),
        )

    def _interval(
        self, differences: list[float], gains: list[float], alpha: float
    ) -> tuple[float, float]:
        """From the least that the discounted wins show, to the most that the full ones allow."""
        complete = len(differences) == len(self._test)
        low, high = statistics.mean_interval(differences, alpha, complete=complete)
        if gains != differences:
            _, high = statistics.mean_interval(gains, alpha, complete=complete)
        return low, high

    def _claim(self) -> str:
        only_agreement = self._run.summary.measures == "agreement"
        if self._seeks_cost and only_agreement:
            return f"costs less, and agrees with the recorded agent at most {self._margin:g} less,"
        if self._seeks_cost:
            return f"costs less, and scores at most {self._margin:g} lower,"
        return "agrees with the recorded agent more often" if only_agreement else "scores higher"


def _differences(groups: Groups) -> list[float]:
    return [fmean(pair.difference for pair in group) for group in groups]


def _shown_gain(pair: Pair) -> float:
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
    if worthless := weights.count(0):
        notes.append(
            f"{worthless} more passes came of doing less than the baseline, and do not count: it "
            "drops the same work where that is right, or no task that passes shows that it does "
            "not."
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
