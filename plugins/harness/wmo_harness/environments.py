"""Where episodes are played: in a world, or in a real environment of the user's."""

import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wmo_core import (
    Action,
    Component,
    Env,
    EnvState,
    Observation,
    Step,
    Task,
    TaskAware,
    ToolSpec,
    UsageError,
    World,
    describe,
    fits,
    parse,
)


@dataclass(frozen=True)
class Environments:
    """The source of each episode's environment, and the tools that they all offer.

    `make` gives an environment that begins after some earlier steps. If `is_shared`, there is only
    one underneath, so episodes must be played one at a time.
    """

    make: Callable[[Sequence[Step]], Env]
    tools: Sequence[ToolSpec]
    is_real: bool = False
    is_shared: bool = False

    @property
    def harmless_tools(self) -> list[str]:
        return [tool.name for tool in self.tools if tool.effect in ("read", "none")]


class ListsTools(Protocol):
    """A real environment that names its own tools, as `ToolSpec`s or in OpenAI's form."""

    @property
    def tools(self) -> Iterable[object] | None: ...


def environments_of(spec: str | None, world: World | None) -> Environments:
    """The real environment that `spec` names, or else the world, or else one with no tools."""
    if spec:
        return _real_environments(spec, world)
    if world:
        return Environments(world.env, world.tools)
    return Environments(lambda earlier: NoTools(), [])


class NoTools:
    """The environment of an agent that only answers questions."""

    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        return EnvState()

    def step(self, action: Action) -> Observation:
        return Observation(content="Error: there are no tools here.", is_error=True)

    def close(self) -> None:
        """It holds nothing."""


def _real_environments(spec: str, world: World | None) -> Environments:
    """`spec` names an `Env`, or what makes one."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    target = Component("environment", spec).load()
    is_shared = isinstance(target, Env) and not inspect.isclass(target)

    def make() -> Env:
        try:
            env = target if is_shared else target()
        except Exception as error:
            raise UsageError(f"cannot make the environment {spec}: {describe(error)}") from error
        if not isinstance(env, Env):
            raise UsageError(f"{spec} is no environment. Give it reset, step and close methods.")
        return env

    sample = make()
    tools = _tools_offered(sample, spec, world)
    if not is_shared:
        sample.close()
    return Environments(
        lambda earlier: _RealEnv(make(), earlier), tools, is_real=True, is_shared=is_shared
    )


def _tools_offered(env: Env, spec: str, world: World | None) -> list[ToolSpec]:
    """The environment's own tools, or else the world's. The world fills in a missing `effect`."""
    learned = {tool.name: tool for tool in world.tools} if world else {}
    listed = env.tools if fits(env, ListsTools) else None
    own = [_tool_spec(tool, spec) for tool in listed or []]
    for tool in own:
        if not tool.effect and tool.name in learned:
            tool.effect = learned[tool.name].effect
    return own or list(learned.values())


def _tool_spec(tool: object, spec: str) -> ToolSpec:
    """A checked copy of a `ToolSpec`, or of a tool in OpenAI's form."""
    if isinstance(tool, ToolSpec):
        tool = tool.model_dump()
    if isinstance(tool, dict):
        tool = tool.get("function", tool)
    return parse(ToolSpec, tool, f"the tools of {spec}")


@dataclass
class _RealEnv:
    """A user's environment, which reaches a task's first state by making earlier calls again."""

    env: Env
    earlier: Sequence[Step]

    def set_task(self, task: Task) -> None:
        if isinstance(self.env, TaskAware):
            self.env.set_task(task.model_copy(deep=True))

    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        state = self.env.reset(task=task, seed_state=seed_state)
        for step in self.earlier:
            self.env.step(step.action)
        return state

    def step(self, action: Action) -> Observation:
        observation: object = self.env.step(action)
        if not isinstance(observation, Observation):
            raise UsageError(
                f"the environment's step returned {observation!r:.60}. Return an Observation."
            )
        return observation

    def close(self) -> None:
        self.env.close()
