"""Requests from many threads, decoded together. One may join or leave at any step."""

import math
import threading
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from wmo_local.cache import Passage, PromptCache
from wmo_local.decoder import Decoder
from wmo_local.weights import Floats

# More tokens in a step gain no speed, and attention's memory grows with them.
STEP_TOKENS = 256
LIKELIEST = 50


@dataclass(eq=False)
class Job:
    """One reply to write. `prefix` is the part of the prompt that other jobs may share."""

    prefix: Sequence[int]
    rest: Sequence[int]
    limit: int
    temperature: float
    deadline: float = math.inf
    output: list[int] = field(default_factory=list)
    cached: int = 0
    done: bool = False
    error: Exception | None = None


class Batcher:
    """The waiting threads take turns to decode for all, so there is no worker to shut down.

    Jobs at work hold at most `room` tokens; a single job is let in whatever its size.
    """

    def __init__(
        self, decoder: Decoder, cache: PromptCache, end_tokens: Collection[int], room: int
    ) -> None:
        self._decoder, self._cache, self._end_tokens, self._room = decoder, cache, end_tokens, room
        self._waiting: list[Job] = []
        self._working: dict[Job, Passage] = {}
        self._random = np.random.default_rng()
        self._turn = threading.Condition()
        self._busy = False

    def run(self, job: Job) -> None:
        """Return when the job has its output or its error."""
        self._waiting.append(job)
        while self._take_turn(job):
            try:
                self._admit()
                self._step()
            except Exception as error:
                for failed in self._working or [self._waiting.pop(0)]:
                    failed.error, failed.done = error, True
                self._working.clear()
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

    def _admit(self) -> None:
        while self._waiting and self._has_room(self._waiting[0]):
            job = self._waiting[0]
            prefix = self._cache.prefix(job.prefix) if job.prefix else None
            passage = self._cache.begin(job.rest, prefix, spare=job.limit)
            if prefix:
                shared = any(other.prefix is prefix for other in self._working.values())
                job.cached = len(prefix.tokens) if shared else prefix.read
            job.cached += passage.read
            self._working[self._waiting.pop(0)] = passage

    def _has_room(self, job: Job) -> bool:
        jobs = [job, *self._working]
        prefixes = {tuple(one.prefix) for one in jobs}
        needed = sum(map(len, prefixes)) + sum(len(one.rest) + one.limit for one in jobs)
        return len(jobs) == 1 or needed <= self._room

    def _step(self) -> None:
        scores = self._decoder.read(_to_read(list(self._working.values())))
        for job, passage in list(self._working.items()):
            if not passage.unread:
                job.output.append(_choose(scores[passage], job.temperature, self._random))
                passage.tokens.append(job.output[-1])
            ended = bool(job.output) and job.output[-1] in self._end_tokens
            if ended or len(job.output) >= job.limit or time.monotonic() > job.deadline:
                self._cache.keep(self._working.pop(job))
                job.done = True


def _to_read(passages: Sequence[Passage]) -> dict[Passage, int]:
    """The tokens of one step, oldest passage first. A passage waits until its prefix is read."""
    counts: dict[Passage, int] = {}
    left = STEP_TOKENS
    for passage in passages:
        due = passage.prefix if passage.prefix and passage.prefix.unread else passage
        if left and due not in counts:
            counts[due] = min(due.unread, left)
            left -= counts[due]
    return counts


def _choose(scores: Floats, temperature: float, random: np.random.Generator) -> int:
    if not temperature:
        return int(scores.argmax())
    likeliest = np.argsort(scores)[-LIKELIEST:]
    # The largest score after Gumbel noise is a draw from the softmax.
    noisy = scores[likeliest] + temperature * random.gumbel(size=len(likeliest))
    return int(likeliest[noisy.argmax()])
