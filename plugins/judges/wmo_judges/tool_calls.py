"""Pass an episode that makes the expected calls, no other write, and says the required outputs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BaseModel

from wmo_core import Action, ActionKind, Context, Episode, Observation, Task, Verdict, steps_in
from wmo_judges.comparing import Comparer
from wmo_judges.lookups import missing_lookups
from wmo_judges.outputs import show, unsaid


class UnexpectedCall(NamedTuple):
    """A call that nothing asked for, or that was refused, with its result."""

    action: Action
    result: Observation


def _tool_and_argument(text: str) -> str:
    tool, _, argument = text.rpartition(".")
    if not tool or not argument:
        raise ValueError('write it as "TOOL.ARGUMENT"')
    return text


class ToolCallJudge:
    class Options(BaseModel):
        ignore: list[Annotated[str, AfterValidator(_tool_and_argument)]] = []

    def __init__(self, context: Context) -> None:
        self._ignore = frozenset(context.options.ignore)

    def judge(self, task: Task, episode: Episode) -> Verdict:
        if task.expected is None:
            return Verdict(score=None, reason='the task lists no "expected" calls to judge by')
        missing, unexpected = compare(task, episode, self._ignore)
        faults = describe_faults(missing, unexpected, task.harmless or [])
        faults += [f"never said {show(text)}" for text in unsaid(task.outputs, episode)]
        if faults:
            return Verdict(score=0.0, reason="; ".join(faults))
        return Verdict(score=1.0, reason="made every expected call, and no other write")


def compare(
    task: Task, episode: Episode, ignore: frozenset[str]
) -> tuple[list[Action], list[UnexpectedCall]]:
    """The expected calls that were not made, and the calls that nothing asked for."""
    comparer = Comparer(task, ignore)
    writes, lookups = _writes_and_lookups(task, comparer)
    optional = [Action.of(call) for call in task.optional]
    still_wanted = Counter(map(comparer.key, writes))
    still_allowed = Counter(map(comparer.key, [*optional, *lookups]))
    unexpected = []
    for step in episode.steps:
        if step.action.kind != ActionKind.TOOL_CALL:
            continue
        key = comparer.key(step.action)
        went_through = not refused(step.observation)
        if went_through and still_wanted[key]:
            still_wanted[key] -= 1
        elif went_through and still_allowed[key]:
            still_allowed[key] -= 1
        else:
            unexpected.append(UnexpectedCall(comparer.normalised(step.action), step.observation))

    missing = []
    for action in missing_lookups(task, lookups, episode, comparer, wrote=bool(writes)):
        # A read keeps its query, which is worth showing since it is the likely cause.
        is_a_read = action.name in (task.harmless or [])
        missing.append(action if is_a_read else comparer.normalised(action))
    for action in writes:
        key = comparer.key(action)
        if still_wanted[key]:
            still_wanted[key] -= 1
            missing.append(comparer.normalised(action))
    return missing, unexpected


def _writes_and_lookups(task: Task, comparer: Comparer) -> tuple[list[Action], list[Action]]:
    """The expected calls that change something, and those that do not.

    A write that was only ever refused in the trace changed nothing, so it counts as a look-up.
    """
    recorded = [] if task.conversation else steps_in(task.reference)
    worked = {comparer.key(step.action) for step in recorded if not step.observation.failed}
    only_refused = {comparer.key(step.action) for step in recorded} - worked
    writes, lookups = [], []
    for action in map(Action.of, task.expected or []):
        if action.name in (task.harmless or []) or comparer.key(action) in only_refused:
            lookups.append(action)
        else:
            writes.append(action)
    return writes, lookups


def refused(observation: Observation) -> bool:
    """Whether the call is known to have changed nothing. A guessed refusal is not knowledge."""
    return observation.failed and observation.metadata.get("source") not in ("unknown", "model")


def describe_faults(
    missing: Sequence[Action], unexpected: Iterable[UnexpectedCall], harmless: Sequence[str]
) -> list[str]:
    """A phrase for each fault. A missing call is told together with the nearest try at it."""
    faults = []
    unexplained = list(unexpected)
    for action in missing:
        fault = f"missing {_call(action)}"
        tries = [call for call in unexplained if call.action.name == action.name]
        if tries:
            nearest = min(tries, key=lambda call: len(_differences(action, call.action)))
            unexplained.remove(nearest)
            how = ", ".join(_differences(action, nearest.action)) or "those arguments"
            fault += f": it was called with {how}"
            if refused(nearest.result):
                fault += f", and refused: {show(nearest.result.content)}"
        faults.append(fault)
    for action, result in unexplained:
        if action.name not in harmless and not refused(result):
            faults.append(f"extra write {_call(action)}")
    return faults


def _differences(wanted: Action, made: Action) -> list[str]:
    """A phrase for each argument in which the call that was `made` differs."""
    if made.content != wanted.content:
        return [f"the arguments {show(made.content or made.arguments)}"]
    differences = []
    for name in wanted.arguments | made.arguments:
        if _only(wanted, name).key() == _only(made, name).key():
            continue
        if name in made.arguments:
            differences.append(f"{name}={show(made.arguments[name])}")
        else:
            differences.append(f"no {name}")
    return differences


def _only(action: Action, name: str) -> Action:
    """The call with just this one of its arguments."""
    return action.without({f"{action.name}.{other}" for other in action.arguments if other != name})


def _call(action: Action) -> str:
    arguments = ", ".join(f"{name}={show(value)}" for name, value in action.arguments.items())
    return f"{action.name}({arguments or action.content or ''})"
