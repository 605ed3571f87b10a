"""File every step under its state, and measure how far each scope of state can be trusted.

A state is the writes so far that could touch a call. Where a tool's results differed in states
that looked equal, a stricter scope is tried; where that fails too, as for a clock,
nothing is replayed.

In a world that drifts, one trace's result is no longer presumed to hold for another. Trust must be
earned there, by traces that started differently and still agreed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import NamedTuple

from pydantic import BaseModel, Field

from wmo_core import Observation, World
from wmo_world.calls import Call, calls_of, digest
from wmo_world.dependencies import Dependencies
from wmo_world.drift import records_drift
from wmo_world.starts import origin_of
from wmo_world.states import Scope, StateKey, state_key
from wmo_world.trust import TrackRecord, traces_needed
from wmo_world.volatile import masked

# `calls` has each call's result in the least changed world, and `answers` its result by state.
SCHEMA = """
CREATE TABLE results (id INTEGER PRIMARY KEY, content TEXT, is_error INTEGER);
CREATE TABLE calls (key BLOB PRIMARY KEY, result INTEGER) WITHOUT ROWID;
CREATE TABLE answers (key BLOB PRIMARY KEY, result INTEGER, seen INTEGER) WITHOUT ROWID;
CREATE TABLE learned (json TEXT);
"""
_MOST_WRITES_COUNTED = 50
_RANDOM_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24,}")


class Learned(BaseModel, populate_by_name=True):
    """What the `recorded` rung knows of when to replay. The aliases are the stored names."""

    dependencies: Dependencies = Field(alias="reach")
    # For a tool and a scope, how many traces must agree before they are believed.
    traces_needed: dict[str, dict[Scope, int]] = Field(default={}, alias="needed")
    # Tools whose results differ between episodes.
    varying: set[str] = set()
    # Tools whose results may differ even within an episode, and those that were seen to.
    unrepeatable: set[str] = Field(default=set(), alias="restless")
    clocks: set[str] = set()
    # Whether the traces start in different states.
    drifts: bool = False


class _RecordedStep(NamedTuple):
    """A call, the writes before it, and the number, task and origin of its trace."""

    call: Call
    writes: Sequence[Call]
    trace: int
    task: str | None
    origin: str


class _LeastChanged(NamedTuple):
    """The id of a call's result, from the step that had the fewest writes before it."""

    result: int
    writes: int


@dataclass(slots=True)
class _Agreement:
    """The latest result of a call in one state, its trace, and how many traces have agreed."""

    result: int
    trace: int
    traces: int = 1
    is_disputed: bool = False


class _Results:
    """The table of results, in which each different one is stored once."""

    def __init__(self, database: Connection) -> None:
        self._database = database
        self._ids: dict[bytes, int] = {}

    def store(self, call: Call) -> int:
        """The id of the call's result."""
        key = digest(call.result, str(call.observation.is_error))
        if key not in self._ids:
            self._ids[key] = len(self._ids)
            row = self._ids[key], call.result, call.observation.is_error
            self._database.execute("INSERT INTO results VALUES (?, ?, ?)", row)
        return self._ids[key]

    def text(self, result: int) -> str:
        query = "SELECT content FROM results WHERE id = ?"
        text: str = self._database.execute(query, (result,)).fetchone()[0]
        return text

    def matches(self, result: int, call: Call) -> bool:
        return Observation(content=self.text(result)).matches(call.observation)

    def differs_in_substance(self, result: int, call: Call) -> bool:
        """Whether the call's result differs from a stored one in more than times and random ids."""
        return not self.matches(result, call) and masked(self.text(result)) != masked(call.result)


class _InitialReads:
    """A comparison of the reads that traces made before any write, to see if records drift."""

    def __init__(self, results: _Results) -> None:
        self._results = results
        self._latest: dict[bytes, _Agreement] = {}
        self._changed: dict[bytes, str] = {}
        self._clocks: set[str] = set()

    def add(self, step: _RecordedStep, result: int) -> None:
        call = step.call
        latest = self._latest.get(call.key)
        self._latest[call.key] = _Agreement(result, step.trace)
        if latest is None or latest.result == result:
            return
        if self._results.differs_in_substance(latest.result, call):
            self._changed[call.key] = call.tool
            if latest.trace == step.trace:
                self._clocks.add(call.tool)

    def changed(self) -> dict[bytes, str]:
        """The key and the tool of each read that differed between traces, and is no clock."""
        return {key: tool for key, tool in self._changed.items() if tool not in self._clocks}


class _Filing:
    """One pass over the steps, which files their results under the states of one scope."""

    def __init__(self, results: _Results, learned: Learned) -> None:
        self._results = results
        self._learned = learned
        self._origins: set[tuple[bytes, str]] = set()
        self.agreements: dict[bytes, _Agreement] = {}
        self.track_records: dict[str, dict[Scope, TrackRecord]] = defaultdict(
            lambda: defaultdict(TrackRecord)
        )
        # Tools that gave a result again at least once, and writes that gave a random id.
        self.repeated: set[str] = set()
        self.giving_random_ids: set[str] = set()

    def add(self, step: _RecordedStep, state: StateKey) -> None:
        call = step.call
        result = self._results.store(call)
        track_record = self.track_records[call.tool][state.scope]
        if self._learned.dependencies.writes(call) and _gives_a_random_id(call):
            self.giving_random_ids.add(call.tool)
        is_a_new_origin = self._note_origin(step, state)
        known = self.agreements.get(state.key)
        if known is None:
            self.agreements[state.key] = _Agreement(result, step.trace)
            return
        if known.result == result or self._results.matches(known.result, call):
            self.repeated.add(call.tool)
            if not known.is_disputed and known.trace != step.trace and is_a_new_origin:
                track_record.confirmed[known.traces] += 1
                known.traces += 1
        else:
            if known.trace == step.trace:
                self._learned.unrepeatable.add(call.tool)
                self._learned.clocks.add(call.tool)
            if not known.is_disputed:
                track_record.contradicted[known.traces] += 1
                known.is_disputed = True
        known.trace = step.trace
        known.result = result

    def _note_origin(self, step: _RecordedStep, state: StateKey) -> bool:
        """Whether the step's origin is new for this state.

        Trials of one task start alike, so in a world that drifts they count as one trace.
        """
        if not self._learned.drifts:
            return True
        is_new = (state.key, step.origin) not in self._origins
        self._origins.add((state.key, step.origin))
        return is_new


