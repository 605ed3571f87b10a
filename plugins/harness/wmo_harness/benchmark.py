"""The benchmark `world`: many episodes at once, each outcome yielded as it finishes."""

import threading
from collections.abc import Callable, Generator, Sequence

from pydantic import PositiveInt

from wmo_core import (
    Agents,
    Backend,
    Candidate,
    CandidateError,
    Closable,
    Cluster,
    Context,
    Fingerprints,
    Harness,
    LocalBackend,
    Outcome,
    Task,
    UsageError,
    as_finished,
    fits,
)
from wmo_harness.fingerprints import fingerprints_of_play
from wmo_harness.folders import checked
from wmo_harness.player import Player, PlayOptions
from wmo_harness.remote import RemotePlayer


class WorldBenchmark:
    """A benchmark that plays an agent on tasks. All calls of `run` share one `concurrency`."""

    class Options(PlayOptions):
        concurrency: PositiveInt = 16
        backend: str | None = None

    def __init__(self, context: Context, options: Options | None = None) -> None:
        options = options or context.options
        self._context, self._options = context, options
        self._prints = Fingerprints(context)
        self._backend: Backend | None = None
        if options.backend is not None and options.backend != "local":
            self._backend = context.create(Backend, options.backend)
        self.player = _player(context, options, self._backend)
        self.concurrency = 1 if self.player.environments.is_shared else options.concurrency
        self._slots = threading.Semaphore(self.concurrency)

    def fingerprints(self) -> dict[str, str]:
        """From now on, an edit to a script that a judge runs stops the play."""
        self._prints = fingerprints_of_play(self._context, self._options, self.player)
        if self._options.env:  # a worker has its own copy of that. A world is sent to it
            self._prints.add("the backend", self._options.backend or "local")
        return self._prints.result()

    def close(self) -> None:
        if self._options.agent:
            self._context.service(Agents).close()
        if fits(self._backend, Closable):
            self._backend.close()

    def run(self, candidate: Candidate, tasks: Sequence[Task]) -> Generator[Outcome, None, None]:
        play = self.episodes_of(candidate)
        stop = threading.Event()  # once it is set, an episode ends at its next call
        yield from as_finished(
            lambda task: play(task, stop), tasks, self.concurrency, slots=self._slots, stop=stop
        )

    def episodes_of(self, candidate: Candidate) -> Callable[[Task, threading.Event], Outcome]:
        if isinstance(self._backend, Cluster):
            self._backend.check()
        try:
            played = self._checked(candidate)
        except CandidateError as error:
            fault = str(error)
            return lambda task, stop: Outcome(task_id=task.task_id, error=fault, owner="candidate")

        def play(task: Task, stop: threading.Event) -> Outcome:
            outcome = self.player.outcome(candidate.id or None, played, task, stop)
            self._prints.require_unedited_scripts()
            return outcome

        return play

    def _checked(self, candidate: Candidate) -> Harness | Candidate:
        if not self._options.agent:
            return checked(self._context, candidate.files)
        self._context.service(Agents).pass_gates(self._options.agent, candidate)
        return candidate


def _player(context: Context, options: WorldBenchmark.Options, backend: Backend | None) -> Player:
    if isinstance(backend, Cluster):
        return RemotePlayer(context, options, backend)
    if backend is None or (fits(backend, LocalBackend) and backend.local):
        return Player(context, options)
    raise UsageError(
        f'episodes cannot be played on "{options.backend}", which has only a shell. '
        "Use --backend dask:ADDRESS, or drop --backend."
    )
