"""Pass an episode that makes the expected calls, no other write, and says the required outputs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import AfterValidator, BaseModel

from wmo_core import Action, ActionKind, Context, Episode, Observation, Task, Verdict, steps_in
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
    harmless = set(task.harmless or [])
    expected = [_less(Action.of(call), ignore) for call in task.expected or []]
    wanted = Counter(action.key() for action in expected)
    allowed = Counter(_less(Action.of(call), ignore).key() for call in task.optional)
    refused_before = {
        _less(step.action, ignore).key()
        for step in steps_in(task.reference)
        if step.observation.is_error and not task.conversation
    }
    extra = []
    # Calls that went through come first, so that a refused try never takes the place of one.
    for step in sorted(episode.steps, key=lambda step: refused(step.observation)):
        if step.action.kind != ActionKind.TOOL_CALL:
            continue
        action = _less(step.action, ignore)
        key = action.key()
        if wanted[key] and action.name in harmless:
            wanted[key] = 0  # reading a thing once is enough
        elif wanted[key] and (not refused(step.observation) or key in refused_before):
            wanted[key] -= 1
        elif allowed[key]:
            allowed[key] -= 1
        else:
            extra.append((action, step.observation))
    missing = []
    for action in expected:
        if wanted[key := action.key()]:
            missing.append(action)
            wanted[key] = 0 if action.name in harmless else wanted[key] - 1
    return missing, extra


def refused(observation: Observation) -> bool:
    """Whether the call is known to have changed nothing. A guessed refusal is not knowledge."""
    return observation.is_error and observation.metadata.get("source") not in ("unknown", "model")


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
    return _less(action, {f"{action.name}.{other}" for other in action.arguments if other != name})


def _less(action: Action, ignore: frozenset[str] | set[str]) -> Action:
    kept = {k: v for k, v in action.arguments.items() if f"{action.name}.{k}" not in ignore}
    return action.model_copy(update={"arguments": kept})


def _call(action: Action) -> str:
    arguments = ", ".join(f"{name}={show(value)}" for name, value in action.arguments.items())
    return f"{action.name}({arguments or action.content or ''})"
