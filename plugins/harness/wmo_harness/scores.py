"""What the outcomes of `wmo run` add up to."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Literal

from pydantic import BaseModel, Field

from wmo_core import Bill, JudgeCheck, Outcome, Task, TaskSet, conversations_of

_Z = 1.959964  # a normal variable is within this many standard deviations 95% of the time
MOST_UNSCORED = 0.25  # the share of its episodes that a run may lose to the infrastructure

OutcomesByTask = Mapping[str, Sequence[Outcome]]


class LabelScore(BaseModel):
    """The score on the tasks whose traces have one label. Each of `conversations` weighs one."""

    tasks: int
    score: float
    conversations: int = Field(default=0, exclude=True)


class CriterionScore(BaseModel):
    """A criterion's mean over the tasks for which the judge gave it."""

    tasks: int
    score: float
    conversations: int = Field(default=0, exclude=True)


class FindingScore(BaseModel):
    """The score on a finding's `tasks`. Its `unscored` ones were stuck, or were never judged."""

    tasks: int
    score: float | None
    unscored: int
    conversations: int = Field(default=0, exclude=True)


class Scorecard(BaseModel):
    """How an agent did on a set of tasks: what `wmo run --json` prints, and the `outcomes`.

    `score` is None if no episode was judged. `stopped` says why not every task was played.
    `failed` says why the score is not to be relied on, and is None if the run succeeded.
    `by_label` holds the score on the tasks of passed, failed and unlabelled traces apart.
    `criteria` has the judge's named criteria, the lowest first.
    `findings` has the score on the tasks of each, and `finding` names one that the run is aimed at.
    A score that rests on a model judge has its `judge_check`, or else an `unchecked_judge`.
    `cut_episodes` passed on a reply that was cut at the limit of tokens, and are in doubt.
    `outcomes` are in the order in which the episodes finished.
    """

    score: float | None
    interval: tuple[float, float] | None
    score_if_unknown_fails: float | None
    tasks: int
    episodes: int
    errors: int
    candidate_errors: int
    infrastructure_errors: int
    unknown_episodes: int
    stopped: str | None
    failed: str | None
    bill: Bill
    assumed_episodes: int
    stuck_tasks: int
    by_label: dict[str, LabelScore]
    measures: Literal["quality", "agreement", "mixed"]
    playable: int | None
    criteria: dict[str, CriterionScore] = {}
    findings: dict[str, FindingScore] = {}
    finding: str | None = None
    unchecked_judge: bool = False
    judge_check: JudgeCheck | None = None
    cut_episodes: int = 0
    score_if_cut_fails: float | None = None
    outcomes: list[Outcome] = Field(exclude=True, repr=False)


def scorecard(
    task_set: TaskSet, outcomes: list[Outcome], bill: Bill, stopped: str | None
) -> Scorecard:
    """Add the outcomes up. The candidate's errors count as 0, and the infrastructure's never."""
    by_task = _outcomes_that_count(outcomes)
    judged = [task for task in task_set.tasks if task.task_id in by_task]
    scored = _without_stuck_conversations(judged, by_task) or judged
    task_scores = _task_scores(by_task)

    score = interval = score_if_unknown_fails = score_if_cut_fails = None
    if scored:
        score = _mean(scored, task_scores)
        interval = wilson(score, _effective_size(scored))
        score_if_unknown_fails = _mean(judged, _task_scores(by_task, lambda one: one.unknown))
        without_cuts = _task_scores(by_task, lambda one: one.passed_on_cut_reply)
        score_if_cut_fails = _mean(scored, without_cuts)

    errors = Counter(outcome.owner for outcome in outcomes if outcome.owner)
    assumed = [one for one in outcomes if one.episode and one.episode.assumed_steps]
    rests_on_a_model = any(outcome.judge_calls for outcome in outcomes)
    return Scorecard(
        score=score,
        interval=interval,
        score_if_unknown_fails=score_if_unknown_fails,
        tasks=len(task_set.tasks),
        episodes=len(outcomes),
        errors=errors.total(),
        candidate_errors=errors["candidate"],
        infrastructure_errors=errors["infrastructure"],
        unknown_episodes=len([outcome for outcome in outcomes if outcome.unknown]),
        stopped=stopped,
        failed=_failure(outcomes, score, stopped),
        bill=bill,
        assumed_episodes=len(assumed),
        stuck_tasks=len(judged) - len(scored),
        by_label=_scores_by_label(scored, task_scores),
        measures=task_set.measures,
        playable=task_set.playable,
        criteria=_scores_by_criterion(scored, by_task),
        findings=_scores_by_finding(task_set, scored, task_scores),
        finding=task_set.finding,
        unchecked_judge=rests_on_a_model and task_set.judge_check is None,
        judge_check=task_set.judge_check if rests_on_a_model else None,
        cut_episodes=len([outcome for outcome in outcomes if outcome.passed_on_cut_reply]),
        score_if_cut_fails=score_if_cut_fails,
        outcomes=outcomes,
    )


