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
from typing import Any, Literal, NamedTuple, TypeVar

from wmo_core import Component, InfrastructureError, WmoError, describe

T = TypeVar("T")
_LONGEST_SILENCE_SECONDS = 3600
_POLL_SECONDS = 2


class Envelope(NamedTuple):
    """One message between a caller and the function that it runs on a worker.

    The caller sends "begin". The function may "ask" any number of questions, each answered with
    "value", "error" or "stop", and ends with a "value" or an "error" of its own.
    """

    kind: Literal["begin", "ask", "value", "error", "stop"]
    value: Any = None

    def packed(self) -> bytes:
        return pickle.dumps(tuple(self))

    @classmethod
    def unpack(cls, data: bytes) -> "Envelope":
        return cls(*pickle.loads(data))


class Abandoned(BaseException):
    """The caller has gone. No `except Exception` may swallow that."""


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Run `work` in a new thread. A pool's are few, and Python waits for them as it exits."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


def packed_error(error: Exception) -> bytes:
    """Our own errors keep their type, which says who is at fault. Others are infrastructure."""
    if isinstance(error, WmoError):
        with suppress(Exception):
            message = Envelope("error", error).packed()
            Envelope.unpack(message)  # some errors can be pickled but not read back
            return message
    return Envelope("error", InfrastructureError(describe(error))).packed()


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
        self.inbox: SimpleQueue[Envelope] = SimpleQueue()
        self.outbox: SimpleQueue[bytes] = SimpleQueue()
        self._asking = threading.Lock()

    def run(self, key: str, target: str, given: Any) -> None:
        try:
            function = Component("function", target).load()
            result = function(given, self._folder, self._ask)
            self.outbox.put(Envelope("value", result).packed())
        except Exception as error:
            self.outbox.put(packed_error(error))
        except BaseException:
            self.outbox.put(packed_error(InfrastructureError("the worker gave the work up")))
            _calls.pop(key, None)

    def _ask(self, question: Any) -> Any:
        with self._asking:
            self.outbox.put(Envelope("ask", question).packed())
            reply = self._await_reply()
        if reply.kind == "value":
            return reply.value
        if reply.kind == "error":
            raise reply.value
        raise Abandoned

    def _await_reply(self) -> Envelope:
        """Give up if the folder goes: the caller has closed, or `gc` has cleared up after it."""
        for _ in range(_LONGEST_SILENCE_SECONDS // _POLL_SECONDS):
            with suppress(Empty):
                return self.inbox.get(timeout=_POLL_SECONDS)
            if not self._folder.exists():
                break
        return Envelope("stop")


_calls: dict[str, _Call] = {}


async def converse(key: str, message: bytes) -> bytes:
    """Begin a call, or answer its question. Then wait for its next question, or for its end."""
    try:
        received = Envelope.unpack(message)
        if received.kind == "stop":
            _calls.pop(key).inbox.put(received)
            return b""
        if received.kind == "begin":
            target, given, folder = received.value
            call = _calls[key] = _Call(folder)
            in_thread(lambda: call.run(key, target, given))
        else:
            call = _calls[key]
            call.inbox.put(received)
        reply = await asyncio.wrap_future(in_thread(call.outbox.get))
        if Envelope.unpack(reply).kind != "ask":
            _calls.pop(key, None)
        return reply
    except Exception as error:
        return packed_error(error)
