"""Requests from many threads, decoded together."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

LARGEST_BATCH = 32
# A batch reads its prompts at once only as far as the shortest goes, and then a token a step.
# Beyond this gap in length, waiting for the longer prompt costs more than a batch of its own.
WIDEST_GAP = 24
# Threads that were answered together come back together, a moment apart.
GATHERING_SECONDS = 0.02


@dataclass(eq=False)
class Job:
    """One reply to write. `prefix` is the part of the prompt that is worth caching."""

    prefix: tuple[int, ...]
    rest: tuple[int, ...]
    limit: int
    temperature: float
    deadline: float = math.inf
    output: list[int] = field(default_factory=list)
    cached: bool = False
    done: bool = False
    error: Exception | None = None

    @property
    def size(self) -> int:
        return len(self.prefix) + len(self.rest) + self.limit


def next_batch(waiting: Sequence[Job], room: int) -> list[Job]:
    """The oldest job, and those that it pays to decode beside it, within `room` tokens."""
    first, *others = waiting
    batch = [first]
    alike = [j for j in others if (j.prefix, j.temperature) == (first.prefix, first.temperature)]
    for job in sorted(alike, key=lambda job: abs(len(job.rest) - len(first.rest))):
        near = any(abs(len(job.rest) - len(taken.rest)) <= WIDEST_GAP for taken in batch)
        fits = job.size + sum(taken.size for taken in batch) <= room
        if near and fits and len(batch) < LARGEST_BATCH:
            batch.append(job)
    return batch


class Batcher:
    """The waiting threads take turns to decode for all, so there is no worker to shut down."""

    def __init__(self, decode: Callable[[Sequence[Job]], None], room: int) -> None:
        self._decode, self._room = decode, room
        self._waiting: list[Job] = []
        self._turn = threading.Condition()
        self._busy = False

    def run(self, job: Job) -> None:
        """Return when the job has its output or its error."""
        with self._turn:
            self._waiting.append(job)
        while self._take_turn(job):
            try:
                self._decode_a_batch()
            finally:
                with self._turn:
                    self._busy = False
                    self._turn.notify_all()

    def _take_turn(self, job: Job) -> bool:
        with self._turn:
            self._turn.wait_for(lambda: job.done or not self._busy)
            if job.done:
                return False
            self._busy = True
            return True

    def _decode_a_batch(self) -> None:
        seen = 0
        while seen < len(self._waiting) < LARGEST_BATCH:
            seen = len(self._waiting)
            time.sleep(GATHERING_SECONDS)
        with self._turn:
            batch = next_batch(self._waiting, self._room)
        failure = None
        try:
            self._decode(batch)
        except Exception as error:
            failure = error
        with self._turn:
            for job in batch:
                job.done, job.error = True, failure
                self._waiting.remove(job)
