"""What the outcomes of `wmo run` add up to."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from wmo_core import Bill, Outcome, Task, conversations_of

_Z = 1.959964


class Part(BaseModel):
    tasks: int
    score: float


class Tally(BaseModel):
    """`score` is None if no episode was judged. `stopped` says why not every task was played.

    `by_label` holds the score on the tasks of passed, failed and unlabelled traces apart.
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
    bill: Bill
    assumed_episodes: int
    stuck_tasks: int
    by_label: dict[str, Part]
    measures: Literal["quality", "agreement", "mixed"] = "quality"
    playable: int | None = None


def tally(
    tasks: Sequence[Task], outcomes: Sequence[Outcome], bills: Iterable[Bill], stopped: str | None
) -> Tally:
    """The candidate's errors count as 0, and the infrastructure's do not count."""
    owners = Counter(outcome.owner for outcome in outcomes)
    counted: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if owners[None] and outcome.owner != "infrastructure":
            counted[outcome.task_id].append(outcome)
    score = interval = cautious = None
    judged = [task for task in tasks if task.task_id in counted]
    scored = _less_the_stuck(judged, counted) or judged
    scores = {name: fmean(o.score or 0 for o in tries) for name, tries in counted.items()}
    if scored:
        sure = {
            name: fmean(0 if o.unknown else o.score or 0 for o in tries)
            for name, tries in counted.items()
        }
        score, cautious = _mean(scored, scores), _mean(judged, sure)
        interval = wilson(score, _independent(scored))
    by_label = {
        label: Part(tasks=len(own), score=_mean(own, scores))
        for label in ("passed", "failed", "unlabelled")
        if (own := [task for task in scored if task.label == label])
    }
    return Tally(
        score=score,
        interval=interval,
        score_if_unknown_fails=cautious,
        tasks=len(tasks),
        episodes=len(outcomes),
        errors=len(outcomes) - owners[None],
        candidate_errors=owners["candidate"],
        infrastructure_errors=owners["infrastructure"],
        unknown_episodes=sum(outcome.unknown for outcome in outcomes),
        stopped=stopped,
        bill=total(bills),
        stuck_tasks=len(judged) - len(scored),
        assumed_episodes=sum(bool(o.episode and o.episode.assumed_steps) for o in outcomes),
        by_label=by_label,
    )


def _less_the_stuck(tasks: Sequence[Task], tries: Mapping[str, Sequence[Outcome]]) -> list[Task]:
    """Leave out each conversation that has no fault but a turn whose end is not known."""
    kept = []
    for turns in conversations_of(tasks):
        played = [tries[task.task_id] for task in turns]
        is_stuck = any(all(outcome.stuck for outcome in own) for own in played)
        if not is_stuck or any(outcome.score != 1 for own in played for outcome in own):
            kept += turns
    return kept


def _mean(tasks: Sequence[Task], scores: Mapping[str, float]) -> float:
    """A labelled trace counts once, since a failed one gives only one task.

    An audited conversation goes as well as its worst turn, as its judge would have it.
    """
    units: dict[tuple[str, str | None], list[float]] = defaultdict(list)
    for turns in conversations_of(tasks):
        first = turns[0]
        is_labelled = first.label in ("passed", "failed") and first.start
        unit = ("trace", first.start) if is_labelled else ("task", first.task_id)
        units[unit].append(min(scores[task.task_id] for task in turns))
    return fmean(map(fmean, units.values()))


def wilson(share: float, n: float) -> tuple[float, float]:
    """Wilson's 95% interval."""
    middle = share + _Z**2 / (2 * n)
    half = _Z * math.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2))
    scale = 1 + _Z**2 / n
    return max(0.0, min(share, (middle - half) / scale)), min(
        1.0, max(share, (middle + half) / scale)
    )


def total(bills: Iterable[Bill]) -> Bill:
    sums: Counter[str] = Counter()
    for bill in bills:
        sums.update(bill.model_dump(exclude_none=True))
    return Bill.model_validate(sums)


def describe_tally(tally: Tally) -> str:
    lines = []
    if tally.score is not None and tally.interval is not None:
        low, high = tally.interval
        lines.append(f"Score     {tally.score:.3f} (95% interval {low:.2f} to {high:.2f})")
        lines += _what_the_score_means(tally)
    lines.append(f"Episodes  {tally.episodes:,}, for {tally.tasks:,} tasks")
    if tally.candidate_errors:
        lines.append(f"Errors    {tally.candidate_errors:,} by the harness, which count against it")
    if tally.infrastructure_errors:
        lines.append(f"Errors    {tally.infrastructure_errors:,} by the infrastructure, not scored")
    if tally.unknown_episodes:
        line = f"Unknown   {tally.unknown_episodes:,} episodes made a call the world cannot answer"
        if tally.score_if_unknown_fails != tally.score:
            line += f"; if they all fail, the score is {tally.score_if_unknown_fails:.3f}"
        lines.append(line)
    if tally.stuck_tasks:
        lines.append(
            f"          {tally.stuck_tasks:,} tasks are not in the score: "
            "the agent stopped at such a call, and passed by writing nothing"
        )
    if tally.assumed_episodes:
        lines.append(
            f"Assumed   {tally.assumed_episodes:,} episodes got an answer that is not exact"
        )
    return "\n".join([*lines, f"Bill      {tally.bill}"])


def _what_the_score_means(tally: Tally) -> list[str]:
    lines = []
    if len(tally.by_label) > 1:
        lines += [
            f"          {part.score:.3f} on {part.tasks:,} tasks from {label} traces"
            for label, part in tally.by_label.items()
        ]
    if tally.measures != "quality":
        scope = "on unlabelled traces, " if tally.measures == "mixed" else ""
        lines.append(
            f"Measures  {scope}only agreement with the recorded agent. "
            "To get labels: wmo audit --judge FILE.py:NAME"
        )
    return lines


def _independent(tasks: Sequence[Task]) -> float:
    """Kish's effective sample size, as if tasks of one group always passed or failed together."""
    sizes = Counter(task.group or task.task_id for task in tasks).values()
    return sum(sizes) ** 2 / sum(size**2 for size in sizes)
