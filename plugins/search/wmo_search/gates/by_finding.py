"""A proof's contests, taken a finding at a time."""

from collections.abc import Collection, Sequence
from statistics import fmean

from wmo_core import FindingChange, Task
from wmo_search.gates.readings import Contest
from wmo_search.statistics import is_gain

GUARDS = "passed traces"

Groups = Sequence[Sequence[Contest]]


def only(groups: Groups, task_ids: Collection[str]) -> list[list[Contest]]:
    """The contests that have one of these tasks as a turn, still in their groups."""
    narrowed = [[one for one in group if one.has_any_of(task_ids)] for group in groups]
    return [group for group in narrowed if group]


def changes(groups: Groups, tasks: Sequence[Task], aim: str | None) -> list[FindingChange]:
    """The `aim` first, then the other findings from the largest down, and last the guards."""
    members: dict[str, set[str]] = {}
    for task in tasks:
        for name in task.findings:
            members.setdefault(name, set()).add(task.task_id)
    if not members:
        return []
    found = []
    for name, task_ids in members.items():
        if own := only(groups, task_ids):
            found.append(_change(name, own))
    found.sort(key=lambda change: (change.name != aim, -change.tasks, change.name))
    passed = {task.task_id for task in tasks if task.label == "passed"}
    if guards := only(groups, passed):
        found.append(_change(GUARDS, guards, guard=True))
    return found


def _change(name: str, groups: Groups, *, guard: bool = False) -> FindingChange:
    contests = [contest for group in groups for contest in group]
    return FindingChange(
        name=name,
        guard=guard,
        tasks=len(contests),
        before=fmean(fmean(map(_before, group)) for group in groups),
        after=fmean(fmean(map(_after, group)) for group in groups),
        fixed_tasks=[one.task_id for one in contests if one.is_fixed],
        broken_tasks=[one.task_id for one in contests if one.is_broken],
        in_doubt=sum(any(one.doubts) for one in contests),
        discounted=sum(is_gain(one.sure_lead) and one.weight < 1 for one in contests),
    )


def _before(contest: Contest) -> float:
    opponent = contest.opponent
    return opponent.high if opponent.scored is None else opponent.scored


def _after(contest: Contest) -> float:
    """Only the lead that the proof counts is added, so no doubt or idleness looks like a fix."""
    return max(0.0, _before(contest) + contest.counted_lead)
