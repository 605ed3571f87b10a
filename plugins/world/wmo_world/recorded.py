"""The `recorded` rung: the same call, in an equivalent state. The own trace comes first."""

from collections.abc import Sequence
from copy import copy
from operator import attrgetter
from pathlib import Path

from wmo_core import Action, Observation, Session, World, WorldInfo
from wmo_world.calls import Call, asking, calls_of
from wmo_world.database import Database, writing
from wmo_world.dependency_learning import learn_dependencies
from wmo_world.drift import is_about_its_caller, starts_differ
from wmo_world.recording import SCHEMA, Learned, Recorder, Scope, state_key
from wmo_world.replay import Equivalence
from wmo_world.sampling import sample, sampled_traces
from wmo_world.starts import NOWHERE, Starts
from wmo_world.volatile import masked


class RecordedRung:
    def learn(self, world: World, folder: Path) -> None:
        effects = {tool.name: tool.effect or "write" for tool in world.tools}
        episodes = sample(world)
        # A message has no tool. It acts on the world only if the world has answered messages.
        spoken = any(call.result and not call.tool for _, calls in episodes for call in calls)
        dependencies = learn_dependencies(episodes, effects | {"": "write" if spoken else "none"})
        drifts = starts_differ(sampled_traces(world), WorldInfo.of(world), dependencies)
        with writing(folder / "answers.db", SCHEMA) as database:
            learned = Recorder(world, dependencies, database, drifts=drifts).record()
            database.execute(
                "INSERT INTO learned VALUES (?)", (learned.model_dump_json(by_alias=True),)
            )

    def load(self, world: World, folder: Path) -> None:
        self._database = Database(folder / "answers.db")
        [(text,)] = self._database.rows("SELECT json FROM learned")
        self.learned = Learned.model_validate_json(text)
        self.starts, self.start = Starts(world), NOWHERE
        dependencies = self.learned.dependencies
        # Drifting traces seldom repeat a call, so their silence about a write clears nothing.
        touching = dependencies.not_cleared if self.learned.drifts else dependencies.touching
        self._same = Equivalence(attrgetter("key"), attrgetter("outcome"), touching)

    def starting(self, start: str | None) -> "RecordedRung":
        """This rung, for an episode that starts where a trace did."""
        if start is None:
            return self
        rung = copy(self)
        rung.start = self.starts.named(start)
        return rung

    def answer(self, action: Action, session: Session) -> Observation | None:
        rung = self.starting(session.start)
        return rung.recall(asking(action), calls_of(session.history), session.task)

    def describe(self) -> list[str]:
        if self.learned.drifts:
            stable = sorted(tool for tool, needed in self.learned.needed.items() if needed)
            return [
                "The traces start in different states, so each task is answered from its own.",
                f"Stable enough to be replayed from another: {', '.join(stable) or 'no tool'}.",
            ]
        lines = []
        for tool, needed in sorted(self.learned.needed.items()):
            if not needed:
                lines.append(f"{tool}: its results vary, so only a task's own trace is replayed")
            elif tool in self.learned.varying:
                lines.append(f"{tool}: some of its results vary, so only sure ones are replayed")
        return lines

    def recall(
        self, call: Call, history: Sequence[Call], task: str | None = None
    ) -> Observation | None:
        """What the episode's own trace was told, or else the episode, or else other traces."""
        if self.start.own and (match := self.start.own.match(call, history, self._same)):
            return _as_an_answer(match.step)
        if (told := self.told(call, history)) is not None:
            return told.observation.model_copy(update={"reward": None}, deep=True)
        return self._of_the_same_origin(call, history) or self._of_any_trace(call, history, task)

    def shown(self, call: Call) -> str:
        """What the call returned in the least changed world that it was recorded in."""
        own = self.start.own.calls if self.start.own else []
        query = "SELECT content FROM calls JOIN results ON id = result WHERE key = ?"
        found = [content for (content,) in self._database.rows(query, call.key)]
        return " ".join(
            [*found, *(c.result for c in own if c.tool == call.tool and c.key == call.key)]
        )

    def told(self, call: Call, history: Sequence[Call]) -> Call | None:
        """The same read, made earlier in the episode, if no write has touched it since."""
        dependencies = self.learned.dependencies
        if call.tool in self.learned.restless:
            return None
        for index in reversed(range(len(history))):
            old = history[index]
            if old.tool == call.tool and old.key == call.key:
                fresh = old.is_reliable and not dependencies.writes(old)
                fresh = fresh and not dependencies.touching(call, old.result, history[index:])
                return old if fresh else None
        return None

    def _of_the_same_origin(self, call: Call, history: Sequence[Call]) -> Observation | None:
        """Where traces start differently, those that started alike can still speak for another."""
        if not self.learned.drifts or call.tool in self.learned.restless:
            return None
        matches = (other.match(call, history, self._same) for other in self.start.others)
        steps = [match.step for match in matches if match and match.step.is_reliable]
        if not steps or any(not step.observation.matches(steps[0].observation) for step in steps):
            return None
        may_be_new_each_time = len(steps) == 1 and masked(steps[0].result) != steps[0].result
        return None if may_be_new_each_time else _as_an_answer(steps[0])

    def _of_any_trace(
        self, call: Call, history: Sequence[Call], task: str | None
    ) -> Observation | None:
        dependencies = self.learned.dependencies
        if self.learned.drifts and not call.values:  # it asks about its own trace's situation
            return None
        if is_about_its_caller(call) and not any(
            map(dependencies.writes, history)
        ):  # nobody signed in
            return None
        needed = self.learned.needed.get(call.tool, {})
        shown = self.shown(call) if needed and any(map(dependencies.writes, history)) else ""
        for scope in dict.fromkeys(max(scope, Scope.TOUCHING_WRITES) for scope in sorted(needed)):
            scope, key = state_key(scope, dependencies, call, shown, history, task)
            query = "SELECT content, is_error, seen FROM answers JOIN results ON id = result"
            for content, is_error, seen in self._database.rows(f"{query} WHERE key = ?", key):
                if scope in needed and seen >= needed[scope]:
                    return Observation(content=content, is_error=is_error)
        return None


def _as_an_answer(step: Call) -> Observation:
    return Observation(content=step.result, is_error=step.observation.is_error)
