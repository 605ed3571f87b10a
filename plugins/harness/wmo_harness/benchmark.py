"""The benchmark `world`: many episodes at once, each outcome yielded as it finishes."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from queue import SimpleQueue

from pydantic import PositiveInt

from wmo_core import Backend, Candidate, CandidateError, Cluster, Context, Outcome, Task, UsageError
from wmo_harness.clock import Stopped
from wmo_harness.folders import checked
from wmo_harness.player import Player, PlayOptions
from wmo_harness.remote import RemotePlayer

Play = Callable[[Task, threading.Event], Outcome]


class WorldBenchmark:
    class Options(PlayOptions):
        concurrency: PositiveInt = 16
        backend: str | None = None

    def __init__(self, context: Context) -> None:
        options: WorldBenchmark.Options = context.options
        self._context, self._backend = context, None
        if options.backend not in (None, "local"):
            self._backend = context.create(Backend, str(options.backend))
        if isinstance(self._backend, Cluster):
            self.player: Player = RemotePlayer(context, options, self._backend)
        elif self._backend is None or getattr(self._backend, "local", False):
            self.player = Player(context, options)
        else:
            raise UsageError(
                f'episodes cannot be played on "{options.backend}", which has only a shell. '
                "Use --backend dask:ADDRESS, or drop --backend."
            )
        self._concurrency = 1 if self.player.stage.shared else options.concurrency
        self._slots = threading.Semaphore(self._concurrency)

    def close(self) -> None:
        getattr(self._backend, "close", lambda: None)()

    def run(self, candidate: Candidate, tasks: Sequence[Task]) -> Generator[Outcome, None, None]:
        if isinstance(self._backend, Cluster):
            self._backend.check()
        try:
            harness = checked(self._context, candidate.files)
        except CandidateError as error:
            for task in tasks:
                yield Outcome(task_id=task.task_id, error=str(error), owner="candidate")
            return

        def play(task: Task, stop: threading.Event) -> Outcome:
            return self.player.outcome(candidate.id or None, harness, task, stop)

        yield from as_finished(play, tasks, self._concurrency, self._slots)


def as_finished(
    play: Play, tasks: Sequence[Task], threads: int, slots: threading.Semaphore
) -> Generator[Outcome, None, None]:
    """Each task's outcome. An error starts no more episodes, and is raised after the last outcome.

    Closing the generator also ends the episodes under way, at their next call.
    """
    waiting, stop = deque(tasks), threading.Event()
    finished: SimpleQueue[Outcome | None] = SimpleQueue()
    errors: list[BaseException] = []

    def work() -> None:
        try:
            while waiting:
                with slots:
                    if stop.is_set() or errors or (task := _take(waiting)) is None:
                        return
                    finished.put(play(task, stop))
        except Stopped:
            pass
        except BaseException as error:
            errors.append(error)
        finally:
            finished.put(None)

    workers = [threading.Thread(target=work, daemon=True) for _ in tasks[:threads]]
    try:
        for worker in workers:
            worker.start()
        for _ in workers:
            while (outcome := finished.get()) is not None:
                yield outcome
        if errors:
            raise errors[0]
    except GeneratorExit:
        pass
    finally:
        stop.set()
    # Calls in flight are paid for, so wait for their receipts, unless Ctrl-C is what closed us.
    if not isinstance(sys.exception(), KeyboardInterrupt) and not sys.is_finalizing():
        for worker in workers:
            worker.join()


def _take(waiting: deque[Task]) -> Task | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
