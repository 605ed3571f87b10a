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
from enum import IntEnum
from sqlite3 import Connection
from typing import NamedTuple

from pydantic import BaseModel, Field

from wmo_core import Observation, World
from wmo_world.calls import Call, calls_of, digest
from wmo_world.dependencies import Dependencies
from wmo_world.drift import records_drift
from wmo_world.starts import origin_of
from wmo_world.volatile import masked

SCHEMA = """
CREATE TABLE results (id INTEGER PRIMARY KEY, content TEXT, is_error INTEGER);
CREATE TABLE calls (key BLOB PRIMARY KEY, result INTEGER) WITHOUT ROWID;
CREATE TABLE answers (key BLOB PRIMARY KEY, result INTEGER, seen INTEGER) WITHOUT ROWID;
CREATE TABLE learned (json TEXT);
"""
_ACCURACY = 0.99
_PROOF = 30
_RANDOM = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24,}")

# How often a result that this many traces had agreed on was, or was not, given again.
Trials = Counter[tuple[int, bool]]


class Scope(IntEnum):
    """What makes two states equal. A state that no write touches is judged apart from the rest."""

    UNTOUCHED = 0
    TOUCHING_WRITES = 1
    ALL_WRITES = 2
    ALL_WRITES_AND_TASK = 3


class Learned(BaseModel, populate_by_name=True):
    """`needed` says, for a tool and a scope, how many traces must agree before they are believed.

    A `varying` tool's results differ between episodes, and a `restless` one's may even within
    one. A `clock` was seen to.
    The world `drifts` if its traces start in different states.
    """

    dependencies: Dependencies = Field(alias="reach")
    needed: dict[str, dict[Scope, int]] = {}
    varying: set[str] = set()
    restless: set[str] = set()
    clocks: set[str] = set()
    drifts: bool = False


class _Source(NamedTuple):
    """The trace that a step is from."""

    number: int
    task: str | None
    origin: str


@dataclass(slots=True)
class _Answer:
    result: int
    trace: int
    seen: int = 1
    disputed: bool = False


def state_key(
    scope: Scope,
    dependencies: Dependencies,
    call: Call,
    shown: str,
    history: Sequence[Call],
    task: str | None,
) -> tuple[Scope, bytes]:
    """The key of a call in its state, and the scope that the key belongs to."""
    if scope == Scope.TOUCHING_WRITES:
        writes = [history[index] for index in dependencies.touching(call, shown, history)]
        scope = scope if writes else Scope.UNTOUCHED
    else:
        writes = [write for write in history if dependencies.writes(write)]
    label = f"{scope:d}{task if scope == Scope.ALL_WRITES_AND_TASK else ''}"
    return scope, digest(label, call.key, *(write.outcome for write in writes))


