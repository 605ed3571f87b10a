"""The geometry of the charts, in percent of their size, so that their text keeps its own."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from wmo_core import CandidateRecord, Proof, RunSummary
from wmo_dashboard.about import About
from wmo_dashboard.figures import Scale, number, shift


class Tick(NamedTuple):
    """A round value on an axis. A narrow screen leaves out the label of a `minor` one."""

    value: float
    text: str
    minor: bool


@dataclass(frozen=True)
class Axis:
    """Round `ticks` that span some values. One that goes `upwards` starts at the bottom."""

    ticks: list[Tick]
    upwards: bool

    def __call__(self, value: float) -> float:
        low, high = self.ticks[0].value, self.ticks[-1].value
        place = (value / 2 - low / 2) / (high / 2 - low / 2) * 100  # halves cannot overflow
        return round(100 - place if self.upwards else place, 2)


def axis(values: Iterable[float], *, upwards: bool = False) -> Axis:
    """An axis of about five steps, each 1, 2 or 5 times a power of ten."""
    known = list(values)
    low, high = min(known), max(known)
    if high - low <= abs(high) * 1e-9:  # a single value is given room on both sides
        low, high = (low - abs(low) / 2, high + abs(high) / 2) if high else (0, 1)
    rough_step = high / 5 - low / 5  # `high - low` could overflow
    unit = 10.0 ** math.floor(math.log10(rough_step))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough_step * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = [
        Tick(n * step, number(n * step, (n + 1) * step), minor=last - first > 2 and n % 2 == 1)
        for n in range(first, last + 1)
    ]
    return Axis(ticks, upwards)


@dataclass(frozen=True)
class GainChart:
    """A proof's gain and its interval. `margin` is the loss that a cost run may take."""

    x: Axis
    gain: float
    low: float
    high: float
    margin: float | None


def gain(proof: Proof, scale: Scale) -> GainChart | None:
    """None if there is no interval, since one figure needs no chart."""
    if proof.score is None or not proof.interval or proof.interval[0] == proof.interval[1]:
        return None
    values = [scale.factor * value for value in (proof.gain, *proof.interval)]
    margin = -100 * proof.margin if proof.saving is not None and proof.margin else None
    x = axis([0, margin or 0, *values])
    return GainChart(x, x(values[0]), x(values[1]), x(values[2]), x(margin) if margin else None)


class Measure(NamedTuple):
    """What screening found of a candidate, in the unit of the chart and in words."""

    value: float
    low: float
    high: float
    text: str


@dataclass(frozen=True)
class Point:
    """A candidate's mark. `low` and `high` are the ends of its interval."""

    record: CandidateRecord
    text: str
    x: float
    y: float
    low: float
    high: float


class Lead(NamedTuple):
    """A candidate that was the best so far, `until` this place on the axis."""

    point: Point
    until: float


@dataclass(frozen=True)
class ProgressChart:
    """Each candidate at what had been spent by its race's end."""

    x: Axis
    y: Axis
    in_dollars: bool
    points: list[Point]
    leads: list[Lead]


def progress(run: RunSummary, about: About, scale: Scale) -> ProgressChart | None:
    """The money is dollars where every call has a price, and otherwise rollouts."""
    records = sorted(run.candidates, key=lambda record: record.rollouts)
    found = measures(run, about, scale)
    measured = [(record, found[record.id]) for record in records if record.id in found]
    if len(measured) < 2:
        return None
    in_dollars = bool(run.bill.usd) and not run.bill.unpriced_calls
    total = (run.bill.usd or 0) if in_dollars else run.rollouts
    spent = [(record.usd or 0) if in_dollars else record.rollouts for record, _ in measured]
    x = axis([0 if in_dollars else 5, 0, total, *spent])  # no tick is at half a rollout
    y = axis(chain.from_iterable(one[:3] for _, one in measured), upwards=True)
    points = [
        Point(record, one.text, x(cost), y(one.value), y(one.low), y(one.high))
        for (record, one), cost in zip(measured, spent, strict=True)
    ]
    higher_is_better = about.is_noisy_benchmark or about.seeks_cost or run.metric == "max"
    leaders = _leaders(points, higher_is_better=higher_is_better)
    ends = [point.x for point in leaders[1:]] + [x(total)]
    return ProgressChart(x, y, in_dollars, points, list(map(Lead, leaders, ends)))


def measures(run: RunSummary, about: About, scale: Scale) -> dict[str, Measure]:
    """By candidate. Each score has the digits that tell it from the nearest other."""
    scores = sorted({record.score for record in run.candidates if record.score is not None})
    found = {}
    for record in run.candidates:
        if one := _measure(record, about, scale, _nearest(record.score, scores)):
            found[record.id] = one
    return found


def _nearest(score: float | None, scores: list[float]) -> float | None:
    if score is None:
        return None
    place = bisect_left(scores, score)
    others = scores[max(0, place - 1) : place] + scores[place + 1 : place + 2]
    return min(others, key=lambda other: abs(other - score), default=None)


def _measure(
    record: CandidateRecord, about: About, scale: Scale, beside: float | None
) -> Measure | None:
    """The saving in a cost run. On a noisy benchmark it is the gain in runs made side by side,
    since scores from different times differ by the machine's drift. Otherwise it is the score."""
    if about.seeks_cost or about.is_noisy_benchmark:
        lead = 0.0 if record.status == "baseline" else record.gain
        if lead is None:
            return None
        if about.seeks_cost:
            return Measure(100 * lead, 100 * lead, 100 * lead, shift(-lead))
        return Measure(lead, lead, lead, scale.gain(lead))
    if record.score is None:
        return None
    low, high = record.interval or (record.score, record.score)
    value, low, high = (scale.factor * one for one in (record.score, low, high))
    return Measure(value, low, high, scale.score(record.score, beside))


def _leaders(points: list[Point], *, higher_is_better: bool) -> list[Point]:
    """The first point, and each that passed screening and did better than any before it."""
    leaders = points[:1]
    for point in points[1:]:
        best = leaders[-1]
        passed = point.record.status in ("promising", "champion")
        is_no_worse = point.y <= best.y if higher_is_better else point.y >= best.y
        if passed and is_no_worse and (point.record.gain or 0) > (best.record.gain or 0):
            leaders.append(point)
    return leaders
