"""A world that is open: its traces, and the ladder that answers calls."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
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
    UsageError,
    WorldInfo,
    read_text,
    suggest,
    write_whole,
)
from wmo_world.archive import Archive, write_archive
from wmo_world.calls import UNKNOWN
from wmo_world.model.rung import DEFAULT_PROMPT, ModelRung
from wmo_world.model.tasks import fidelity_tasks
from wmo_world.sampling import TraceCalls

PROMPT_FILE = "prompt.md"


class LadderWorld:
    """`build` holds what was learned; `info.folder` holds what outlives a rebuild."""

    def __init__(self, info: WorldInfo, build: Path, model: Model | None) -> None:
        self.info, self.build, self.model = info, build, model
        self.rungs: dict[str, Simulator] = {}
        self._archive = Archive(build / "traces.db")
        own = info.folder / PROMPT_FILE
        self.prompt = read_text(own) if own.exists() else DEFAULT_PROMPT
        # The folder of a world that is not saved, which goes when the world does.
        self.scratch: TemporaryDirectory[str] | None = None

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def system_prompt(self) -> str:
        return self.info.system_prompt

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return self.info.tools

    @cached_property
    def sampled_traces(self) -> Sequence[Trace]:
        return self._archive.sample()

    @cached_property
    def sample(self) -> Sequence[TraceCalls]:
        return [TraceCalls.of(trace) for trace in self.sampled_traces]

    @property
    def model_rung(self) -> ModelRung:
        if not isinstance(rung := self.rungs.get("model"), ModelRung):
            raise UsageError(
                f'the world "{self.name}" has no model rung. Add it to rungs in wmo.toml.'
            )
        return rung

    def traces(self, *, messages: bool = True) -> Iterator[Trace]:
        return self._archive.traces(messages=messages)

    def trace_starting(self, start: str) -> Trace | None:
        return next(
            (trace for trace in self._archive.starting(start) if trace.start == start), None
        )

    def traces_from(self, origin: str) -> Sequence[Trace]:
        return self._archive.starting(origin)

    def env(self, earlier: Sequence[Step] = ()) -> "WorldEnv":
        return WorldEnv(self, earlier)

    def answer(self, action: Action, session: Session) -> Observation:
        for name, rung in self.rungs.items():
            if (observation := rung.answer(action, session)) is not None:
                # A rung that repeats another's answer leaves that one's name on it.
                notes = {"source": name} | observation.metadata
                is_error = observation.is_error or _is_an_error_object(observation)
                return observation.model_copy(update={"metadata": notes, "is_error": is_error})
        known = [tool.name for tool in self.tools]
        if action.name and action.name not in known:
            text = f'Error: there is no tool "{action.name}". {suggest(action.name, known)}'
        else:
            text = "Error: the simulated environment does not know the result of this call."
        return Observation(content=text, is_error=True, metadata={"source": UNKNOWN})

    def step_prompt(self, action: Action, session: Session) -> str:
        messages = self.model_rung.messages(self.prompt, action, session)
        return "\n\n".join(message.content for message in messages)

    def fidelity_tasks(self) -> list[Task]:
        return fidelity_tasks(self, self.has_rule)

    def has_rule(self, action: Action, session: Session) -> bool:
        """Whether a rule or a program answers the action."""
        rungs = (self.rungs[name] for name in ("rule", "program") if name in self.rungs)
        return any(rung.answer(action, session) for rung in rungs)

    def holding(self, traces: Iterable[Trace]) -> "LadderWorld":
        """This world, but with other traces as its own, so that tasks can be mined from those."""
        other = copy(self)
        other.scratch = TemporaryDirectory(prefix="wmo-", ignore_cleanup_errors=True)
        write_archive(path := Path(other.scratch.name, "traces.db"), traces)
        other._archive = Archive(path)
        return other

    def save_prompt(self, text: str) -> None:
        with write_whole(self.info.folder / PROMPT_FILE) as file:
            file.write(text)
        self.prompt = text


def _is_an_error_object(observation: Observation) -> bool:
    return observation.content.lstrip().startswith("{") and observation.failed


class WorldEnv:
    def __init__(self, world: LadderWorld, earlier: Sequence[Step]) -> None:
        self._world, self._earlier = world, list(earlier)
        self._start: str | None = None
        self.reset()

    def set_task(self, task: Task) -> None:
        self._start = task.start

    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        state = seed_state or EnvState()
        self._session = Session(
            id=uuid4().hex, task=task, state=state, history=self._earlier, start=self._start
        )
        return self._session.state

    def step(self, action: Action) -> Observation:
        observation = self._world.answer(action, self._session)
        step = Step(action=action, observation=observation, task=self._session.task)
        self._session.history.append(Step.model_validate(step.model_dump()))  # a copy
        return observation

    def close(self) -> None:
        """An episode holds nothing but its history."""
