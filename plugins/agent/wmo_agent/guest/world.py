"""The guest's way to wmo, and the world as an adapter sees it."""

import json
import socket
import threading
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from .delegation import classify, has_no_effect
from .protocols import Adapter, Answer, Json


class Refused(BaseException):
    """A tool was called that nothing can answer. No `except Exception` may hide that."""


class Channel:
    """One episode's connection. The guest asks, and wmo answers, a line at a time."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._answers = connection.makefile("rb")
        self._lock = threading.Lock()

    def ask(self, kind: str, /, **details: object) -> Json:
        line = json.dumps({"kind": kind, **details}, default=str) + "\n"
        with self._lock:
            self._connection.sendall(line.encode())
            answer: Json = json.loads(self._answers.readline())
        return answer


class GuestWorld:
    """The `World` of every adapter. It has a `channel` only inside an episode."""

    def __init__(self, delegate: Sequence[str], live: Sequence[str]) -> None:
        self.channel: Channel | None = None
        self.adapters: list[Adapter] = []
        self.last_looked_over: object = None
        self.hand_offs: set[str] = set()
        self._allowed = {*delegate, *live}
        self._kinds: dict[int, tuple[object, str]] = {}  # the function is kept, so its id is too
        self._without_effect: dict[int, tuple[object, bool]] = {}

    def ask(self, kind: str, /, **details: object) -> Json:
        if self.channel is None:
            raise Refused("a tool was called while the agent was being imported")
        return self.channel.ask(kind, **details)

    def warn(self, text: str) -> None:
        if self.channel:
            self.channel.ask("warning", text=text)

    def call(self, name: str, arguments: Json) -> Answer:
        answer = self.ask("call", name=name, arguments=arguments, hand_offs=sorted(self.hand_offs))
        return Answer(answer["content"], answer["is_error"])

    async def acall(self, name: str, arguments: Json) -> Answer:
        """It blocks, which keeps parallel calls in the model's order."""
        return self.call(name, arguments)

    def runs_itself(self, name: str, function: Callable[..., Any] | None) -> bool:
        if name in self._allowed:
            self.note_hand_off(name)
            return True
        if function is None:
            return False
        if id(function) not in self._kinds:
            self._kinds[id(function)] = function, classify(function, self.is_agent)
        _, kind = self._kinds[id(function)]
        if kind == "mixed":
            self.warn(
                f"the tool {name} uses another agent, but does more than that, so the world "
                f"answers it. If it is safe to run, add --delegate {name}."
            )
        if kind == "delegates":
            self.note_hand_off(name)
        return kind == "delegates"

    def has_no_effect(self, function: Callable[..., Any]) -> bool:
        if id(function) not in self._without_effect:
            self._without_effect[id(function)] = function, has_no_effect(function, self.is_agent)
        _, answer = self._without_effect[id(function)]
        return answer

    def note_hand_off(self, name: str) -> None:
        self.hand_offs.add(name)

    def refuse(self, name: str, why: str) -> NoReturn:
        self.ask("refused", tools={name: why})
        raise Refused(name)

    def adapter_of(self, value: object) -> Adapter | None:
        return next((adapter for adapter in self.adapters if adapter.is_agent(value)), None)

    def is_agent(self, value: object) -> bool:
        return self.adapter_of(value) is not None
