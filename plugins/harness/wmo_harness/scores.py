"""What the outcomes of `wmo run` add up to."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from pydantic import BaseModel

from wmo_core import Bill, Outcome, Task

_Z = 1.959964


class Tally(BaseModel):
    """`score` is None if no episode was judged. `stopped` says why not every task was played."""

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
    if tries := counted.values():
        score = fmean(fmean(o.score or 0 for o in some) for some in tries)
        cautious = fmean(fmean(0 if o.unknown else o.score or 0 for o in some) for some in tries)
        interval = wilson(score, _independent([t for t in tasks if t.task_id in counted]))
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
    )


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
    return "\n".join([*lines, f"Bill      {tally.bill}"])


def _independent(tasks: Sequence[Task]) -> float:
    """Kish's effective sample size, as if tasks of one group always passed or failed together."""
    sizes = Counter(task.group or task.task_id for task in tasks).values()
    return sum(sizes) ** 2 / sum(size**2 for size in sizes)
