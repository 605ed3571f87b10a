"""The benchmark `world`: many episodes at once, each outcome yielded as it finishes."""

import threading
from collections.abc import Generator, Sequence

from pydantic import PositiveInt

from wmo_core import (
    Backend,
    Candidate,
    CandidateError,
    Cluster,
    Context,
    Outcome,
    Task,
    UsageError,
    as_finished,
)
from wmo_harness.folders import checked
from wmo_harness.player import Player, PlayOptions
from wmo_harness.remote import RemotePlayer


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

        stop = threading.Event()  # once it is set, an episode ends at its next call

        def play(task: Task) -> Outcome:
            return self.player.outcome(candidate.id or None, harness, task, stop)

        yield from as_finished(play, tasks, self._concurrency, slots=self._slots, stop=stop)
