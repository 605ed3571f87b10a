"""Read a world that world-model-optimizer 0.2.0 built. It kept steps, and not their traces."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from wmo_core import Step, Trace
from wmo_world.database import damaged
from wmo_world.folders import OLD_STEPS
from wmo_world.tool_names import verb_effect

# Most of its readers name a span by the start of the trace's id and a rising number.
_SPAN = re.compile(r"(?:\d{12}-)?(?P<trace>.{1,12})(?P<number>[0-9a-f]{6})[at]")


def old_traces(folder: Path) -> Iterator[Trace]:
    steps: list[Step] = []
    first = 1
    with (folder / OLD_STEPS).open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                step = Step.model_validate_json(line)
            except ValidationError as error:
                raise damaged(folder, f"line {number} of {OLD_STEPS} is unreadable") from error
            if steps and _begins_anew(step, steps):
                yield _trace(first, steps)
                steps, first = [], number
            steps.append(step)
    if steps:
        yield _trace(first, steps)


def _begins_anew(step: Step, earlier: Sequence[Step]) -> bool:
    if step.task != earlier[-1].task:
        return True
    old, new = _span_of(earlier[-1]), _span_of(step)
    if old and new:
        return old["trace"] != new["trace"] or new["number"] <= old["number"]
    # Another trial of the same task: the first step comes round again, with the same result.
    return (step.action, step.observation) == (earlier[0].action, earlier[0].observation)


def _span_of(step: Step) -> re.Match[str] | None:
    return _SPAN.fullmatch(step.raw_span_ids[0]) if step.raw_span_ids else None


def _trace(line: int, steps: Sequence[Step]) -> Trace:
    # The agent's last word is stored as a message with no result, and is no step of the world.
    kept = [step for step in steps if step.action.name or step.observation.content]
    last = {step.observation.content: step for step in kept}
    for step in kept:
        if _is_borrowed(step, last[step.observation.content]):
            step.observation.metadata["cut"] = True
    return Trace(trace_id=f"line-{line}", steps=kept, task=steps[0].task, source="wmo-0.2")


def _is_borrowed(step: Step, later: Step) -> bool:
    """Where two calls had one id, 0.2.0 gave both the later result. That one is not believed."""
    tool, later_tool = step.action.name or "", later.action.name or ""
    if tool != later_tool:
        # A write may well return what a later read or write does.
        return verb_effect(tool) != "write" or verb_effect(later_tool) is None
    return step.action != later.action and isinstance(step.observation.value, dict)
