"""A harness played from Python, in the shapes that world-model-optimizer gives such a call."""

import threading
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Protocol

from pydantic import BaseModel, ConfigDict

from wmo_core import (
    STANDARD_TOOLS,
    Action,
    ActionKind,
    CandidateError,
    Context,
    EnvState,
    Episode,
    Harness,
    Meter,
    Observation,
    Runtime,
    Step,
    Task,
    ToolSpec,
    attach_provider,
    steps_in,
)
from wmo_harness.clock import Clock, TimedEnv, TimedModel
from wmo_harness.kit import RUNTIME_TOOLS, OverBudget

_DEFAULT_TOOLS = ("bash", "read_file", "write_file", "submit")


class StopReason(StrEnum):
    SUBMITTED = "submitted"
    MAX_TURNS = "max_turns"
    NO_ACTION = "no_action"
    ERROR = "error"
    BUDGET = "budget"


class TokenUsage(BaseModel):
    input_tokens: int = 0
    output_tokens: int = 0
    calls: int = 0


class RunResult(BaseModel):
    """One episode, as 0.2.0 reports it. After an error, the last step holds its reason."""

    task_id: str
    steps: list[Step] = []
    stop_reason: StopReason
    answer: str = ""
    turns: int = 0
    worker_usage: TokenUsage | None = None


class Executor(Protocol):
    """An environment in 0.2.0's shape. Its owner resets and closes it."""

    def execute(self, action: Action) -> Observation: ...


class StandaloneOptions(BaseModel):
    """The keywords of `HarnessDoc.runtime`. Any others are options of the runtime."""

    model_config = ConfigDict(extra="allow")

    episode_timeout_s: float | None = None


class Standalone:
    """A harness and a model, ready to play episodes: what `HarnessDoc.runtime` returns."""

    def __init__(
        self, context: Context, harness: Harness, provider: object, options: StandaloneOptions
    ) -> None:
        names = harness.config.tools or list(_DEFAULT_TOOLS)
        self._harness = replace(harness, config=harness.config.model_copy(update={"tools": names}))
        self._tools = [_tool(name) for name in names if name not in RUNTIME_TOOLS]
        self._timeout = options.episode_timeout_s
        kind = context.registry.find("runtime", harness.config.runtime_kind).name
        flags = options.model_dump() | {"timeout": self._timeout}
        self._runtime = context.create(Runtime, kind, **flags)
        self._meter = context.service(Meter)
        spec = attach_provider(context, provider, prefer_text=True)
        self._model = context.model(spec, role="agent")

    def run(self, task_id: str, instruction: str, environment: Executor) -> RunResult:
        """Play one episode. An error of the harness's own is reported in the result."""
        clock = Clock(self._timeout, threading.Event())
        env = TimedEnv(_ExecutorEnv(environment), clock)
        task = Task(task_id=task_id, instruction=instruction)
        with self._meter.charging(None) as bill:
            result = self._play(task, env, TimedModel(self._model, clock))
        result.turns = bill.calls
        result.worker_usage = TokenUsage(**bill.model_dump())
        return result

    def _play(self, task: Task, env: TimedEnv, model: TimedModel) -> RunResult:
        try:
            episode = self._runtime.run(self._harness, task, env, tools=self._tools, model=model)
        except CandidateError as error:
            reason = Observation(content=str(error), is_error=True)
            last = Step(action=Action(kind=ActionKind.MESSAGE), observation=reason)
            stop = StopReason.BUDGET if isinstance(error, OverBudget) else StopReason.ERROR
            return RunResult(task_id=task.task_id, steps=[*env.steps, last], stop_reason=stop)
        return RunResult(
            task_id=task.task_id,
            steps=steps_in(episode.messages),
            stop_reason=self._stop_reason(episode),
            answer=episode.answer,
        )

    def _stop_reason(self, episode: Episode) -> StopReason:
        if episode.stop == "max_turns":
            return StopReason.MAX_TURNS
        # A `runtime.py` submits by returning. The built-in loop ends on the result of `submit`.
        if "runtime.py" in self._harness.files or episode.messages[-1].role == "tool":
            return StopReason.SUBMITTED
        return StopReason.NO_ACTION


@dataclass
class _ExecutorEnv:
    """An `Executor` as an `Env`."""

    executor: Executor

    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        return EnvState()

    def step(self, action: Action) -> Observation:
        return self.executor.execute(action)

    def close(self) -> None:
        """The executor is its owner's to close."""


def _tool(name: str) -> ToolSpec:
    return STANDARD_TOOLS.get(name) or ToolSpec(name=name)
