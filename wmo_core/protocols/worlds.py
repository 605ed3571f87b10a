"""Environments, real and simulated."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from wmo_core.data.chat import ToolSpec
from wmo_core.data.tasks import Task
from wmo_core.data.traces import Action, EnvState, Observation, Session, Step, Trace
from wmo_core.data.worlds import DamagedWorld, WorldInfo
from wmo_core.protocols import provided_by
from wmo_core.protocols.models import Model


@runtime_checkable
class Env(Protocol):
    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        """Begin an episode, and return its live state."""

    def step(self, action: Action) -> Observation: ...

    def close(self) -> None:
        """End the episode. Safe to repeat."""


@runtime_checkable
class TaskAware(Protocol):
    """An environment that wants to know which task it is in."""

    def set_task(self, task: Task) -> None:
        """Called before the `reset` of each episode."""


class World(Protocol):
    """An environment learned from traces."""

    @property
    def name(self) -> str: ...

    @property
    def system_prompt(self) -> str:
        """The one that its traces used most."""

    @property
    def tools(self) -> Sequence[ToolSpec]:
        """Each with its `effect`."""

    @property
    def model(self) -> Model | None:
        """The one model that its rungs may call, if it has one."""

    def traces(self, *, messages: bool = True) -> Iterator[Trace]:
        """Leaving out `messages`, and with them the system prompt and tools, is much faster."""

    def env(self, earlier: Sequence[Step] = ()) -> Env:
        """An environment in which every episode begins after the `earlier` steps."""


class Simulator(Protocol):
    """A rung of a world's ladder. `folder` is its own, inside the world."""

    def learn(self, world: World, folder: Path) -> None:
        """While the world is built: save what answering will need."""

    def load(self, world: World, folder: Path) -> None:
        """When the world is opened: get ready to answer."""

    def answer(self, action: Action, session: Session) -> Observation | None:
        """The observation, or None for "not mine". It must not change the session."""


class SavedWorld(World, Protocol):
    """A world in a folder, with all that can be asked of it."""

    @property
    def info(self) -> WorldInfo: ...

    @property
    def prompt(self) -> str:
        """What the `model` rung tells its model: the world's own text, or else the default."""

    def answer(self, action: Action, session: Session) -> Observation:
        """What the action gets after the session's history. The caller appends the step."""

    def step_prompt(self, action: Action, session: Session) -> str:
        """The text that the `model` rung would send for this action."""

    def fidelity_tasks(self) -> list[Task]:
        """Steps that only a model can answer, as tasks of the `fidelity` benchmark."""

    def save_prompt(self, text: str) -> None:
        """Replace `prompt`. It outlives a rebuild."""


@provided_by("world")
class Worlds(Protocol):
    """The service that keeps worlds. Their `model` is a spec, or a model that is ready."""

    def list(self) -> Sequence[WorldInfo]: ...

    def open(
        self, name: str | Path | None = None, *, model: Model | str | Literal[False] | None = None
    ) -> SavedWorld:
        """A world by name or folder, or the only one.

        It calls the model that it was built with, unless `model` is another, or False for none.
        """

    def build(
        self, name: str, traces: Iterable[Trace], *, model: str | None = None, add: bool = False
    ) -> WorldInfo:
        """Make a world, or with `add` extend one. The old one stands until the new one is whole."""


class InspectableWorlds(Protocol):
    """What a `Worlds` service may offer besides, for pages that show its worlds."""

    def survey(self) -> Sequence[WorldInfo | DamagedWorld]:
        """Every world, with those that `list` leaves out since they cannot be read."""

    def learned(self, name: str) -> dict[str, list[str]]:
        """By rung, what a world has learned: a line for each rule."""
