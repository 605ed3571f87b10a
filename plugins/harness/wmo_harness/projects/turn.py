"""One turn of an agent: the model and the environment that its runtime sees."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from wmo_core import (
    Action,
    ChatReply,
    ChatRequest,
    EnvState,
    InfrastructureError,
    Json,
    Message,
    Model,
    Observation,
)
from wmo_harness.projects import tools
from wmo_harness.projects.place import Place

_NEAR_THE_END = 600  # seconds; before that, a provider's own limit on a call is the tighter


class CancelledError(RuntimeError):
    """The caller asked for the turn to stop."""


@dataclass(frozen=True)
class Event:
    kind: str
    payload: Json


@dataclass
class Turn:
    """It tells of each call, and before each checks that the turn may go on."""

    place: Place
    model: Model
    timeout: float
    writable: Collection[str] | None
    on_event: Callable[[Event], None]
    should_cancel: Callable[[], bool]
    _began: float = field(default_factory=time.monotonic)
    _calls: int = 0

    @property
    def native_tools(self) -> bool:
        return self.model.native_tools

    def chat(self, request: ChatRequest) -> ChatReply:
        if (left := self._seconds_left()) < _NEAR_THE_END:
            request = request.model_copy(update={"timeout": left})
        try:
            reply = self.model.chat(request)
        except InfrastructureError:
            self._seconds_left()
            raise
        if reply.message.content:
            self.tell("assistant_message", text=reply.message.content)
        return reply

    def ask(self, prompt: str, *, system: str = "", max_tokens: int = 4096) -> str:
        said = [Message(role="system", content=system), Message(role="user", content=prompt)]
        request = ChatRequest(messages=said[not system :], max_tokens=max_tokens)
        return self.chat(request).message.content

    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        return EnvState()

    def step(self, action: Action) -> Observation:
        seconds = self._seconds_left()
        self._calls += 1
        call = f"call-{self._calls}"
        self.tell("tool_call", call_id=call, name=action.name, arguments=action.arguments)
        seen = tools.answer(action, self.place, self.writable, seconds)
        self.tell("tool_result", call_id=call, content=seen.content, is_error=seen.is_error)
        return seen

    def close(self) -> None:
        """The project outlasts the turn."""

    def tell(self, kind: str, **payload: object) -> None:
        self.on_event(Event(kind, payload))

    def _seconds_left(self) -> float:
        if self.should_cancel():
            raise CancelledError("the agent's turn was cancelled")
        if (left := self.timeout - (time.monotonic() - self._began)) <= 0:
            raise TimeoutError(f"the agent did not finish in {self.timeout:g} seconds")
        return left
