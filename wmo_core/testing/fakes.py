"""A model that follows a script, and a context in which every model is that one."""

import atexit
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import TypeVar, cast

from wmo_core import (
    Bill,
    ChatReply,
    ChatRequest,
    Context,
    Message,
    Meter,
    ToolCall,
    Usage,
    Worlds,
)
from wmo_core.settings import Settings
from wmo_core.testing.samples import TinyWorld

T = TypeVar("T")
Said = str | ToolCall | Message | Exception
Line = Said | Callable[[ChatRequest], Said]


class ScriptedProvider:
    """A `Provider`, and a `Model`, that gives its lines in turn and then repeats the last.

    A line is text, a call, a message, an error to raise, or a function from the request to one of
    those. `requests` holds what it was asked. A word counts as a token.
    """

    native_tools = True

    def __init__(self, *lines: Line) -> None:
        self.lines = lines or ("Always call a tool before you answer.",)
        self.requests: list[ChatRequest] = []
        self._lock = threading.Lock()

    def chat(self, request: ChatRequest) -> ChatReply:
        with self._lock:
            self.requests.append(request.model_copy(deep=True))
            line = self.lines[min(len(self.requests), len(self.lines)) - 1]
        said = line(request) if callable(line) else line
        if isinstance(said, Exception):
            raise said
        if isinstance(said, str):
            said = Message(role="assistant", content=said)
        elif isinstance(said, ToolCall):
            said = Message(role="assistant", tool_calls=[said])
        heard = sum(len(message.content.split()) for message in request.messages)
        usage = Usage(input_tokens=heard, output_tokens=len(said.content.split()))
        return ChatReply(message=said, usage=usage)

    def ask(self, prompt: str, *, system: str = "", max_tokens: int = 4096) -> str:
        messages = [Message(role="system", content=system)] if system else []
        messages.append(Message(role="user", content=prompt))
        return self.chat(ChatRequest(messages=messages, max_tokens=max_tokens)).message.content


class ScriptedContext(Context):
    """A context whose every model is `provider`, and whose only world is the `TinyWorld`.

    It ignores `wmo.toml`, and its root is a temporary folder unless you give one. `services` maps
    a protocol to your own stand-in; any other service is the installed one.
    """

    def __init__(
        self,
        *lines: Line,
        root: Path | None = None,
        services: Mapping[type, object] | None = None,
    ) -> None:
        if root is None:
            root = Path(tempfile.mkdtemp(prefix="wmo-testing-"))
            atexit.register(shutil.rmtree, root, ignore_errors=True)
        super().__init__(root, settings=Settings())
        self.provider = ScriptedProvider(*lines)
        self._fakes = {
            Meter: _ScriptedMeter(self.provider),
            Worlds: SimpleNamespace(open=lambda name=None, model=None: TinyWorld()),
            **(services or {}),
        }

    def service(self, protocol: type[T]) -> T:
        if protocol in self._fakes:
            return cast(T, self._fakes[protocol])
        return super().service(protocol)


class _ScriptedMeter:
    def __init__(self, provider: ScriptedProvider) -> None:
        self._provider = provider

    def model(self, spec: str | None, role: str) -> ScriptedProvider:
        return self._provider

    def assign(self, role: str, spec: str) -> None:
        pass

    def adopt(self, spec: str, provider: object) -> None:
        pass

    def open_account(self, run: str | None, **limits: float | None) -> None:
        pass

    @contextmanager
    def charging(self, candidate: str | None) -> Iterator[Bill]:
        yield Bill()
