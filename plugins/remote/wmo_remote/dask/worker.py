"""What runs on a dask worker. Nothing here raises, since dask would log the arguments."""

import asyncio
import pickle
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Literal, TypeVar

from wmo_core import Component, InfrastructureError, WmoError, describe

T = TypeVar("T")
Kind = Literal["begin", "ask", "value", "error", "stop"]
_LONGEST_SILENCE, _GLANCE = 3600, 2


class Abandoned(BaseException):
    """The caller has gone. No `except Exception` may swallow that."""


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Not a pool's thread: those are few, and Python waits for them as it exits."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


def packed_error(error: Exception) -> bytes:
    """Ours keep their type, and so their owner. Any other is the infrastructure's."""
    if isinstance(error, WmoError):
        with suppress(Exception):
            pickle.loads(message := pickle.dumps(("error", error)))
            return message
    return pickle.dumps(("error", InfrastructureError(describe(error))))


async def shell(command: str, stdin: bytes, timeout: float) -> bytes:
    def run() -> bytes:
        try:
            return subprocess.run(
                ["/bin/sh", "-c", command],
                input=stdin,
                capture_output=True,
                timeout=timeout,
                start_new_session=True,
            ).stdout
        except (OSError, subprocess.TimeoutExpired) as error:
            return describe(error).encode()

    return await asyncio.wrap_future(in_thread(run))


class _Call:
    """A function in a thread of its own, which may put questions to the machine that called it."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self.heard: SimpleQueue[tuple[Kind, Any]] = SimpleQueue()
        self.said: SimpleQueue[bytes] = SimpleQueue()
        self._asking = threading.Lock()

    def run(self, key: str, target: str, given: Any) -> None:
        try:
            function = Component("function", target).load()
            self.said.put(pickle.dumps(("value", function(given, self._folder, self._ask))))
        except Exception as error:
            self.said.put(packed_error(error))
        except BaseException:
            self.said.put(packed_error(InfrastructureError("the worker gave the work up")))
            _calls.pop(key, None)

    def _ask(self, question: Any) -> Any:
        with self._asking:
            self.said.put(pickle.dumps(("ask", question)))
            kind, value = self._listen()
        if kind == "value":
            return value
        raise value if kind == "error" else Abandoned

    def _listen(self) -> tuple[Kind, Any]:
        """A caller that has closed, or that `gc` has cleared up after, leaves no folder."""
        for _ in range(_LONGEST_SILENCE // _GLANCE):
            with suppress(Empty):
                return self.heard.get(timeout=_GLANCE)
            if not self._folder.exists():
                break
        return "stop", None


_calls: dict[str, _Call] = {}


async def converse(key: str, message: bytes) -> bytes:
    """Begin a call, or answer its question. Then wait for its next question, or for its end."""
    try:
        kind, value = pickle.loads(message)
        if kind == "begin":
            target, given, folder = value
            call = _calls[key] = _Call(folder)
            in_thread(lambda: call.run(key, target, given))
        else:
            call = _calls.pop(key) if kind == "stop" else _calls[key]
            call.heard.put((kind, value))
        if kind == "stop":
            return b""
        said = await asyncio.wrap_future(in_thread(call.said.get))
        if pickle.loads(said)[0] != "ask":
            _calls.pop(key, None)
        return said
    except Exception as error:
        return packed_error(error)
