"""Keep one build's cache up with its traces and labels, in a thread that gives way to readers."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, runtime_checkable

from wmo_core import SavedWorld, Trace, WmoError, describe
from wmo_tasks import label_store
from wmo_tasks.label_store import Stamp
from wmo_tasks.labelling import Labeller
from wmo_tasks.labels import Labels
from wmo_tasks.review.cache_file import FILE, open_cache
from wmo_tasks.review.index import TraceIndex
from wmo_tasks.review.lists import Lists
from wmo_tasks.tool_roles import tool_roles

# A world of no more traces than this is read whole before it is shown.
SMALL_WORLD = 500
# How long a reader waits for what it needs, such as a label that it has just given.
_PATIENCE_SECONDS = 10.0
# A reader may have to wait for one step, so steps are short.
_STEP_SECONDS = 0.05
_DECIDED_IN_A_STEP = 2000


@runtime_checkable
class NumberedWorld(SavedWorld, Protocol):
    """A world whose traces can be read from any place on."""

    @property
    def build(self) -> Path:
        """A folder that lasts for as long as its traces stay the same."""

    def traces_after(self, count: int) -> Iterator[Trace]:
        """All but the first `count` of `traces()`."""


class Indexer:
    """Fills the cache in short steps, each of which is saved. Its thread ends when none is left."""

    def __init__(self, world: NumberedWorld, min_reward: float | None) -> None:
        self.world = world
        self._given_min_reward = min_reward
        self._harmless = tool_roles(world.info, []).harmless
        self._database = open_cache(world.build)
        self._index = TraceIndex(self._database)
        self._progress = self._index.progress
        # It knows no label until the thread has read them all, as of the stamp `_labels_read`.
        self._labeller = Labeller(world, self._progress.min_reward, Labels())
        self._labels_read: Stamp | None = None
        self._turn = threading.Condition()
        self._working = False
        self._closed = False
        self.failure: WmoError | None = None

    @contextmanager
    def reading(self) -> Iterator[Lists]:
        """The cache, with the thread held still."""
        with self._turn:
            stamp = label_store.stamp(self.world)
            self._start(stamp)
            self._turn.wait_for(lambda: self._can_show(stamp), _PATIENCE_SECONDS)
            if self.failure:
                raise self.failure
            try:
                yield Lists(self._database)
            except sqlite3.Error as error:
                raise self._fail(error) from error

    @property
    def min_reward(self) -> float:
        return self._progress.min_reward

    @property
    def has_every_trace(self) -> bool:
        return self._progress.read >= self.world.info.traces

    def pending(self) -> str:
        """What the cache still lacks, as a sentence, or "" if nothing."""
        progress, traces = self._progress, self.world.info.traces
        if not self.has_every_trace:
            return f"Reading the traces: {progress.read:,} of {traces:,}."
        if progress.decided < traces:
            return f"Reading the labels: {progress.decided:,} of {traces:,} traces."
        if self._cached_stamp() != label_store.stamp(self.world):
            return "Reading the labels, which have changed."
        return ""

    def close(self) -> None:
        with self._turn:
            self._closed = True
            self._database.close()

    def _can_show(self, stamp: Stamp) -> bool:
        if not self._working:
            return True
        if self.world.info.traces <= SMALL_WORLD or not self._progress.read:
            return False
        if self._labels_read is None:  # it may take seconds
            return True
        return self._progress.corrections >= stamp.corrections

    def _cached_stamp(self) -> Stamp:
        return Stamp(self._progress.judgements, self._progress.corrections)

    def _start(self, stamp: Stamp) -> None:
        is_current = self._labels_read == stamp and not self.pending()
        if not (self._working or self.failure or is_current):
            self._working = True
            threading.Thread(target=self._work, name="review cache", daemon=True).start()

    def _work(self) -> None:
        try:
            while self._step():
                time.sleep(0.001)  # a lock is not fair: without this, a reader might never get it
        except Exception as error:
            with self._turn:
                self._fail(error)
                self._working = False
                self._turn.notify_all()

    def _fail(self, error: Exception) -> WmoError:
        if isinstance(error, WmoError):
            self.failure = error
        elif isinstance(error, sqlite3.Error):
            cache = self.world.build / FILE
            self.failure = WmoError(f"cannot use the cache {cache}: {error}. It can be removed.")
        else:
            self.failure = WmoError(f"cannot read {self.world.name}: {describe(error)}")
        return self.failure

    def _step(self) -> bool:
        """Do the most urgent piece of work, and say whether there was any."""
        stamp = label_store.stamp(self.world)
        # This can take seconds, so it is done while readers go on.
        labels = self._changed_labels(stamp) if self._progress.read else None
        with self._turn:
            self._turn.notify_all()
            if self._closed:
                self._working = False
                return False
            if labels is not None:
                self._adopt(*labels)
            elif self._progress.decided < self._progress.read:
                self._decide_some()
            elif not self.has_every_trace:
                self._read_some()
            else:
                self._working = label_store.stamp(self.world) != stamp
                return self._working
            self._index.commit()
            return True

    def _changed_labels(self, stamp: Stamp) -> tuple[Labels, Stamp] | None:
        """The labels and their stamp, if they must be read again.

        A running audit changes the judgements all the time. They wait until every trace has been
        read and decided, which would otherwise never happen.
        """
        old = self._labels_read
        is_whole = self._progress.decided >= self.world.info.traces
        if old is None or (is_whole and old.judgements != stamp.judgements):
            labels = label_store.read_labels(self.world)
            return labels, Stamp(stamp.judgements, len(labels.corrections))
        if old.corrections != stamp.corrections:
            corrections = label_store.read_labels(self.world, judgements=False).corrections
            labels = Labels(judges=self._labeller.labels.judges, corrections=corrections)
            return labels, Stamp(old.judgements, len(corrections))
        return None

    def _adopt(self, labels: Labels, stamp: Stamp) -> None:
        """Decide by these labels from now on, and decide again what they may change."""
        progress = self._progress
        self._labels_read = stamp
        self._use(labels)
        added = stamp.corrections - progress.corrections
        if stamp.judgements != progress.judgements or not 0 <= added <= _DECIDED_IN_A_STEP:
            progress.decided = 0
        else:
            self._decide_corrected(
                {one.trace for one in labels.corrections[progress.corrections :]}
            )
        progress.judgements, progress.corrections = stamp

    def _use(self, labels: Labels) -> None:
        min_reward = self._current_min_reward()
        self._labeller = Labeller(self.world, min_reward, labels)
        if min_reward != self._progress.min_reward:
            self._progress.min_reward, self._progress.decided = min_reward, 0

    def _current_min_reward(self) -> float:
        """As `Labeller.min_reward`, without its pass over the world."""
        given = self._given_min_reward
        return max(1.0, self._index.best_reward()) if given is None else given

    def _decide_corrected(self, trace_ids: set[str]) -> None:
        for trace_id in trace_ids:
            self._index.decide(self._labeller, self._index.facts_of_id(trace_id))
        notes = {one.note for one in self._labeller.labels.corrections if one.trace in trace_ids}
        if any(self._index.renames_a_finding(self._labeller, note) for note in notes):
            self._progress.decided = 0

    def _decide_some(self) -> None:
        progress = self._progress
        last = min(progress.decided + _DECIDED_IN_A_STEP, progress.read)
        self._index.decide(self._labeller, self._index.facts_between(progress.decided, last))
        progress.decided = last

    def _read_some(self) -> None:
        progress, end = self._progress, time.monotonic() + _STEP_SECONDS
        for trace in self.world.traces_after(progress.read):
            progress.read += 1
            if self._labeller.is_own(trace):
                self._index.add(progress.read, trace, self._harmless)
            if time.monotonic() > end:
                break
        else:
            progress.read = self.world.info.traces
        if self._current_min_reward() != progress.min_reward:
            self._use(self._labeller.labels)
