"""Group failed traces by what was wrong with them, and find a finding by its name."""

from collections.abc import Collection, Iterable

from pydantic import BaseModel, computed_field

from wmo_core import UsageError, suggest
from wmo_tasks.faults import MAKES_THE_RIGHT_CALLS, pattern_of
from wmo_tasks.labelling import Decider, Labeller
from wmo_tasks.labels import Fault, TraceFacts

EXAMPLES = 3


class Example(BaseModel):
    """A trace of a finding. It may cite a `step`: a message's number, counted from 1."""

    trace: str
    reason: str
    step: int | None
    quote: str


class Finding(BaseModel):
    """Failed traces, by id, with one fault. Its tasks are judged by the `assertion`.

    `labelled_by` counts who failed them. Of those `with_right_calls`, a person's calls are checked.
    """

    name: str
    traces: list[str] = []
    assertion: str = ""
    labelled_by: dict[Decider, int] = {}
    with_right_calls: int = 0
    examples: list[Example] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def count(self) -> int:
        return len(self.traces)


def findings(labeller: Labeller, traces: Iterable[TraceFacts]) -> list[Finding]:
    """The findings, commonest first. A trace with several faults is in several."""
    found: dict[str, Finding] = {}
    for facts in traces:
        decision = labeller.decision(facts)
        if decision.by is None:
            continue
        first_of_each = {fault.name: fault for fault in reversed(decision.faults)}
        for name, fault in reversed(first_of_each.items()):
            if name not in found:
                found[name] = Finding(name=name)
            finding = found[name]
            finding.traces.append(facts.trace_id)
            finding.labelled_by[decision.by] = finding.labelled_by.get(decision.by, 0) + 1
            if decision.by != "person" or not finding.assertion:  # theirs is for one trace
                finding.assertion = fault.assertion
            finding.with_right_calls += fault.assertion == MAKES_THE_RIGHT_CALLS
            if len(finding.examples) < EXAMPLES:
                finding.examples.append(_example(facts.trace_id, fault))
    return sorted(found.values(), key=lambda finding: -finding.count)


def full_name(given: str, names: Collection[str]) -> str:
    """The finding of this name, or the only one whose name holds it. Case does not count."""
    if given in names:
        return given
    if not names:
        raise UsageError(
            f'there is no finding "{given}", as no task is from a failed trace. Run: wmo audit'
        )
    words = _plain(given)
    same = [name for name in names if _plain(name) == words]
    holding = [name for name in names if words and words in _plain(name)]
    but_for_numbers = [name for name in names if _plain(name) == _plain(pattern_of(given))]
    matches = same or holding or but_for_numbers
    if len(matches) == 1:
        return matches[0]
    if matches:
        listed = ", ".join(f'"{name}"' for name in sorted(matches))
        raise UsageError(f'"{given}" is in the names of several findings: {listed}. Give one.')
    raise UsageError(f'no task is of the finding "{given}". {suggest(given, names)}')


def _example(trace: str, fault: Fault) -> Example:
    step = None if fault.message is None else fault.message + 1
    return Example(trace=trace, reason=fault.reason, step=step, quote=fault.quote)


def _plain(name: str) -> str:
    return " ".join(name.casefold().split())
