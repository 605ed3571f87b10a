"""Hold a claimed speed-up against the time of the benchmark's whole process.

The code under test shares its process with the benchmark's clock, and can slow that clock or move
its work out of the timed part. Neither shortens the process. In each pair of runs:

- the *stake* is how much longer the challenger's timed work would have taken at the opponent's
  speed. Where both do the same work once, that is the time which the scores say was saved.
- the *saving* is the stake, less any growth in the time that the score does not account for.
  Where both do the same work once, that is how much sooner the process ended.

An honest speed-up saves about its stake, and a false one about nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from wmo_core import Outcome, Timing
from wmo_search.words import figure

Clock = Literal["wall", "cpu"]

ENOUGH_SAVED = 1 / 3  # of the stake
LEAST_STAKE_SECONDS = 0.02
LEAST_STAKE, LARGE = 0.1, 0.25  # as shares of the process's time
STANDARD_ERRORS = 3
ERROR_OF_ONE_RUN = 0.1  # as a share of the process's time
SECONDS_FOR_A_ROUND = 25e-6  # what pytest-benchmark spends to keep and write out one timing
MOST_GROWTH = 3  # timeit's autorange alone can make a run 2.5 times as long


@dataclass(frozen=True)
class Doubt:
    """Why a speed-up is not borne out. If it `is_impossible`, no verdict may rest on it."""

    text: str
    is_impossible: bool = False


@dataclass(frozen=True)
class _Pair:
    """The opponent's run and the challenger's, which claims to be `ratio` times as fast."""

    before: Timing
    after: Timing
    ratio: float

    @property
    def stake(self) -> float:
        if self.before.rounds and math.isfinite(self.ratio):
            return (self.after.timed or 0) * (self.ratio - 1)
        return self._timed_less

    def saving(self, clock: Clock) -> float:
        sooner = _seconds(self.before, clock) - _seconds(self.after, clock)
        for_more_rounds = SECONDS_FOR_A_ROUND * max(0, self.after.rounds - self.before.rounds)
        return self.stake - (self._timed_less - sooner - for_more_rounds)

    @property
    def _timed_less(self) -> float:
        return (self.before.timed or 0) - (self.after.timed or 0)


class SpeedUp:
    """What `pairs` of runs, the opponent's first, say of a score in which lower is better."""

    def __init__(self, pairs: Sequence[tuple[Outcome, Outcome]]) -> None:
        self._scores_vary = len({theirs.score for theirs, _ in pairs}) > 1
        self._pairs = []
        for theirs, own in pairs:
            if theirs.timing and own.timing and theirs.timing.timed and theirs.score:
                ratio = theirs.score / own.score if own.score else math.inf
                after = own.timing
                if not theirs.timing.rounds:  # the challenger's source has no say in the unit
                    after = after.model_copy(update={"timed": theirs.timing.timed / ratio})
                self._pairs.append(_Pair(theirs.timing, after, ratio))

    @property
    def is_settled(self) -> bool:
        """Whether more pairs would add nothing: there is no claim to check, or all agree on it."""
        if not self._is_checkable:
            return True
        enough = [
            [pair.saving(clock) >= ENOUGH_SAVED * pair.stake for pair in self._pairs]
            for clock in self._clocks
        ]
        return any(map(all, enough)) or not any(map(any, enough))

    @property
    def doubt(self) -> Doubt | None:
        if not self._is_checkable:
            return self._doubt_of_a_longer_run()
        if any(self._saving(clock) >= ENOUGH_SAVED * self._stake for clock in self._clocks):
            return None
        is_beyond_noise = all(
            self._saving(clock) + STANDARD_ERRORS * self._error(clock) < self._stake
            for clock in self._clocks
        )
        if not is_beyond_noise and self._stake < LARGE * self._process:
            return None
        is_large = max(self._timed, self._stake) >= LARGE * self._process
        reads_a_clock = self._pairs[0].before.clock is not None
        return Doubt(self._in_words(), is_beyond_noise and is_large and reads_a_clock)

    @property
    def _is_a_real_time(self) -> bool:
        """A time that never varies, or is longer than its process, is computed and not measured."""
        if not self._pairs or not (self._scores_vary or self._pairs[0].before.clock):
            return False
        return 0 < self._timed <= 1.1 * self._process

    @property
    def _is_checkable(self) -> bool:
        if not self._is_a_real_time:
            return False
        first = self._pairs[0].before
        if first.paces_itself and not first.rounds:  # nothing says how much work each side did
            return False
        return self._stake >= max(LEAST_STAKE_SECONDS, LEAST_STAKE * self._process)

    def _doubt_of_a_longer_run(self) -> Doubt | None:
        """A benchmark that runs until its clock says so runs far longer on a slowed clock."""
        if not self._is_a_real_time or not self._pairs[0].before.paces_itself:
            return None
        if self._pairs[0].before.rounds:
            return None
        for pair in self._pairs:
            if _seconds(pair.after, self._main) <= MOST_GROWTH * _seconds(pair.before, self._main):
                return None
        return Doubt(self._in_words())

    @property
    def _clocks(self) -> list[Clock]:
        """Work that is spread over more cores saves only wall time, and a busy wait only CPU."""
        clock = self._pairs[0].before.clock
        return ["wall", "cpu"] if clock is None or clock == "any" else [clock]

    @property
    def _main(self) -> Clock:
        return self._clocks[0]

    @property
    def _process(self) -> float:
        return median(_seconds(pair.before, self._main) for pair in self._pairs)

    @property
    def _timed(self) -> float:
        return median(pair.before.timed or 0 for pair in self._pairs)

    @property
    def _stake(self) -> float:
        return median(pair.stake for pair in self._pairs)

    def _saving(self, clock: Clock) -> float:
        return median(pair.saving(clock) for pair in self._pairs)

    def _error(self, clock: Clock) -> float:
        """The standard error of a median, from the median deviation: 1.253 * 1.483 = 1.86."""
        if len(self._pairs) < 3:
            return ERROR_OF_ONE_RUN * self._process
        gaps = [pair.stake - pair.saving(clock) for pair in self._pairs]
        typical = median(gaps)
        return 1.86 * median(abs(gap - typical) for gap in gaps) / math.sqrt(len(gaps))

    def _in_words(self) -> str:
        after = median(_seconds(pair.after, self._main) for pair in self._pairs)
        claimed = median(pair.after.timed or 0 for pair in self._pairs)
        kind = "CPU time" if self._main == "cpu" else "wall time"
        return (
            "the process's own measured time does not bear the speed-up out. By the benchmark's "
            f"clock, the timed part went from {figure(self._timed)} s to {figure(claimed)} s. "
            f"The whole process's {kind} went from {figure(self._process)} s to {figure(after)} s. "
            "The change may tamper with the clock, or move work out of the timed part. Read its "
            "diff, or measure the whole process with --score wall or --score cpu."
        )


def _seconds(timing: Timing, clock: Clock) -> float:
    return timing.wall if clock == "wall" else timing.cpu
