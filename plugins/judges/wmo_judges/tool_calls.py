"""Pass an episode that makes the expected calls, no other write, and says the required outputs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import AfterValidator, BaseModel

from wmo_core import Action, ActionKind, Context, Episode, Observation, Task, Verdict, steps_in
from wmo_judges.comparing import Comparer
from wmo_judges.lookups import missing_lookups
from wmo_judges.outputs import show, unsaid


def _tool_and_argument(text: str) -> str:
    if not all(text.rpartition(".")[::2]):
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
        missing, extra = compare(task, episode, self._ignore)
        faults = describe_faults(missing, extra, task.harmless or [])
        faults += [f"never said {show(text)}" for text in unsaid(task.outputs, episode)]
        if faults:
            return Verdict(score=0.0, reason="; ".join(faults))
        return Verdict(score=1.0, reason="made every expected call, and no other write")


def compare(
    task: Task, episode: Episode, ignore: frozenset[str]
) -> tuple[list[Action], list[tuple[Action, Observation]]]:
    """The expected calls that were not made, and the calls that nothing asked for."""
    comparer, harmless = Comparer(task, ignore), set(task.harmless or [])
    recorded = [] if task.conversation else steps_in(task.reference)
    worked = {comparer.key(step.action) for step in recorded if not step.observation.failed}
    refused_before = {comparer.key(step.action) for step in recorded} - worked

    # A write that was refused changed nothing, so all that it did was to find something out.
    writes: list[Action] = []
    lookups: list[Action] = []
    for action in map(Action.of, task.expected or []):
        changes_nothing = action.name in harmless or comparer.key(action) in refused_before
        (lookups if changes_nothing else writes).append(action)

    wanted = Counter(map(comparer.key, writes))
    allowed = Counter(map(comparer.key, [*map(Action.of, task.optional), *lookups]))
    extra = []
    for step in episode.steps:
        if step.action.kind != ActionKind.TOOL_CALL:
            continue
        key, went_through = comparer.key(step.action), not refused(step.observation)
        if wanted[key] and went_through:
            wanted[key] -= 1
        elif allowed[key] and went_through:
            allowed[key] -= 1
        else:
            extra.append((comparer.essence(step.action), step.observation))

    missing = missing_lookups(task, lookups, episode, comparer, wrote=bool(writes))
    for action in writes:
        if wanted[key := comparer.key(action)]:
            missing.append(action)
            wanted[key] -= 1
    # A look-up's query is worth showing, since it is the likely cause.
    return [a if a.name in harmless else comparer.essence(a) for a in missing], extra


def refused(observation: Observation) -> bool:
    """Whether the call is known to have changed nothing. A guessed refusal is not knowledge."""
    return observation.failed and observation.metadata.get("source") not in ("unknown", "model")


def describe_faults(
    missing: Sequence[Action], extra: Iterable[tuple[Action, Observation]], harmless: Sequence[str]
) -> list[str]:
    """A phrase for each fault. A missing call is told together with the nearest try at it."""
    faults, others = [], list(extra)
    for action in missing:
        fault = f"missing {_call(action)}"
        if tries := [other for other in others if other[0].name == action.name]:
            nearest, seen = min(tries, key=lambda other: len(_differences(action, other[0])))
            others.remove((nearest, seen))
            how = ", ".join(_differences(action, nearest)) or "those arguments"
            fault += f": it was called with {how}"
            if refused(seen):
                fault += f", and refused: {show(seen.content)}"
        faults.append(fault)
    return faults + [
        f"extra write {_call(action)}"
        for action, seen in others
        if action.name not in harmless and not refused(seen)
    ]


def _differences(wanted: Action, made: Action) -> list[str]:
    if made.content != wanted.content:
        return [f"the arguments {show(made.content or made.arguments)}"]
    return [
        f"{name}={show(made.arguments[name])}" if name in made.arguments else f"no {name}"
        for name in {**wanted.arguments, **made.arguments}
        if _only(wanted, name).key() != _only(made, name).key()
    ]


def _only(action: Action, name: str) -> Action:
    return action.without({f"{action.name}.{other}" for other in action.arguments if other != name})


def _call(action: Action) -> str:
    arguments = ", ".join(f"{name}={show(value)}" for name, value in action.arguments.items())
    return f"{action.name}({arguments or action.content or ''})"
