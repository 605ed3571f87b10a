"""The geometry of the charts. The templates draw them as SVG."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from wmo_core import CandidateRecord, RunSummary


@dataclass(frozen=True)
class Axis:
    """Round `ticks` that span some values, laid from pixel `start` to pixel `end`."""

    ticks: list[float]
    start: float
    end: float

    def __call__(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        return round(self.start + (value - low) / (high - low) * (self.end - self.start), 1)


def axis(values: Iterable[float], start: float, end: float) -> Axis:
    """An axis of about five steps, each 1, 2 or 5 times a power of ten."""
    known = list(values)
    low, high = min(known), max(known)
    if high - low <= abs(high) * 1e-9:  # a single value is given room on both sides
        low, high = (low - abs(low) / 2, high + abs(high) / 2) if high else (0, 1)
    rough_step = high / 5 - low / 5  # `high - low` could overflow
    unit = 10.0 ** math.floor(math.log10(rough_step))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough_step * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return Axis([n * step for n in range(first, last + 1)], start, end)


@dataclass(frozen=True)
class Point:
    """A candidate's mark, in pixels. `low` and `high` are the ends of its interval."""

    record: CandidateRecord
    x: float
    y: float
    low: float
    high: float


@dataclass(frozen=True)
class ProgressChart:
    """Each candidate at what had been spent by its race's end.

    `line` follows the best so far, and `band` its interval. Both are in SVG's notation.
    """

    x: Axis
    y: Axis
    in_dollars: bool
    points: list[Point]
    line: str
    band: str


def progress(run: RunSummary, width: int, height: int) -> ProgressChart | None:
    """The money is dollars where every call has a price, and otherwise rollouts."""
    scored = [record for record in run.candidates if record.score is not None]
    if len(scored) < 2:
        return None
    scored.sort(key=lambda record: record.rollouts)
    in_dollars = bool(run.bill.usd) and not run.bill.unpriced_calls
    if in_dollars:
        spent, total = [record.usd or 0 for record in scored], run.bill.usd or 0
    else:
        spent, total = [record.rollouts for record in scored], run.rollouts
    intervals = [record.interval or (record.score or 0, record.score or 0) for record in scored]
    x_axis = axis([0, total, *spent], 64, width - 24)
    y_axis = axis(chain.from_iterable(intervals), height - 44, 12)
    points = []
    for record, cost, (low, high) in zip(scored, spent, intervals, strict=True):
        score = record.score or 0
        points.append(Point(record, x_axis(cost), y_axis(score), y_axis(low), y_axis(high)))

    leaders = _leaders(points)
    overtaken_at = [point.x for point in leaders[1:]] + [x_axis(total)]
    line, band = [], []
    for leader, until in zip(leaders, overtaken_at, strict=True):
        line.append(f"{leader.x},{leader.y} {until},{leader.y}")
        band.append(f"M{leader.x},{leader.low}H{until}V{leader.high}H{leader.x}Z")
    return ProgressChart(x_axis, y_axis, in_dollars, points, " ".join(line), " ".join(band))


def _leaders(points: list[Point]) -> list[Point]:
    """The first point, and each that passed screening with a larger gain than any before it."""
    leaders = points[:1]
    for point in points[1:]:
        passed = point.record.status in ("promising", "champion")
        if passed and (point.record.gain or 0) > (leaders[-1].record.gain or 0):
            leaders.append(point)
    return leaders
