"""The `recorded` rung: the same call, in an equivalent state.

A state is the writes so far that could touch the call. Where a tool's results differed in states
that looked equal, a stricter view of the state is tried; where that fails too, as for a clock,
the rung does not answer.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection

from pydantic import BaseModel

from wmo_core import Action, Observation, Session, World
from wmo_world.blame import learn_reach
from wmo_world.calls import Call, asking, calls_of, digest
from wmo_world.database import Database, writing
from wmo_world.reach import Reach
from wmo_world.sampling import sample

# Views of the state, loosest first: the writes that touch; all writes; all writes and the task.
TOUCHING, ALL_WRITES, SAME_TASK = VIEWS = range(3)

_ACCURACY = 0.99
_RANDOM = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24,}")
_SIGHTINGS = (1, 2, 3, 5, 8)

_SCHEMA = """
CREATE TABLE results (id INTEGER PRIMARY KEY, content TEXT, is_error INTEGER);
CREATE TABLE calls (key BLOB PRIMARY KEY, result INTEGER) WITHOUT ROWID;
CREATE TABLE answers (key BLOB PRIMARY KEY, result INTEGER, seen INTEGER) WITHOUT ROWID;
CREATE TABLE learned (json TEXT);
"""


class Learned(BaseModel):
    """`needed` says, for a tool and a view, how many traces must agree before they are believed.

    The result of a `restless` tool changed within one episode with no write to explain it.
    """

    reach: Reach
    needed: dict[str, dict[int, int]] = {}
    restless: set[str] = set()


@dataclass(slots=True)
class _Answer:
    result: int
    trace: int
    seen: int = 1
    disputed: bool = False


class RecordedRung:
    def learn(self, world: World, folder: Path) -> None:
        effects = {tool.name: tool.effect or "write" for tool in world.tools}
        episodes = sample(world)
        # A message has no tool. It acts on the world only if the world has answered messages.
        spoken = any(call.result and not call.tool for _, calls in episodes for call in calls)
        reach = learn_reach(episodes, effects | {"": "write" if spoken else "none"})
        with writing(folder / "answers.db", _SCHEMA) as database:
            learned = _Recorder(world, reach, database).record()
            database.execute("INSERT INTO learned VALUES (?)", (learned.model_dump_json(),))

    def load(self, world: World, folder: Path) -> None:
        self._database = Database(folder / "answers.db")
        [(text,)] = self._database.rows("SELECT json FROM learned")
        self.learned = Learned.model_validate_json(text)

    def answer(self, action: Action, session: Session) -> Observation | None:
        return self.recall(asking(action), calls_of(session.history), session.task)

    def describe(self) -> list[str]:
        return [
            f"{tool}: its results vary, as a clock or a fresh id does, so "
            + ("only what several traces agree on is replayed" if needed else "none is replayed")
            for tool, needed in sorted(self.learned.needed.items())
            if needed.get(TOUCHING) != 1
        ]

    def recall(
        self, call: Call, history: Sequence[Call], task: str | None = None
    ) -> Observation | None:
        """What this episode has already been told, or else what the traces were."""
        if (told := self._told(call, history)) is not None:
            return told.model_copy(update={"reward": None}, deep=True)
        reach = self.learned.reach
        shown = self.shown(call) if any(map(reach.writes, history)) else ""
        for view, needed in self.learned.needed.get(call.tool, {}).items():
            for content, is_error in self._database.rows(
                "SELECT content, is_error FROM answers JOIN results ON id = result"
                " WHERE key = ? AND seen >= ?",
                _state_key(view, reach, call, shown, history, task),
                needed,
            ):
                return Observation(content=content, is_error=is_error)
        return None

    def shown(self, call: Call) -> str:
        """What the call returned in the least changed world that it was recorded in."""
        query = "SELECT content FROM calls JOIN results ON id = result WHERE key = ?"
        return "".join(content for (content,) in self._database.rows(query, call.key))

    def _told(self, call: Call, history: Sequence[Call]) -> Observation | None:
        reach = self.learned.reach
        if call.tool in self.learned.restless:
            return None
        for index in reversed(range(len(history))):
            old = history[index]
            if old.tool == call.tool and old.key == call.key:
                fresh = old.whole and not reach.writes(old)
                fresh = fresh and not reach.touching(call, old.result, history[index:])
                return old.observation if fresh else None
        return None


def _state_key(
    view: int, reach: Reach, call: Call, shown: str, history: Sequence[Call], task: str | None
) -> bytes:
    if view == TOUCHING:
        writes = [history[index] for index in reach.touching(call, shown, history)]
    else:
        writes = [write for write in history if reach.writes(write)]
    scope = task or "" if view == SAME_TASK else ""
    return digest(str(view), scope, call.key, *(write.outcome for write in writes))


class _Recorder:
    """Files every step under its state, and measures how far each view of the state is right."""

    def __init__(self, world: World, reach: Reach, database: Connection) -> None:
        self._world, self._reach, self._database = world, reach, database
        self._results: dict[bytes, int] = {}
        self._shown: dict[bytes, tuple[int, int]] = {}
        self._learned = Learned(reach=reach)

    def record(self) -> Learned:
        for _, _, call, history in self._steps(None):
            depth = sum(map(self._reach.writes, history[:50]))
            if call.key not in self._shown or depth < self._shown[call.key][0]:
                self._shown[call.key] = depth, self._store(call)
        rows = ((key, self._shown[key][1]) for key in sorted(self._shown))
        self._database.executemany("INSERT INTO calls VALUES (?, ?)", rows)
        doubted: set[str] | None = None
        for view in VIEWS:
            if not (doubted := self._file(view, doubted)):
                break
        return self._learned

    def _file(self, view: int, tools: set[str] | None) -> set[str]:
        """Returns the tools that this view does not explain."""
        answers: dict[bytes, _Answer] = {}
        minting: set[str] = set()
        trials: dict[str, Counter[tuple[int, bool]]] = defaultdict(Counter)
        for number, task, call, history in self._steps(tools):
            tried = trials[call.tool]
            if view == TOUCHING and self._reach.writes(call) and _mints(call):
                minting.add(call.tool)
            changed = view == TOUCHING and any(map(self._reach.writes, history))
            shown = self._stored(self._shown[call.key][1]).content if changed else ""
            key, result = (
                _state_key(view, self._reach, call, shown, history, task),
                self._store(call),
            )
            if (old := answers.get(key)) is None:
                answers[key] = _Answer(result, number)
                continue
            agrees = old.result == result or self._stored(old.result).matches(call.observation)
            if old.trace == number and not agrees:
                self._learned.restless.add(call.tool)
            if not old.disputed and (old.trace != number or not agrees):
                tried[old.seen, agrees] += 1
                old.seen += 1
            old.trace, old.disputed = number, old.disputed or not agrees
        rows = ((k, a.result, a.seen) for k, a in sorted(answers.items()) if not a.disputed)
        self._database.executemany("INSERT INTO answers VALUES (?, ?, ?)", rows)
        for tool, tried in trials.items():
            needed = self._learned.needed.setdefault(tool, {})
            presumed = view == TOUCHING and (tool not in minting or bool(tried))
            if sightings := _sightings_needed(tried, presumed=presumed):
                needed[view] = sightings
            if view == TOUCHING and sightings != 1 and not any(agreed for _, agreed in tried):
                self._learned.restless.add(tool)
        return {tool for tool in trials if self._learned.needed[tool].get(view) != 1}

    def _steps(self, tools: set[str] | None) -> Iterator[tuple[int, str | None, Call, list[Call]]]:
        """Each whole step, with its trace's number and task, and the writes before it."""
        for number, trace in enumerate(self._world.traces(messages=False)):
            writes: list[Call] = []
            for call in calls_of(trace.steps):
                if call.whole and (tools is None or call.tool in tools):
                    yield number, trace.task, call, writes
                if self._reach.writes(call):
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


def _mints(call: Call) -> bool:
    """Whether the result opens with a random-looking id that the call did not give."""
    found = _RANDOM.search(call.result, 0, 120)
    return found is not None and found[0] not in call.values


def _sightings_needed(trials: Counter[tuple[int, bool]], *, presumed: bool) -> int | None:
    """The fewest agreeing traces after which the next one nearly always agreed too.

    If the tool is `presumed` steady, one trace is believed until the tool contradicts itself, and
    three until it contradicts three. Any other trust must be earned.
    """
    for sightings in _SIGHTINGS:
        right, wrong = (
            sum(n for (seen, agreed), n in trials.items() if seen >= sightings and agreed == wanted)
            for wanted in (True, False)
        )
        enough = right >= 10 or (presumed and sightings != 2)
        if enough and right >= _ACCURACY * (right + wrong):
            return sightings
    return None
