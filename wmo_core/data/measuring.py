"""How one run of a whole benchmark came by its score, so that the score can be checked."""

from typing import Literal

from pydantic import BaseModel


class Reporting(BaseModel):
    """The `source` of a score in words, and how many `scores` the run gave in all.

    The code under test shares the benchmark's output, so a score that it adds shows here. If
    the output `is_cut`, scores may have been lost with its start.
    """

    source: str
    scores: int
    is_cut: bool = False


class Timing(BaseModel):
    """A run's `wall` and `cpu` seconds, as measured from outside its process.

    Where the score is a duration, `timed` is the seconds of the run that it accounts for, on the
    `clock` that the benchmark reads. That is "any" if it reads one of no known kind, and None if
    its source shows none. A benchmark that `paces_itself` repeats its work until some time has
    passed, so a faster one need not end sooner. It may say how many `rounds` that took.
    """

    wall: float
    cpu: float
    timed: float | None = None
    clock: Literal["wall", "cpu", "any"] | None = None
    paces_itself: bool = False
    rounds: int = 0
