"""Requests from many threads, decoded together. One may join or leave at any step."""

import math
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile, zip_longest

import numpy as np

from wmo_local.cache import Passage, PromptCache
from wmo_local.decoder import Decoder
from wmo_local.guessing import Phrases, guess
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
        self._written = Phrases()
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
        counts = _to_read(list(self._working.values()))
        guesses = self._guesses(counts)
        scores = self._decoder.read(counts, guesses)
        for job, passage in list(self._working.items()):
            if not passage.unread:
                self._write(job, passage, scores[passage], guesses[passage])
            if self._is_whole(job) or time.monotonic() > job.deadline:
                self._cache.keep(self._working.pop(job))
                job.done = True

    def _guesses(self, counts: Mapping[Passage, int]) -> dict[Passage, list[int]]:
        """For each passage that this step reads to its end, as many as the step has room for."""
        guesses = {}
        room = STEP_TOKENS - sum(counts.values())
        for job, passage in self._working.items():
            if counts.get(passage) == passage.unread:
                most = min(room, job.limit - len(job.output) - 1)
                sources = [passage.phrases, self._written]
                if passage.prefix:
                    sources.append(passage.prefix.phrases)
                guessed = guess(passage.tokens, sources, most)
                guesses[passage] = list(takewhile(lambda t: t not in self._end_tokens, guessed))
                room -= len(guesses[passage])
        return guesses

    def _write(self, job: Job, passage: Passage, scores: Floats, guessed: Sequence[int]) -> None:
        """Add the model's choices, up to the first that was not guessed."""
        known = len(passage.tokens)
        for row, expected in zip_longest(scores, guessed):
            token = _choose(row, job.temperature, self._random)
            job.output.append(token)
            passage.tokens.append(token)
            if token != expected:
                break
            passage.read += 1
        self._written.learn(passage.tokens, start=known)

    def _is_whole(self, job: Job) -> bool:
        ended = bool(job.output) and job.output[-1] in self._end_tokens
        return ended or len(job.output) >= job.limit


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
