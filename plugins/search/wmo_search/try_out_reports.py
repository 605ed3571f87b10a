"""How a try-out went, in words for the proposer that asked for it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from wmo_core import Outcome, Task
from wmo_search.records import headline

_WIDTH = 300
_MOST_OUTPUT = 4000
_MOST_STEPS = 8
_MOST_PARTS = 12
_NOT_MEASURED = "It could not be measured, through no fault of the change."


@dataclass(frozen=True)
class TaskTrial:
    """A training task, with the parent's outcome on it and the change's."""

    task: Task
    before: Outcome
    after: Outcome


def of_runs(theirs: Sequence[Outcome], own: Sequence[Outcome], metric: str) -> str:
    """Whole runs of a benchmark: the parent's, and the change's."""
    for outcome in own:
        if outcome.owner == "candidate":
            return _failure(outcome)
    if any(outcome.error for outcome in (*theirs, *own)):
        return _NOT_MEASURED
    before, after = _scores(theirs), _scores(own)
    unit = f" {own[0].unit}" if own[0].unit else ""
    lines = [
        "It passed every gate, and the benchmark ran.",
        f"The change scored {_listed(after)}{unit}, and its parent {_listed(before)}{unit}. "
        f"{'Lower' if metric == 'min' else 'Higher'} is better.",
        _comparison(before, after, metric),
        *_part_lines(theirs, own),
    ]
    return "\n".join(lines)


def of_tasks(trials: Sequence[TaskTrial], *, seeks_cost: bool) -> str:
    judged = [trial for trial in trials if trial.after.owner != "infrastructure"]
    if not judged:
        return _NOT_MEASURED
    gains = [(trial.after.score or 0) - (trial.before.score or 0) for trial in judged]
    summary = (
        f"Of {len(judged)} training tasks, it did better than its parent on "
        f"{sum(gain > 0 for gain in gains)} and worse on {sum(gain < 0 for gain in gains)}. "
        "Each was played once, so one task may be luck."
    )
    if seeks_cost:
        own, theirs = [t.after for t in judged], [t.before for t in judged]
        summary += f" It used {_tokens(own):,} tokens, and its parent {_tokens(theirs):,}."
    return "\n\n".join([summary, *map(_task_account, judged)])


def _failure(outcome: Outcome) -> str:
    text = f"It failed, and would be dropped: {outcome.error}"
    if outcome.reason:
        text += f"\n\nThe end of the output:\n{outcome.reason[-_MOST_OUTPUT:]}"
    return text


def _comparison(before: Sequence[float], after: Sequence[float], metric: str) -> str:
    theirs, own = fmean(before), fmean(after)
    if own == theirs:
        return "That is no different from its parent."
    is_better = own < theirs if metric == "min" else own > theirs
    size = f"{abs(own - theirs) / abs(theirs):.1%} " if theirs else ""
    text = f"That is {size}{'better' if is_better else 'worse'} than its parent"
    noise = max(max(before) - min(before), max(after) - min(after))
    if abs(own - theirs) <= noise:
        return f"{text}, but two runs of the same code differ by as much."
    return f"{text}. The scores vary, and so few runs give a rough figure." if noise else f"{text}."


def _part_lines(theirs: Sequence[Outcome], own: Sequence[Outcome]) -> list[str]:
    """The benchmark's own tasks, with those that moved most first."""
    before, after = _part_scores(theirs), _part_scores(own)
    moved = [name for name in after if name in before and after[name] != before[name]]
    moved.sort(key=lambda name: -abs(after[name] - before[name]))
    return [
        f"- {headline(name, 100)}: from {before[name]:.4g} to {after[name]:.4g}"
        for name in moved[:_MOST_PARTS]
    ]


def _part_scores(runs: Sequence[Outcome]) -> dict[str, float]:
    scores: dict[str, list[float]] = {}
    for run in runs:
        for part in run.parts:
            if part.score is not None:
                scores.setdefault(part.task_id, []).append(part.score)
    return {name: fmean(values) for name, values in scores.items()}


def _task_account(trial: TaskTrial) -> str:
    """One line for a task that the change passed, and what happened in any other."""
    after = trial.after
    lines = [
        f"## {headline(trial.task.instruction, _WIDTH)}",
        f"The parent: {_result(trial.before)}. The change: {_result(after)}.",
    ]
    if after.score == 1:
        return "\n".join(lines)
    if after.episode:
        for step in after.episode.steps[:_MOST_STEPS]:
            call = f"{step.action.name} {json.dumps(step.action.arguments, ensure_ascii=False)}"
            source = step.observation.metadata.get("source", "real")
            lines.append(f"Call: {headline(call, _WIDTH)}")
            lines.append(f"Result ({source}): {headline(step.observation.content, _WIDTH)}")
        lines.append(f"Answer: {headline(after.episode.answer, _WIDTH)}")
    if after.reason:
        lines.append(f"Why: {headline(after.reason, 3 * _WIDTH)}")
    return "\n".join(lines)


def _result(outcome: Outcome) -> str:
    if outcome.error:
        return f"an error ({headline(outcome.error, 3 * _WIDTH)})"
    return f"score {outcome.score:g}"


def _tokens(outcomes: Sequence[Outcome]) -> int:
    return sum(outcome.bill.input_tokens + outcome.bill.output_tokens for outcome in outcomes)


def _scores(runs: Sequence[Outcome]) -> list[float]:
    return [run.score for run in runs if run.score is not None]


def _listed(scores: Sequence[float]) -> str:
    return " and ".join(f"{score:.6g}" for score in scores)