def wilson(share: float, n: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share of `n` observations."""
    middle = share + _Z**2 / (2 * n)
    half = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2))
    scale = 1 + _Z**2 / n
    # Rounding must not put an end on the wrong side of the share, or outside 0 to 1.
    low = min(share, (middle - half) / scale)
    high = max(share, (middle + half) / scale)
    return max(0.0, low), min(1.0, high)


def _failure(outcomes: Sequence[Outcome], score: float | None, stopped: str | None) -> str | None:
    """Why the run failed. Lost episodes are seldom a fair sample, so too many spoil the score."""
    if stopped:
        return f"stopped early: {stopped}"
    if score is None:
        return f"every episode failed, so there is no score: {_commonest_error(outcomes)}"
    unscored = [outcome for outcome in outcomes if outcome.owner == "infrastructure"]
    if len(unscored) > MOST_UNSCORED * len(outcomes):
        return (
            f"{len(unscored):,} of {len(outcomes):,} episodes were never judged, so the score "
            f"is only of the rest: {_commonest_error(unscored)}"
        )
    return None


def _commonest_error(failures: Sequence[Outcome]) -> str | None:
    [(error, _)] = Counter(outcome.error for outcome in failures).most_common(1)
    return error


def _outcomes_that_count(outcomes: Sequence[Outcome]) -> OutcomesByTask:
    """All but the infrastructure's errors. If no episode was judged, there is nothing to score."""
    if all(outcome.score is None for outcome in outcomes):
        return {}
    by_task = defaultdict(list)
    for outcome in outcomes:
        if outcome.owner != "infrastructure":
            by_task[outcome.task_id].append(outcome)
    return dict(by_task)


def _without_stuck_conversations(tasks: Sequence[Task], by_task: OutcomesByTask) -> list[Task]:
    """Leave out each conversation that has no fault but a turn whose end is not known."""
    kept = []
    for turns in conversations_of(tasks):
        has_stuck_turn = has_fault = False
        for task in turns:
            repeats = by_task[task.task_id]
            if all(outcome.stuck for outcome in repeats):
                has_stuck_turn = True
            if any(outcome.score != 1 for outcome in repeats):
                has_fault = True
        if has_fault or not has_stuck_turn:
            kept += turns
    return kept


def _task_scores(
    by_task: OutcomesByTask, fails: Callable[[Outcome], bool] = lambda outcome: False
) -> dict[str, float]:
    """Each task's mean over its repeats. One that `fails` counts as 0, whatever it scored."""

    def score_of(outcome: Outcome) -> float:
        if outcome.score is None or fails(outcome):
            return 0
        return outcome.score

    return {task_id: fmean(map(score_of, repeats)) for task_id, repeats in by_task.items()}


def _mean(tasks: Sequence[Task], task_scores: Mapping[str, float]) -> float:
    return fmean(_conversation_scores(tasks, task_scores))


def _conversation_scores(tasks: Sequence[Task], task_scores: Mapping[str, float]) -> list[float]:
    """What a score is the mean of. All tasks of one labelled trace count as one.

    Otherwise a passed trace, with a task for each turn, would outweigh a failed one, which may
    give only one. An audited conversation goes as well as its worst turn, as its judge would say.
    """
    by_trace: dict[str, list[float]] = defaultdict(list)
    unlabelled = []
    for turns in conversations_of(tasks):
        worst = min(task_scores[task.task_id] for task in turns)
        first = turns[0]
        if first.start and first.label in ("passed", "failed"):
            by_trace[first.start].append(worst)
        else:
            unlabelled.append(worst)
    return [*map(fmean, by_trace.values()), *unlabelled]


def _scores_by_label(
    tasks: Sequence[Task], task_scores: Mapping[str, float]
) -> dict[str, LabelScore]:
    scores = {}
    for label in ("passed", "failed", "unlabelled"):
        if labelled := [task for task in tasks if task.label == label]:
            each = _conversation_scores(labelled, task_scores)
            scores[label] = LabelScore(
                tasks=len(labelled), score=fmean(each), conversations=len(each)
            )
    return scores


def _scores_by_finding(
    task_set: TaskSet, scored: Sequence[Task], task_scores: Mapping[str, float]
) -> dict[str, FindingScore]:
    """The finding that is aimed at comes first, and then the others from the largest down."""
    sizes = Counter(name for task in task_set.tasks for name in set(task.findings))
    scores = {}
    for name in sorted(sizes, key=lambda name: (name != task_set.finding, -sizes[name], name)):
        own = [task for task in scored if name in task.findings]
        each = _conversation_scores(own, task_scores)
        scores[name] = FindingScore(
            tasks=len(own),
            score=fmean(each) if each else None,
            unscored=sizes[name] - len(own),
            conversations=len(each),
        )
    return scores


def _scores_by_criterion(
    tasks: Sequence[Task], by_task: OutcomesByTask
) -> dict[str, CriterionScore]:
    """Each is averaged as the score is: over repeats, and then over conversations."""
    given: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for task in tasks:
        for outcome in by_task[task.task_id]:
            for name, score in outcome.criteria.items():
                given[name][task.task_id].append(score)
    by_id = {task.task_id: task for task in tasks}
    scores = {}
    for name, repeats in given.items():
        means = {task_id: fmean(values) for task_id, values in repeats.items()}
        each = _conversation_scores([by_id[task_id] for task_id in means], means)
        scores[name] = CriterionScore(tasks=len(means), score=fmean(each), conversations=len(each))
    return dict(sorted(scores.items(), key=lambda item: (item[1].score, item[0])))


def _effective_size(tasks: Sequence[Task]) -> float:
    """Kish's effective sample size, as if tasks of one group always passed or failed together."""
    sizes = Counter(task.group or task.task_id for task in tasks).values()
    return sum(sizes) ** 2 / sum(size**2 for size in sizes)


def total(bills: Iterable[Bill]) -> Bill:
    sums: Counter[str] = Counter()
    for bill in bills:
        sums.update(bill.model_dump(exclude_none=True))
    return Bill.model_validate(sums)
