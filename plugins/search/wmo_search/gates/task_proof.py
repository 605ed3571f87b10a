"""The proof of a claim about new tasks. Its unit of evidence is a group of the test split."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from wmo_core import BudgetError, Task, conversations_of
from wmo_search import finding_lines, statistics
from wmo_search.budget import Budget
from wmo_search.gates.noise import Noise
from wmo_search.gates.outages import outages_in
from wmo_search.gates.pairs import Pair
from wmo_search.gates.protocols import Question, Trial
from wmo_search.gates.readings import Contest
from wmo_search.gates.task_claims import Claims
from wmo_search.gates.task_results import SMALLEST_BATCH, TaskResults
from wmo_search.gates.task_trial import Played, trial_of
from wmo_search.playing import Job
from wmo_search.run import Run

ENOUGH_GROUPS = 30  # a proof plays at least these, if it has them, for a useful interval
GROWTH_BETWEEN_LOOKS = 1.1  # each look reads all that was played, so a long proof takes few

Groups = Sequence[Sequence[Task]]


class TaskProver:
    def __init__(self, run: Run, results: TaskResults, budget: Budget) -> None:
        self._run, self._results, self._budget = run, results, budget
        self._test = [run.tasks(group) for group in run.plan.split.test]
        self._question = Question.of(run)
        self._noise = Noise(run, results)
        self._is_search = run.plan.challenger is None
        self._rollouts_a_pass = 2 * sum(map(len, self._test))

    def prepare(self) -> None:
        self._noise.measure()

    def reserve(self) -> int:
        return self._rollouts_a_pass * self._noise.repeats()

    def prove(self, challenger: str, opponent: str, alpha: float) -> Trial | None:
        """Play the test groups a batch at a time, until the result is settled or none is left."""
        needed = statistics.groups_needed(alpha, self._question.allowance)
        if self._is_search and (
            len(self._test) < needed or finding_lines.too_few(self._run, alpha)
        ):
            return None
        played = Played(challenger, opponent, self._stage(challenger, opponent), self._repeats())
        next_look: float = ENOUGH_GROUPS
        for batch in self._batches():
            try:
                self._play(played, batch)
            except BudgetError:
                if self._question.is_answered_by(self._claims(played, alpha).verdict):
                    break
                raise
            played.batches.append(batch)
            if len(played.groups) >= next_look:
                if self._is_over(self._claims(played, alpha), played):
                    break
                next_look = len(played.groups) * GROWTH_BETWEEN_LOOKS
        return trial_of(self._run, played, self._claims(played, alpha))

    def _stage(self, challenger: str, opponent: str) -> str:
        """A later proof plays both its sides afresh: old outcomes were not interleaved with new."""
        if len(self._run.plan.finalists) == 1:
            return "test"
        return f"test:{challenger}:{opponent}"

    def _repeats(self) -> int:
        """Fixed and saved before the first test episode, so that no test result can sway it."""
        run = self._run
        if run.plan.repeats is None:
            repeats = self._noise.repeats()
            while run.plan.chooses_repeats and repeats > 1:
                if self._budget.can_afford(repeats * self._rollouts_a_pass):
                    run.context.say(
                        f"Luck changes results, so each task is played {repeats} times."
                    )
                    break
                repeats -= 1
            run.plan.repeats = repeats
            run.save(plan=True)
        return run.plan.repeats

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

    def _play(self, played: Played, batch: Groups) -> None:
        measurements = self._results.measurements
        for attempt in range(1, played.repeats + 1):
            jobs = [job for group in batch for job in self._jobs(played, group, attempt)]
            measurements.collect(jobs, in_order=True)
        latest = measurements.everything(played.opponent, played.stage)
        self._results.require_a_working_baseline(latest)

    def _jobs(self, played: Played, group: Sequence[Task], attempt: int) -> Iterator[Job]:
        """The two sides play a task one straight after the other, and take turns to go first.

        The group's own coin says who starts. So whatever time does to the scores, equal sides are
        as likely to lose a group as to win it, and no two groups share that luck.
        """
        coin = self._run.rng("order", played.stage, group[0].task_id)
        sides = coin.sample([played.opponent, played.challenger], 2)
        for number, task in enumerate(group, attempt):
            order = sides if number % 2 else sides[::-1]
            yield from self._results.jobs(order, played.stage, [task], attempt)

    def _claims(self, played: Played, alpha: float) -> Claims:
        tasks = [task for group in played.groups for task in group]
        pairs = self._pairs(played, tasks)
        by_id = {task.task_id: pair for task, pair in zip(tasks, pairs, strict=True)}
        in_an_outage = _tries_in_an_outage(played, by_id)
        for task_id, attempts in in_an_outage.items():
            by_id[task_id] = by_id[task_id].without(attempts)
        played.tries_in_an_outage = sum(map(len, in_an_outage.values()))
        groups = []
        for group in played.groups:
            contests = [
                Contest.of([by_id[task.task_id] for task in turns])
                for turns in conversations_of(group)
            ]
            if judged := [contest for contest in contests if contest]:
                groups.append(judged)
        is_complete = len(played.groups) == len(self._test)
        return Claims(groups, self._question, alpha, is_complete, self._run.aimed)

    def _pairs(self, played: Played, tasks: Sequence[Task]) -> list[Pair]:
        """Where the challenger won by doing less, the opponent's wins are weighed as well."""
        results, stage, tries = self._results, played.stage, played.repeats
        pairs = results.pairs(played.challenger, played.opponent, stage, tasks, tries)
        if all(pair.weight == 1 for pair in pairs):
            return pairs
        swapped = results.pairs(played.opponent, played.challenger, stage, tasks, tries)
        return [
            replace(pair, opponent_weight=mirror.weight)
            for pair, mirror in zip(pairs, swapped, strict=True)
        ]

    def _is_over(self, claims: Claims, played: Played) -> bool:
        """A search also gives up on a finalist that is not ahead halfway through."""
        is_halfway = 2 * len(played.groups) >= len(self._test)
        if 2 * self._aimed_among(played.groups) < self._aimed_among(self._test):
            is_halfway = False  # most of what it should win is yet to come
        is_ahead = fmean(claims.counted or [0]) > -self._question.allowance
        return claims.is_settled or (self._is_search and is_halfway and not is_ahead)

    def _aimed_among(self, groups: Groups) -> int:
        return sum(task.task_id in self._run.aimed for group in groups for task in group)


def _tries_in_an_outage(played: Played, pairs: Mapping[str, Pair]) -> dict[str, set[int]]:
    """By task id. Each try at a group is one result, and they are read in the order of play."""
    order = [
        (group, attempt)
        for batch in played.batches
        for attempt in range(played.repeats)
        for group in batch
    ]
    failed = [
        all(pairs[task.task_id].both_failed(attempt) for task in group) for group, attempt in order
    ]
    found = defaultdict(set)
    for place in outages_in(failed):
        group, attempt = order[place]
        for task in group:
            found[task.task_id].add(attempt)
    return found
