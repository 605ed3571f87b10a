"""The geometry of the charts. The templates draw them as SVG."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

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
    known = list(values)
    low, high = min(known), max(known)
    if high - low <= abs(high) * 1e-9:
        low, high = (low - abs(low) / 2, high + abs(high) / 2) if high else (0, 1)
    rough = high / 5 - low / 5
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return Axis([n * step for n in range(first, last + 1)], start, end)


@dataclass(frozen=True)
class Point:
    record: CandidateRecord
    x: float
    y: float
    ends: tuple[float, float]


@dataclass(frozen=True)
class Progress:
    """Each candidate at what had been spent by its race's end. `line` follows the best so far."""

    x: Axis
    y: Axis
    in_dollars: bool
    points: list[Point]
    line: str
    band: str


def progress(run: RunSummary, width: int, height: int) -> Progress | None:
    """The money is dollars where every call has a price, and otherwise rollouts."""
    scored = sorted((r for r in run.candidates if r.score is not None), key=lambda r: r.rollouts)
    if len(scored) < 2:
        return None
    in_dollars = bool(run.bill.usd) and not run.bill.unpriced_calls
    spent = {r.id: (r.usd or 0) if in_dollars else r.rollouts for r in scored}
    total = (run.bill.usd or 0) if in_dollars else run.rollouts
    ends = {r.id: r.interval or (r.score or 0, r.score or 0) for r in scored}
    x = axis([0, total, *spent.values()], 64, width - 24)
    y = axis([end for pair in ends.values() for end in pair], height - 44, 12)
    points = [
        Point(r, x(spent[r.id]), y(r.score or 0), (y(ends[r.id][0]), y(ends[r.id][1])))
        for r in scored
    ]
    leaders = points[:1]
    for point in points[1:]:
        passed = point.record.status in ("promising", "champion")
        if passed and (point.record.gain or 0) > (leaders[-1].record.gain or 0):
            leaders.append(point)
    stops = [point.x for point in leaders[1:]] + [x(total)]
    steps = list(zip(leaders, stops, strict=True))
    line = " ".join(f"{p.x},{p.y} {stop},{p.y}" for p, stop in steps)
    band = " ".join(f"M{p.x},{p.ends[0]}H{stop}V{p.ends[1]}H{p.x}Z" for p, stop in steps)
    return Progress(x, y, in_dollars, points, line, band)
