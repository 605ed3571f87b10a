"""Wait for a user's coroutine from code that is not async."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_lock = threading.Lock()
# By process, since a fork has no threads, and by the thread that waits, if that is a loop's own.
_threads: dict[tuple[int, threading.Thread | None], "_LoopThread"] = {}


def wait_for(awaitable: Awaitable[T]) -> T:
    """Its result, or its error. Any thread may wait, even one with a running loop of its own.

    All share one loop that never closes, since an async client is bound to the loop that first
    used it. Each sees its caller's context variables, which say who pays for a model call.
    """
    result: Future[T] = Future()

    async def settle() -> None:
        try:
            result.set_result(await awaitable)
        except asyncio.CancelledError:
            result.set_exception(CancelledError("it was cancelled"))
        except BaseException as error:
            result.set_exception(error)

    running = asyncio.run_coroutine_threadsafe(settle(), _loop())
    try:
        return result.result()
    finally:
        running.cancel()  # after Ctrl-C, nobody wants what it would go on to spend


def _loop() -> asyncio.AbstractEventLoop:
    """A loop cannot wait for itself, so a coroutine that blocks on another gets a second one."""
    caller = threading.current_thread()
    key = (os.getpid(), caller if isinstance(caller, _LoopThread) else None)
    with _lock:
        if key not in _threads:
            _threads[key] = _LoopThread()
            _threads[key].start()
        return _threads[key].loop


class _LoopThread(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="wmo-event-loop", daemon=True)
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(_ThreadForEachCall())

    def run(self) -> None:
        while True:
            # A task that raises one of these stops the loop. Whoever awaits it still gets it.
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()


class _ThreadForEachCall(ThreadPoolExecutor):
    """The usual pool would cap `--concurrency`, lose the payer, and hold up an exit on Ctrl-C."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        result: Future[T] = Future()
        result.set_running_or_notify_cancel()

        def call() -> None:
            try:
                result.set_result(fn(*args, **kwargs))
            except BaseException as error:
                result.set_exception(error)

        threading.Thread(target=copy_context().run, args=[call], daemon=True).start()
        return result
