"""What is shown of one trace: its words, what judges and people said, and the tasks it gives."""

from dataclasses import replace
from functools import cached_property
from itertools import islice

from wmo_core import PersonLabel, Remark, Trace, TraceRow
from wmo_tasks.label_store import read_labels
from wmo_tasks.labelling import Decision, Labeller
from wmo_tasks.labels import RULES_JUDGE, Correction, Labels, TraceFacts, short_name
from wmo_tasks.mining import Miner
from wmo_tasks.review.indexer import SMALL_WORLD, NumberedWorld
from wmo_tasks.review.lists import Lists
from wmo_tasks.right_calls import as_text
from wmo_tasks.traces import conversation


class TraceReader:
    """Reads single traces of a world, by their numbers."""

    def __init__(self, world: NumberedWorld) -> None:
        self._world = world

    def trace(self, number: int) -> Trace:
        return next(self._world.traces_after(number - 1))

    def quoted(self, number: int, fault: Remark) -> Remark:
        """A fault that cites a message but quotes nothing gets the whole message as its quote."""
        if fault.quote or fault.message is None:
            return fault
        cited = conversation(self.trace(number))[fault.message]
        parts = [cited.content, as_text(cited.tool_calls or None)]
        return replace(fault, quote="\n".join(part for part in parts if part))

    def miner_for(self, facts: TraceFacts, min_reward: float) -> Miner:
        """One with this trace's latest labels. It knows a large world only by its first traces."""
        first = self._first_traces
        keys = [facts.key, *(first.facts(trace).key for trace in first.traces)]
        labels = read_labels(self._world, judgements=keys)
        miner = Miner(self._world, min_reward, first.traces, labels)
        miner.roles = first.roles
        return miner

    @cached_property
    def _first_traces(self) -> Miner:
        traces = islice(self._world.traces(), SMALL_WORLD)
        labeller = Labeller(self._world, None, Labels())
        return Miner(self._world, None, filter(labeller.is_own, traces), Labels())


def up_to_date(row: TraceRow, decision: Decision) -> TraceRow:
    """The cached row, unless it is behind. Only its findings are named in view of all traces."""
    if (row.label, row.by) == (decision.label, decision.by):
        return row
    faults = [Remark(one.name, one.reason, one.message, one.quote) for one in decision.faults]
    return replace(row, label=decision.label, by=decision.by, faults=faults)


def judges_remarks(labels: Labels, facts: TraceFacts) -> list[Remark]:
    remarks = []
    for spec, judgement in labels.judgements_of(facts).items():
        name = "The audit's rules" if spec == RULES_JUDGE else short_name(spec)
        if model := labels.judges[spec].model:
            name += f" (model-labelled, by {model})"
        remarks.append(
            Remark(name, judgement.reason, judgement.wrong_message, score=judgement.score)
        )
    return remarks


def outdated_labels(labels: Labels, trace_id: str, lists: Lists) -> list[PersonLabel]:
    """Those given under this id to a text that no trace has now. Their steps may have moved."""
    of_this_id = [one for one in labels.corrections if one.trace == trace_id]
    keys = {one.key for one in of_this_id}
    gone = {key for key in keys if not lists.has_had_key(trace_id, key)}
    return [
        as_shown(one).model_copy(update={"message": None}) for one in of_this_id if one.key in gone
    ]


def as_shown(correction: Correction) -> PersonLabel:
    return PersonLabel(
        label=correction.label,
        note=correction.note,
        expected=as_text(correction.expected),
        message=correction.message,
        at=correction.at.strftime("%Y-%m-%d %H:%M UTC"),
    )
