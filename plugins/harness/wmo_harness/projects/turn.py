"""One turn of an agent: the model and the environment that its runtime sees."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from wmo_core import (
    Action,
    ChatReply,
    ChatRequest,
    EnvState,
    InfrastructureError,
    Json,
    Model,
    Observation,
)
from wmo_harness.asking import request_for
from wmo_harness.projects import tools
from wmo_harness.projects.place import Place

_NEAR_THE_END = 600  # seconds; before that, a provider's own limit on a call is the tighter


class CancelledError(RuntimeError):
    """The caller asked for the turn to stop."""


@dataclass(frozen=True)
class Event:
    """Something that happened in a turn, such as a `tool_call`."""

    kind: str
    payload: Json


@dataclass
class Turn:
    """Both the `Model` and the `Env` of one turn.

    It emits an event for each call, and before each checks that the turn may go on.
    """

    place: Place
    model: Model
    timeout: float
    writable: Collection[str] | None
    on_event: Callable[[Event], None]
    should_cancel: Callable[[], bool]
    own_tools: Mapping[str, Callable[[Json], str]] = field(default_factory=dict)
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
            self._seconds_left()  # if the turn is over, that is the error to report
            raise
        if reply.message.content:
            self.emit("assistant_message", text=reply.message.content)
        return reply

    def ask(self, prompt: str, *, system: str = "", max_tokens: int = 4096) -> str:
        return self.chat(request_for(prompt, system, max_tokens)).message.content

    def reset(self, task: str | None = None, seed_state: EnvState | None = None) -> EnvState:
        return EnvState()

    def step(self, action: Action) -> Observation:
        seconds = self._seconds_left()
        self._calls += 1
        call = f"call-{self._calls}"
        self.emit("tool_call", call_id=call, name=action.name, arguments=action.arguments)
        if own := self.own_tools.get(action.name or ""):
            seen = Observation(content=own(action.arguments))
        else:
            seen = tools.answer(action, self.place, self.writable, seconds)
        self.emit("tool_result", call_id=call, content=seen.content, is_error=seen.is_error)
        return seen

    def close(self) -> None:
        """The project outlasts the turn."""

    def emit(self, kind: str, **payload: object) -> None:
        self.on_event(Event(kind, payload))

    def _seconds_left(self) -> float:
        """Raise if there are none, or if the turn was cancelled."""
        if self.should_cancel():
            raise CancelledError("the agent's turn was cancelled")
        left = self._began + self.timeout - time.monotonic()
        if left <= 0:
            raise TimeoutError(f"the agent did not finish in {self.timeout:g} seconds")
        return left
