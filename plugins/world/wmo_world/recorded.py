"""The `recorded` rung: the same call, in an equivalent state."""

from collections.abc import Sequence
from pathlib import Path

from wmo_core import Action, Observation, Session, World
from wmo_world.blame import learn_reach
from wmo_world.calls import Call, asking, calls_of
from wmo_world.database import Database, writing
from wmo_world.recording import SCHEMA, Learned, Recorder, Scope, state_key
from wmo_world.sampling import sample


class RecordedRung:
    def learn(self, world: World, folder: Path) -> None:
        effects = {tool.name: tool.effect or "write" for tool in world.tools}
        episodes = sample(world)
        # A message has no tool. It acts on the world only if the world has answered messages.
        spoken = any(call.result and not call.tool for _, calls in episodes for call in calls)
        reach = learn_reach(episodes, effects | {"": "write" if spoken else "none"})
        with writing(folder / "answers.db", SCHEMA) as database:
            learned = Recorder(world, reach, database).record()
            database.execute("INSERT INTO learned VALUES (?)", (learned.model_dump_json(),))

    def load(self, world: World, folder: Path) -> None:
        self._database = Database(folder / "answers.db")
        [(text,)] = self._database.rows("SELECT json FROM learned")
        self.learned = Learned.model_validate_json(text)

    def answer(self, action: Action, session: Session) -> Observation | None:
        return self.recall(asking(action), calls_of(session.history), session.task)

    def describe(self) -> list[str]:
        lines = []
        for tool, needed in sorted(self.learned.needed.items()):
            if not needed:
                lines.append(f"{tool}: its results vary, as a clock's do, so none is replayed")
            elif tool in self.learned.varying:
                lines.append(f"{tool}: some of its results vary, so only sure ones are replayed")
        return lines

    def recall(
        self, call: Call, history: Sequence[Call], task: str | None = None
    ) -> Observation | None:
        """What this episode has already been told, or else what the traces were."""
        if (told := self._told(call, history)) is not None:
            return told.model_copy(update={"reward": None}, deep=True)
        reach = self.learned.reach
        shown = self.shown(call) if any(map(reach.writes, history)) else ""
        needed = self.learned.needed.get(call.tool, {})
        for scope in dict.fromkeys(max(scope, Scope.TOUCHING_WRITES) for scope in sorted(needed)):
            scope, key = state_key(scope, reach, call, shown, history, task)
            query = "SELECT content, is_error, seen FROM answers JOIN results ON id = result"
            for content, is_error, seen in self._database.rows(f"{query} WHERE key = ?", key):
                if scope in needed and seen >= needed[scope]:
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