class Recorder:
    def __init__(
        self, world: World, dependencies: Dependencies, database: Connection, *, drifts: bool
    ) -> None:
        """`drifts` is what is known beforehand. The steps themselves may show it too."""
        self._world, self._dependencies, self._database = world, dependencies, database
        self._results: dict[bytes, int] = {}
        self._shown: dict[bytes, tuple[int, int]] = {}
        self._learned = Learned(reach=dependencies, drifts=drifts)
        # The one record that changed, in a world that is otherwise steady.
        self._forgiven: set[bytes] = set()

    def record(self) -> Learned:
        self._survey()
        rows = ((key, self._shown[key][1]) for key in sorted(self._shown))
        self._database.executemany("INSERT INTO calls VALUES (?, ?)", rows)
        doubted = self._file(Scope.TOUCHING_WRITES, None)
        for scope in () if self._learned.drifts else (Scope.ALL_WRITES, Scope.ALL_WRITES_AND_TASK):
            doubted = doubted and self._file(scope, doubted)
        return self._learned

    def _survey(self) -> None:
        """Note what each call shows in the least changed world, and whether the records drift."""
        changed: dict[bytes, str] = {}
        records: Counter[str] = Counter()
        latest: dict[bytes, tuple[int, int]] = {}
        clocks = set()
        for source, call, history in self._steps(None):
            depth, known, stored = len(history[:50]), self._shown.get(call.key), self._store(call)
            if known is None or depth < known[0]:
                self._shown[call.key] = depth, stored
                records[call.tool] += known is None
            if history or self._dependencies.effects.get(call.tool) != "read":
                continue
            trace, result = latest.get(call.key, (source.number, stored))
            if result != stored and self._differs(call, result):
                changed[call.key] = call.tool
                clocks.update([call.tool] if trace == source.number else [])
            latest[call.key] = source.number, stored
        changed = {key: tool for key, tool in changed.items() if tool not in clocks}
        self._learned.drifts |= records_drift(Counter(changed.values()), records)
        self._forgiven = set() if self._learned.drifts else set(changed)

    def _differs(self, call: Call, result: int) -> bool:
        """Whether the call's result differs from a stored one in more than times and random ids."""
        stored = self._stored(result)
        if stored.matches(call.observation):
            return False
        return masked(stored.content) != masked(call.result)

    def _file(self, scope: Scope, tools: set[str] | None) -> set[str]:
        """Returns the tools that this scope does not explain."""
        answers: dict[bytes, _Answer] = {}
        trials: dict[str, dict[Scope, Trials]] = defaultdict(lambda: defaultdict(Counter))
        minting, steady, first = set(), set(), scope == Scope.TOUCHING_WRITES
        drifts = self._learned.drifts
        witnessed: set[tuple[bytes, str]] = set()
        for (number, task, origin), call, history in self._steps(tools):
            if call.key in self._forgiven:
                continue
            shown = self._stored(self._shown[call.key][1]).content if first and history else ""
            narrowed, key = state_key(scope, self._dependencies, call, shown, history, task)
            tried, result = trials[call.tool][narrowed], self._store(call)
            if self._dependencies.writes(call) and mints(call):
                minting.add(call.tool)
            # Trials of one task start alike, so in a world that drifts they are one witness.
            repeats_an_origin = drifts and (key, origin) in witnessed
            witnessed.update([(key, origin)] if drifts else [])
            if (old := answers.get(key)) is None:
                answers[key] = _Answer(result, number)
                continue
            agrees = old.result == result or self._stored(old.result).matches(call.observation)
            if agrees:
                steady.add(call.tool)
            elif old.trace == number:
                self._learned.restless.add(call.tool)
                self._learned.clocks.add(call.tool)
            if not old.disputed and (not agrees or not (old.trace == number or repeats_an_origin)):
                tried[old.seen, agrees] += 1
                old.seen += 1
            old.trace, old.result, old.disputed = number, result, old.disputed or not agrees
        rows = ((k, a.result, a.seen) for k, a in sorted(answers.items()) if not a.disputed)
        self._database.executemany("INSERT INTO answers VALUES (?, ?, ?)", rows)
        doubted = set()
        for tool, scopes in trials.items():
            presumed = first and (tool not in minting or tool in steady)
            needed = _needed(scopes, presumed=presumed and not drifts)
            self._learned.needed.setdefault(tool, {}).update(needed)
            if any(needed.get(one) != 1 for one in scopes):
                doubted.add(tool)
        if first:
            self._learned.varying = doubted
            # Where records drift, results that never agree between traces are no sign of a clock.
            self._learned.restless |= set() if drifts else doubted - steady
        return doubted

    def _steps(self, tools: set[str] | None) -> Iterator[tuple[_Source, Call, list[Call]]]:
        """Each whole step, with its trace and the writes before it."""
        for number, trace in enumerate(self._world.traces(messages=False)):
            source = _Source(number, trace.task, origin_of(trace) if self._learned.drifts else "")
            writes: list[Call] = []
            for call in calls_of(trace.steps):
                if call.is_reliable and (tools is None or call.tool in tools):
                    yield source, call, writes
                if self._dependencies.writes(call):
                    writes.append(call)

    def _store(self, call: Call) -> int:
        key = digest(call.result, str(call.observation.is_error))
        if key not in self._results:
            self._results[key] = len(self._results)
            row = self._results[key], call.result, call.observation.is_error
            self._database.execute("INSERT INTO results VALUES (?, ?, ?)", row)
        return self._results[key]

    def _stored(self, result: int) -> Observation:
        query = "SELECT content FROM results WHERE id = ?"
        return Observation(content=self._database.execute(query, (result,)).fetchone()[0])


def mints(call: Call) -> bool:
    """Whether the result opens with a random-looking id that the call did not give."""
    found = _RANDOM.search(call.result, 0, 120)
    return found is not None and found[0] not in call.values


def _needed(scopes: dict[Scope, Trials], *, presumed: bool) -> dict[Scope, int]:
    """For each scope, the fewest agreeing traces after which the next nearly always agreed too.

    If the tool is `presumed` steady, one trace is believed until the tool contradicts itself, and
    three if it did so for one call only. Any other trust must be earned.
    """
    needed = {}
    # What varies in an untouched world varies after a write too.
    doubts = Counter({k: n for k, n in scopes.get(Scope.UNTOUCHED, {}).items() if not k[1]})
    for scope, own in scopes.items():
        trials = own + doubts if scope == Scope.TOUCHING_WRITES else own
        lapses = sum(n for (_, agreed), n in trials.items() if not agreed)
        for sightings in (1, 2, 3, 5, 8):
            late = [(agreed, n) for (seen, agreed), n in trials.items() if seen >= sightings]
            right, total = sum(n for agreed, n in late if agreed), sum(n for _, n in late)
            granted = presumed and (sightings == 1 or (sightings == 3 and lapses == 1))
            if (granted or right >= _PROOF) and right >= _ACCURACY * total:
                needed[scope] = sightings
                break
    return needed