class Recorder:
    """The writer of the `recorded` rung's database."""

    def __init__(
        self, world: World, dependencies: Dependencies, database: Connection, *, drifts: bool
    ) -> None:
        """`drifts` is what is known beforehand. The steps themselves may show it too."""
        self._world = world
        self._dependencies = dependencies
        self._database = database
        self._results = _Results(database)
        self._learned = Learned(reach=dependencies, drifts=drifts)
        self._least_changed: dict[bytes, _LeastChanged] = {}
        # The one read that changed, in a world that is otherwise steady. It is never replayed.
        self._outliers: set[bytes] = set()

    def record(self) -> None:
        self._survey()
        varying = self._record_by_touching_writes()
        if not self._learned.drifts:
            self._record_in_stricter_scopes(varying)
        text = self._learned.model_dump_json(by_alias=True)
        self._database.execute("INSERT INTO learned VALUES (?)", (text,))

    def _survey(self) -> None:
        """Save what each call shows in the least changed world, and see if the records drift."""
        different_calls: Counter[str] = Counter()
        initial_reads = _InitialReads(self._results)
        for step in self._steps():
            call = step.call
            result = self._results.store(call)
            writes = min(len(step.writes), _MOST_WRITES_COUNTED)
            known = self._least_changed.get(call.key)
            if known is None:
                different_calls[call.tool] += 1
            if known is None or writes < known.writes:
                self._least_changed[call.key] = _LeastChanged(result, writes)
            if not writes and self._dependencies.effects.get(call.tool) == "read":
                initial_reads.add(step, result)
        rows = ((key, least.result) for key, least in sorted(self._least_changed.items()))
        self._database.executemany("INSERT INTO calls VALUES (?, ?)", rows)

        changed = initial_reads.changed()
        if records_drift(Counter(changed.values()), different_calls):
            self._learned.drifts = True
        if not self._learned.drifts:
            self._outliers = set(changed)

    def _record_by_touching_writes(self) -> set[str]:
        """File every step in the widest scope. Returns the tools whose results vary in it."""
        learned = self._learned
        filing = self._file(Scope.TOUCHING_WRITES)
        if learned.drifts:
            # Where records drift, results that never agree between traces are no sign of a clock.
            learned.varying = self._set_trust(filing, presumed=set())
        else:
            new_each_time = filing.giving_random_ids - filing.repeated
            presumed = set(filing.track_records) - new_each_time
            learned.varying = self._set_trust(filing, presumed)
            learned.unrepeatable |= learned.varying - filing.repeated
        return learned.varying

    def _record_in_stricter_scopes(self, varying: set[str]) -> None:
        """File these tools' steps again, in case it is other writes or the task that they obey."""
        for scope in (Scope.ALL_WRITES, Scope.ALL_WRITES_AND_TASK):
            if varying:
                varying = self._set_trust(self._file(scope, varying), presumed=set())

    def _file(self, scope: Scope, tools: set[str] | None = None) -> _Filing:
        """Save the result of each state on which all the steps in it agree."""
        filing = _Filing(self._results, self._learned)
        for step in self._steps(tools):
            call = step.call
            if call.key in self._outliers:
                continue
            shown = ""
            if scope == Scope.TOUCHING_WRITES and step.writes:
                shown = self._results.text(self._least_changed[call.key].result)
            state = state_key(scope, self._dependencies, call, shown, step.writes, step.task)
            filing.add(step, state)
        rows = (
            (key, agreement.result, agreement.traces)
            for key, agreement in sorted(filing.agreements.items())
            if not agreement.is_disputed
        )
        self._database.executemany("INSERT INTO answers VALUES (?, ?, ?)", rows)
        return filing

    def _set_trust(self, filing: _Filing, presumed: set[str]) -> set[str]:
        """Set how many traces each tool needs. Returns the tools for which one is not enough."""
        varying = set()
        for tool, records in filing.track_records.items():
            needed = traces_needed(records, is_presumed=tool in presumed)
            self._learned.traces_needed.setdefault(tool, {}).update(needed)
            if any(needed.get(scope) != 1 for scope in records):
                varying.add(tool)
        return varying

    def _steps(self, tools: set[str] | None = None) -> Iterator[_RecordedStep]:
        """Each step with a reliable result, of these tools or else of all."""
        for number, trace in enumerate(self._world.traces(messages=False)):
            origin = origin_of(trace) if self._learned.drifts else ""
            writes: list[Call] = []
            for call in calls_of(trace.steps):
                if call.is_reliable and (tools is None or call.tool in tools):
                    yield _RecordedStep(call, writes, number, trace.task, origin)
                if self._dependencies.writes(call):
                    writes.append(call)


def _gives_a_random_id(call: Call) -> bool:
    """Whether the result opens with a random-looking id that the call did not give."""
    found = _RANDOM_ID.search(call.result, 0, 120)
    return found is not None and found[0] not in call.values
