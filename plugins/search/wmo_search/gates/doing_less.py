"""Keep an agent from winning by doing less.

A judge that looks for a mistake passes an agent that does nothing. Such an agent wins the tasks of
failed traces and loses those of passed ones, so it comes out ahead wherever most traces failed.
Here its wins are scaled down until the passed tasks, which guard the work, weigh as much. The
scale depends on the tasks alone and never on a result, so the test that follows stays valid.
"""

from collections.abc import Callable, Sequence

from wmo_core import Outcome, Task


class DoingLess:
    """`own_checks` is false if the user's judge stands in for the tasks' expected calls."""

    def __init__(self, groups: Sequence[Sequence[Task]], *, own_checks: bool) -> None:
        self._groups, self._own_checks = groups, own_checks
        at_risk = self._count(self._may_pass_idle)
        self._for_writes = _scale(self._count(self._demands_a_write), at_risk)
        self._for_calls = _scale(self._count(self._demands_a_call), at_risk)

    def weight(
        self, task: Task, opponent: Sequence[Outcome], challenger: Sequence[Outcome]
    ) -> float:
        """What a win of the challenger's on this task is worth, from 0 to 1."""
        if not self._may_pass_idle(task):
            return 1.0
        theirs = _tools(opponent)
        their_writes = theirs - set(task.harmless or [])
        weight = 1.0
        for outcome in challenger:
            # A refused call to another tool is nothing that was done in place of theirs.
            own = _tools([outcome], refused_too=False) | (_tools([outcome]) & theirs)
            if own - set(task.harmless or []) < their_writes:
                weight = min(weight, self._for_writes)
            elif theirs and not own:
                weight = min(weight, self._for_calls)
        return weight

    def _is_checked(self, task: Task) -> bool:
        return self._own_checks or bool(task.judges)

    def _may_pass_idle(self, task: Task) -> bool:
        """Only a task that was cut from a trace is in question: the others say what they mean."""
        if task.label is None:
            return False
        return not self._is_checked(task) or (task.label == "failed" and not task.expected)

    def _demands_a_call(self, task: Task) -> bool:
        return self._is_checked(task) and bool(task.expected)

    def _demands_a_write(self, task: Task) -> bool:
        writes = [call for call in task.expected or [] if call.name not in (task.harmless or [])]
        return self._is_checked(task) and bool(writes)

    def _count(self, holds: Callable[[Task], bool]) -> float:
        """As in the proof, each group counts once."""
        return sum(sum(map(holds, group)) / len(group) for group in self._groups)


def _scale(guarding: float, at_risk: float) -> float:
    return min(1.0, guarding / at_risk) if at_risk else 1.0


def _tools(outcomes: Sequence[Outcome], *, refused_too: bool = True) -> set[str]:
    steps = [step for outcome in outcomes if outcome.episode for step in outcome.episode.steps]
    return {step.action.name or "" for step in steps if refused_too or not step.observation.failed}
