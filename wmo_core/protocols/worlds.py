"""Environments, real and simulated."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

from wmo_core.data.chat import ToolSpec
from wmo_core.data.traces import Action, EnvState, Observation, Session, Step, Trace
from wmo_core.protocols import provided_by

__all__ = ["Env", "Simulator", "World", "Worlds"]


@runtime_checkable
class Env(Protocol):
    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        """Begin an episode, and return its live state."""

    def step(self, action: Action) -> Observation: ...

    def close(self) -> None:
        """End the episode. Safe to repeat."""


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

    def traces(self) -> Iterator[Trace]: ...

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


@provided_by("world")
class Worlds(Protocol):
    """The service that keeps worlds."""

    def open(self, name: str | None = None) -> World:
        """A world by name, or the only one."""
