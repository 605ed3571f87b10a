"""Do slow work, such as playing or judging episodes, on several threads at once."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# A signal that comes just before a wait begins, or to another thread, does not end that wait.
_SECONDS_TO_NOTICE_CTRL_C = 0.25


def as_finished(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    concurrency: int,
    *,
    slots: threading.Semaphore | None = None,
    stop: threading.Event | None = None,
) -> Generator[Result, None, None]:
    """Yield `work(item)` for each item as it finishes, with at most `concurrency` running at once.

    After an error no more work starts. The results of the work under way are still yielded, since
    they are paid for, and then the first error is raised.

    Closing the generator starts no more work either. It waits for the work under way, so that its
    receipts are written, except after Ctrl-C. Use it with `contextlib.closing`.

    Calls that are given the same `slots` share that one limit. `stop` is set when the generator
    ends, so work that watches it can give up early.
    """
    if concurrency < 1:
        raise ValueError(f"concurrency must be at least 1, and is {concurrency}.")
    stop = stop or threading.Event()
    batch = _Batch(work, items, slots or threading.Semaphore(concurrency), stop)
    count = min(concurrency, len(batch.waiting))
    threads = [threading.Thread(target=batch.work_through, daemon=True) for _ in range(count)]
    try:
        for thread in threads:
            thread.start()
        yield from batch.results(count)
    except GeneratorExit:
        pass  # once this is handled, `sys.exception()` tells why the caller closed us
    finally:
        stop.set()
    interrupted = isinstance(sys.exception(), KeyboardInterrupt)
    if not interrupted and not sys.is_finalizing():
        for thread in threads:
            thread.join()


class _ThreadEnded:
    """What each thread puts on the queue after its last result."""


class _Batch(Generic[Item, Result]):
    """The items of one call of `as_finished`, and what has come of them so far."""

    def __init__(
        self,
        work: Callable[[Item], Result],
        items: Iterable[Item],
        slots: threading.Semaphore,
        stop: threading.Event,
    ) -> None:
        self.waiting = deque(items)
        self._work, self._slots, self._stop = work, slots, stop
        self._finished: SimpleQueue[Result | _ThreadEnded] = SimpleQueue()
        self._errors: list[BaseException] = []

    def work_through(self) -> None:
        """Take items until there are none, one fails, or the batch is stopped."""
        while self.waiting and self._wants_more():
            with self._slots:
                self._work_on_one()
        self._finished.put(_ThreadEnded())

    def results(self, threads: int) -> Generator[Result, None, None]:
        """Each result, until that many threads have ended. Then raise the first error."""
        while threads:
            try:
                result = self._finished.get(timeout=_SECONDS_TO_NOTICE_CTRL_C)
            except Empty:
                continue
            if isinstance(result, _ThreadEnded):
                threads -= 1
            else:
                yield result
        if self._errors:
            raise self._errors[0]

    def _wants_more(self) -> bool:
        return not self._errors and not self._stop.is_set()

    def _work_on_one(self) -> None:
        if not self._wants_more():  # that changed while this thread waited for a slot
            return
        try:
            item = self.waiting.popleft()
        except IndexError:  # another thread took the last one
            return
        try:
            self._finished.put(self._work(item))
        except BaseException as error:
            self._errors.append(error)
