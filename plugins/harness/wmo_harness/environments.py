"""Where episodes are played: in a world, or in a real environment of the user's."""

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
    parse,
)


@dataclass(frozen=True)
class Stage:
    """`env` gives an environment that begins after some steps. A `shared` one is one object."""

    env: Callable[[Sequence[Step]], Env]
    tools: Sequence[ToolSpec]
    shared: bool = False

    @property
    def harmless(self) -> list[str]:
        return [tool.name for tool in self.tools if tool.effect in ("read", "none")]


class NoTools:
    """Where an agent that only answers questions is played."""

    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        return EnvState()

    def step(self, action: Action) -> Observation:
        return Observation(content="Error: there are no tools here.", is_error=True)

    def close(self) -> None:
        """It holds nothing."""


def real_stage(spec: str, world: World | None) -> Stage:
    """`spec` names an `Env`, or what makes one. Its own `tools`, if any, beat the world's."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    target = Component("environment", spec).load()
    shared = isinstance(target, Env) and not inspect.isclass(target)

    def make() -> Env:
        try:
            env = target if shared else target()
        except Exception as error:
            raise UsageError(f"cannot make the environment {spec}: {describe(error)}") from error
        if not isinstance(env, Env):
            raise UsageError(f"{spec} is no environment. Give it reset, step and close methods.")
        return env

    sample = make()
    learned = {tool.name: tool for tool in world.tools} if world else {}
    own = [_tool(tool, spec) for tool in getattr(sample, "tools", None) or []]
    for tool in own:
        tool.effect = tool.effect or learned.get(tool.name, tool).effect
    if not shared:
        sample.close()
    tools = own or list(learned.values())
    return Stage(lambda earlier: _RealEnv(make(), earlier), tools, shared)


def _tool(tool: Any, spec: str) -> ToolSpec:
    """A `ToolSpec`, or a tool in OpenAI's form."""
    fields = tool.model_dump() if isinstance(tool, ToolSpec) else tool
    fields = fields.get("function", fields) if isinstance(fields, dict) else fields
    return parse(ToolSpec, fields, f"the tools of {spec}")


@dataclass
class _RealEnv:
    """It reaches the state that a task begins in by making the earlier calls again."""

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
