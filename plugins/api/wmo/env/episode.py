"""One episode: the agent acts and the environment answers, in turn."""

import traceback
from contextlib import suppress
from enum import StrEnum
from typing import Protocol, runtime_checkable

from pydantic import BaseModel

from wmo_core import Action, ActionKind, Env, EnvState, Step

__all__ = ["DONE_SIGNAL", "Agent", "EpisodeResult", "StopReason", "run_episode"]

DONE_SIGNAL = "<DONE>"


@runtime_checkable
class Agent(Protocol):
    def act(self, task: str | None, state: EnvState, history: list[Step], /) -> Action:
        """The next action. A message of exactly `DONE_SIGNAL` ends the episode."""


class StopReason(StrEnum):
    AGENT_DONE = "agent_done"
    MAX_STEPS = "max_steps"
    ENV_ERROR = "env_error"
    AGENT_ERROR = "agent_error"


class EpisodeResult(BaseModel):
    task: str | None = None
    steps: list[Step] = []
    stop_reason: StopReason
    error: str | None = None
    error_traceback: str | None = None


def run_episode(
    env: Env,
    agent: Agent,
    task: str | None = None,
    *,
    seed_state: EnvState | None = None,
    max_steps: int = 20,
) -> EpisodeResult:
    """An exception in `act` or `step` ends the episode, and the result says whose it was."""
    if max_steps < 1:
        raise ValueError(f"max_steps is {max_steps}, and must be at least 1.")
    try:
        return _play(env, agent, task, env.reset(task=task, seed_state=seed_state), max_steps)
    finally:
        with suppress(Exception):
            env.close()


def _play(env: Env, agent: Agent, task: str | None, state: EnvState, limit: int) -> EpisodeResult:
    result = EpisodeResult(task=task, stop_reason=StopReason.MAX_STEPS)
    try:
        for _ in range(limit):
            at_fault = StopReason.AGENT_ERROR
            action = agent.act(task, state, result.steps)
            if not isinstance(action, Action):
                raise TypeError(f"act must return an Action, and returned {action!r:.60}")
            if action.kind == ActionKind.MESSAGE and action.content == DONE_SIGNAL:
                result.stop_reason = StopReason.AGENT_DONE
                break
            at_fault = StopReason.ENV_ERROR
            before = state.model_copy(deep=True)
            seen = env.step(action)
            result.steps.append(
                Step(action=action, observation=seen, state_before=before, task=task)
            )
    except Exception as error:
        result.stop_reason, result.error = at_fault, f"{type(error).__name__}: {error}"
        result.error_traceback = traceback.format_exc()
    return result
