"""The `Reviews` service."""

import threading
from dataclasses import replace
from itertools import takewhile

from wmo_core import (
    Context,
    FindingRow,
    PersonLabel,
    TraceList,
    TraceQuery,
    TraceReview,
    UsageError,
    Worlds,
    suggest,
)
from wmo_tasks import label_store
from wmo_tasks.correcting import correction_of
from wmo_tasks.findings import EXAMPLES
from wmo_tasks.labels import Correction, TraceFacts
from wmo_tasks.review.indexer import Indexer, NumberedWorld
from wmo_tasks.review.lists import Lists
from wmo_tasks.review.merging import merged
from wmo_tasks.review.reader import (
    TraceReader,
    as_shown,
    judges_remarks,
    outdated_labels,
    up_to_date,
)
from wmo_tasks.service import min_reward
from wmo_tasks.traces import conversation

FINDINGS_SHOWN = 50


class ReviewService:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._labelling = threading.Lock()
        self._opened: dict[str, tuple[Indexer, TraceReader]] = {}

    def findings(self, world: str, suspects: int) -> TraceList:
        indexer, reader = self._open(world)
        query = TraceQuery(label="unlabelled", suspects_first=True)
        with indexer.reading() as lists:
            found = _listed(lists, query, 0, suspects, indexer.pending())
            findings = [_with_examples(one, lists, reader) for one in found.findings]
        return replace(found, findings=findings, rows=[row for row in found.rows if row.signals])

    def traces(self, world: str, query: TraceQuery, skip: int, limit: int) -> TraceList:
        indexer, _ = self._open(world)
        with indexer.reading() as lists:
            return _listed(lists, query, skip, limit, indexer.pending())

    def trace(
        self, world: str, trace_id: str, number: int | None, query: TraceQuery
    ) -> TraceReview | None:
        indexer, reader = self._open(world)
        with indexer.reading() as lists:
            rows = lists.with_id(trace_id, number)
            if not rows and indexer.has_every_trace:
                raise UsageError(f'the agent of the world "{world}" has no trace "{trace_id}".')
            if not rows:
                return None
            row, *namesakes = rows
            trace = reader.trace(row.number)
            facts = TraceFacts.of(trace)
            miner = reader.miner_for(facts, indexer.min_reward)
            standing = miner.labels.correction_of(facts)
            return TraceReview(
                row=up_to_date(row, miner.decision(facts)),
                key=facts.key,
                system_prompt=trace.system_prompt,
                messages=conversation(trace),
                reward=trace.reward,
                judgements=judges_remarks(miner.labels, facts),
                labels=[as_shown(one) for one in miner.labels.corrections_of(facts)],
                standing=as_shown(standing) if standing else None,
                outdated_labels=outdated_labels(miner.labels, trace_id, lists),
                tasks=miner.tasks_of(trace),
                before=lists.neighbour(query, row.number, later=False),
                after=lists.neighbour(query, row.number, later=True),
                namesakes=namesakes,
                pending=indexer.pending(),
            )

    def label(self, world: str, trace_id: str, key: str, label: PersonLabel, seen: int) -> int:
        indexer, reader = self._open(world)
        with indexer.reading() as lists:
            row = lists.with_key(key)
            if row is None:
                raise UsageError(_why_not_found(trace_id, indexer, lists))
        trace = reader.trace(row.number)
        correction = correction_of(
            trace,
            indexer.world.tools,
            "clear" if label.label is None else label.label,
            note=label.note,
            expected=label.expected,
            message=label.message,
        )
        with self._labelling:
            return _add(indexer.world, TraceFacts.of(trace), correction, seen)

    def _open(self, name: str) -> tuple[Indexer, TraceReader]:
        """A world stays open until it is rebuilt, or reading it fails."""
        worlds = self._context.service(Worlds)
        # Only a listed name is opened, since `open` would take a path too.
        builds = {info.name: info.built for info in worlds.list()}
        if name not in builds:
            raise UsageError(f'there is no readable world "{name}". {suggest(name, builds)}')
        with self._lock:
            if name in self._opened:
                indexer, reader = self._opened[name]
                if indexer.world.info.built == builds[name] and not indexer.failure:
                    return indexer, reader
                del self._opened[name]
                indexer.close()
            world = worlds.open(name, model=False)
            if not isinstance(world, NumberedWorld):
                raise UsageError("another plugin keeps the worlds, and they cannot be reviewed.")
            self._opened[name] = Indexer(world, min_reward(self._context)), TraceReader(world)
            return self._opened[name]


def _why_not_found(trace_id: str, indexer: Indexer, lists: Lists) -> str:
    if lists.with_id(trace_id, None):
        return "the world was rebuilt, and this trace has changed. Read it again, and label it."
    if not indexer.has_every_trace:
        return "the world was rebuilt, and its traces are still being read. Try again shortly."
    return "the world was rebuilt, and no longer has a trace with this id."


def _add(world: NumberedWorld, facts: TraceFacts, given: Correction, seen: int) -> int:
    """Store a label with what it keeps of unseen ones, and count those that the trace now has."""
    before = _corrections(world, facts)
    shown = before[seen - 1] if 0 < seen <= len(before) else None
    stored = merged(given, shown, before[seen:])
    label_store.add_corrections(world, [stored])
    after = _corrections(world, facts)
    # Another process may have written between the reading and the writing.
    # The store only appends, so what should have been kept of theirs takes a further label.
    if after[-1].at == stored.at:
        completed = stored
        for other in takewhile(lambda one: one.label, reversed(after[len(before) : -1])):
            completed = merged(completed, shown, [other])
        if completed != stored:
            label_store.add_corrections(world, [completed])
    return len(after)


def _corrections(world: NumberedWorld, facts: TraceFacts) -> list[Correction]:
    return label_store.read_labels(world, judgements=False).corrections_of(facts)


def _listed(lists: Lists, query: TraceQuery, skip: int, limit: int, pending: str) -> TraceList:
    findings = lists.findings(FINDINGS_SHOWN)
    return TraceList(
        rows=lists.page(query, skip, limit),
        matching=lists.count(query),
        labels=lists.label_counts(),
        findings=findings,
        more_findings=lists.count_findings() - len(findings),
        pending=pending,
    )


def _with_examples(finding: FindingRow, lists: Lists, reader: TraceReader) -> FindingRow:
    examples = []
    for row in lists.page(TraceQuery(finding=finding.name), 0, EXAMPLES):
        own = [reader.quoted(row.number, one) for one in row.faults if one.name == finding.name]
        examples.append(replace(row, faults=own))
    return replace(finding, examples=examples)
