"""An episode's time limit, and whose fault it is when that is passed."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from wmo_core import (
    Action,
    CandidateError,
    ChatReply,
    ChatRequest,
    Env,
    EnvState,
    InfrastructureError,
    Message,
    Model,
    NoNativeToolsError,
    Observation,
    Step,
    Task,
    TaskAware,
    WmoError,
    describe,
)


class Stopped(BaseException):
    """Nobody wants this episode any more. No `except Exception` in a runtime may swallow that."""


class Overtime(CandidateError):
    """The episode has had its time."""


class Clock:
    """Calls that add up to the limit are the candidate's fault. One that takes it all is not."""

    def __init__(self, limit: float | None, stop: threading.Event) -> None:
        self.limit = limit
        self.abandoned = False
        self._stop = stop
        self._began = time.monotonic()
        self._call: tuple[str, float] | None = None

    @contextmanager
    def calling(self, whom: str) -> Iterator[None]:
        if self.abandoned or self._stop.is_set():
            raise Stopped
        if error := self.overrun():
            raise error
        self._call = (whom, time.monotonic())
        try:
            yield
            if error := self.overrun():
                raise error
        finally:
            self._call = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Time that is not the agent's, such as the user's or the judge's."""
        limit, self.limit, since = self.limit, None, time.monotonic()
        try:
            yield
        finally:
            self._began += time.monotonic() - since
            self.limit = limit

    def excuse(self, seconds: float) -> None:
        """Take off what the call under way spent on throttling and failed attempts."""
        self._began += seconds
        self._call = self._call and (self._call[0], self._call[1] + seconds)

    def overrun(self, grace: float = 0) -> WmoError | None:
        limit, call, now = self.limit, self._call, time.monotonic() - grace
        if limit is not None and call and now - call[1] > limit:
            return InfrastructureError(
                f"{call[0]} did not answer within {limit:g} s. Check it, or raise --timeout."
            )
        if limit is not None and not call and now - self._began > limit:
            return Overtime(f"the episode took more than {limit:g} s (--timeout).")
        return None


@dataclass
class TimedModel:
    """Episodes share `refused_tools`, so that an endpoint refuses tool schemas only once."""

    model: Model
    clock: Clock
    refused_tools: threading.Event = field(default_factory=threading.Event)

    @property
    def native_tools(self) -> bool:
        return self.model.native_tools and not self.refused_tools.is_set()

    def chat(self, request: ChatRequest) -> ChatReply:
        with self.clock.calling("the model"):
            timeout = request.timeout or self.clock.limit
            try:
                reply = self.model.chat(request.model_copy(update={"timeout": timeout}))
            except NoNativeToolsError:
                self.refused_tools.set()
                raise
            self.clock.excuse(reply.waited)
            return reply

    def ask(self, prompt: str, *, system: str = "", max_tokens: int = 4096) -> str:
        messages = [Message(role="system", content=system)] * bool(system)
        messages.append(Message(role="user", content=prompt))
        return self.chat(ChatRequest(messages=messages, max_tokens=max_tokens)).message.content


@dataclass
class TimedEnv:
    """Its `steps` are what is left of an episode whose runtime raised."""

    env: Env
    clock: Clock
    steps: list[Step] = field(default_factory=list)

    def begin(self, task: Task) -> None:
        """Tell the environment its task, if it wants to know, and reset it."""
        if isinstance(self.env, TaskAware):
            with self._calling():
                self.env.set_task(task)
        self.reset(task.instruction)

    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        with self._calling():
            return self.env.reset(task=task, seed_state=seed_state)

    def step(self, action: Action) -> Observation:
        with self._calling():
            observation = self.env.step(action)
            self.steps.append(Step(action=action, observation=observation))
            return observation

    def close(self) -> None:
        self.env.close()

    @contextmanager
    def _calling(self) -> Iterator[None]:
        with self.clock.calling("the environment"):
            try:
                yield
            except CandidateError as error:  # a world's own model failed, not the agent's
                raise InfrastructureError(
                    f"the environment failed: {error}", retry=False
                ) from error
            except WmoError:
                raise
            except Exception as error:
                raise InfrastructureError(f"the environment raised {describe(error)}") from error
