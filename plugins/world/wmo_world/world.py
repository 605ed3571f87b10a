"""A world that is open: its traces, and the ladder that answers calls."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from uuid import uuid4

from wmo_core import (
    Action,
    EnvState,
    Model,
    Observation,
    Session,
    Simulator,
    Step,
    Task,
    ToolSpec,
    Trace,
    WorldInfo,
    read_text,
    suggest,
    write_whole,
)
from wmo_world.archive import Archive
from wmo_world.calls import UNKNOWN

PROMPT_FILE = "prompt.md"


class LadderWorld:
    """`build` holds what was learned; `info.folder` holds what outlives a rebuild."""

    def __init__(self, info: WorldInfo, build: Path, model: Model | None) -> None:
        self.info, self.build, self.model = info, build, model
        self.rungs: dict[str, Simulator] = {}
        self._archive = Archive(build / "traces.db")
        own = info.folder / PROMPT_FILE
        default = files("wmo_world").joinpath(PROMPT_FILE)
        self.prompt = read_text(own) if own.exists() else default.read_text(encoding="utf-8")

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def system_prompt(self) -> str:
        return self.info.system_prompt

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return self.info.tools

    def traces(self, *, messages: bool = True) -> Iterator[Trace]:
        return self._archive.traces(messages=messages)

    def env(self, earlier: Sequence[Step] = ()) -> "WorldEnv":
        return WorldEnv(self, earlier)

    def answer(self, action: Action, session: Session) -> Observation:
        for name, rung in self.rungs.items():
            if (observation := rung.answer(action, session)) is not None:
                # A rung that repeats another's answer leaves that one's name on it.
                notes = {"source": name} | observation.metadata
                return observation.model_copy(update={"metadata": notes})
        known = [tool.name for tool in self.tools]
        if action.name and action.name not in known:
            text = f'Error: there is no tool "{action.name}". {suggest(action.name, known)}'
        else:
            text = "Error: the simulated environment does not know the result of this call."
        return Observation(content=text, is_error=True, metadata={"source": UNKNOWN})

    def step_prompt(self, action: Action, session: Session) -> str:
        raise NotImplementedError

    def fidelity_tasks(self) -> list[Task]:
        raise NotImplementedError

    def save_prompt(self, text: str) -> None:
        with write_whole(self.info.folder / PROMPT_FILE) as file:
            file.write(text)
        self.prompt = text


class WorldEnv:
    def __init__(self, world: LadderWorld, earlier: Sequence[Step]) -> None:
        self._world, self._earlier = world, list(earlier)
        self.reset()

    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        state = seed_state or EnvState()
        self._session = Session(id=uuid4().hex, task=task, state=state, history=self._earlier)
        return self._session.state

    def step(self, action: Action) -> Observation:
        observation = self._world.answer(action, self._session)
        step = Step(action=action, observation=observation, task=self._session.task)
        self._session.history.append(step.model_copy(deep=True))
        return observation

    def close(self) -> None:
        """An episode holds nothing but its history."""
