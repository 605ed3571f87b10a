"""A harness played from Python, in the shapes that world-model-optimizer gives such a call."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from types import SimpleNamespace
from typing import Any, cast

from pydantic import BaseModel

from wmo_core import (
    STANDARD_TOOLS,
    Action,
    ActionKind,
    CandidateError,
    ChatReply,
    ChatRequest,
    Context,
    Env,
    Episode,
    Harness,
    Message,
    Meter,
    Observation,
    Runtime,
    Step,
    Task,
    ToolSpec,
    Usage,
    steps_in,
)
from wmo_harness.clock import Clock, TimedEnv, TimedModel
from wmo_harness.kit import OverBudget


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
    """After an error, the last step holds its reason."""

    task_id: str
    steps: list[Step] = []
    stop_reason: StopReason
    answer: str = ""
    turns: int = 0
    worker_usage: TokenUsage | None = None


class Standalone:
    """The options are `episode_timeout_s` and `allow_unsandboxed`."""

    def __init__(
        self, context: Context, harness: Harness, provider: Any, options: Mapping[str, Any]
    ) -> None:
        self._harness, self._timeout = harness, options.get("episode_timeout_s")
        kind = context.registry.find("runtime", harness.config.runtime_kind).name
        self._runtime = context.create(Runtime, kind, **{**options, "timeout": self._timeout})
        self._meter = context.service(Meter)
        spec = provider if isinstance(provider, str) else getattr(provider, "spec", "own:model")
        if not isinstance(provider, str):
            inner = getattr(provider, "unmetered", provider)  # so that no call is billed twice
            self._meter.adopt(spec, inner if hasattr(inner, "chat") else _Text(inner))
        self._model = context.model(spec, role="agent")

    def run(self, task_id: str, instruction: str, environment: Any) -> RunResult:
        """`environment.execute(action)` answers each tool call. The caller closes it."""
        names = self._harness.config.tools or ["bash", "read_file", "write_file", "submit"]
        config = self._harness.config.model_copy(update={"tools": names})
        harness = replace(self._harness, config=config)
        tools = [
            STANDARD_TOOLS.get(name) or ToolSpec(name=name)
            for name in names
            if name not in ("submit", "read_skill")
        ]
        clock = Clock(self._timeout, threading.Event())
        env = TimedEnv(cast(Env, SimpleNamespace(step=environment.execute)), clock)
        task, model = Task(task_id=task_id, instruction=instruction), TimedModel(self._model, clock)
        with self._meter.charging(None) as bill:
            try:
                episode = self._runtime.run(harness, task, env, tools=tools, model=model)
                steps, answer, stop = (
                    steps_in(episode.messages),
                    episode.answer,
                    self._stop(episode),
                )
            except CandidateError as error:
                reason = Observation(content=str(error), is_error=True)
                steps = [
                    *env.steps,
                    Step(action=Action(kind=ActionKind.MESSAGE), observation=reason),
                ]
                answer = ""
                stop = StopReason.BUDGET if isinstance(error, OverBudget) else StopReason.ERROR
        return RunResult(
            task_id=task_id,
            steps=steps,
            stop_reason=stop,
            answer=answer,
            turns=bill.calls,
            worker_usage=TokenUsage(**bill.model_dump()),
        )

    def _stop(self, episode: Episode) -> StopReason:
        if episode.stop == "max_turns":
            return StopReason.MAX_TURNS
        submitted = episode.messages[-1].role == "tool" or "runtime.py" in self._harness.files
        return StopReason.SUBMITTED if submitted else StopReason.NO_ACTION


@dataclass
class _Text:
    """A provider that has only `complete(system, messages)`."""

    provider: Any

    def chat(self, request: ChatRequest) -> ChatReply:
        system = "".join(
            message.content for message in request.messages if message.role == "system"
        )
        chat = [message for message in request.messages if message.role != "system"]
        done = self.provider.complete(
            system, chat, temperature=request.temperature, max_tokens=request.max_tokens
        )
        used = getattr(done, "usage", None)
        usage = Usage.model_validate(used, from_attributes=True) if used else None
        return ChatReply(message=Message(role="assistant", content=done.text), usage=usage)
