"""The readings of a proof's episodes: as they were scored, and with doubt going either way."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from wmo_core import Outcome
from wmo_search.gates.pairs import Pair, score
from wmo_search.statistics import is_gain


@dataclass(frozen=True)
class Reading:
    """A score, with the least and the most that it might have been but for the doubt.

    `scored` leaves out the episodes that could not be judged, and `earned` counts them as 0.
    """

    low: float
    scored: float | None
    earned: float
    high: float

    @classmethod
    def of(cls, turns: Sequence[Sequence[Outcome]]) -> "Reading":
        """Each turn is the mean of its tries. A conversation goes as well as its worst turn."""
        scores = [value for value in map(score, turns) if value is not None]
        return cls(
            low=min(_mean(tries, in_doubt=0.0) for tries in turns),
            scored=min(scores, default=None),
            earned=min(fmean(outcome.score or 0.0 for outcome in tries) for tries in turns),
            high=min(_mean(tries, in_doubt=1.0) for tries in turns),
        )


@dataclass(frozen=True)
class Contest:
    """Both sides on one task, or on the `turns` of one audited conversation."""

    turns: Sequence[Pair]
    opponent: Reading
    challenger: Reading

    @classmethod
    def of(cls, turns: Sequence[Pair]) -> "Contest | None":
        """None if neither side could be judged: that is no tie, but no evidence at all."""
        judged = [pair for pair in map(_judged_on_a_side, turns) if pair.opponent]
        if not judged:
            return None
        opponent = Reading.of([pair.opponent for pair in judged])
        return cls(judged, opponent, Reading.of([pair.challenger for pair in judged]))

    @property
    def task_id(self) -> str:
        """A conversation goes by the turn that decided it."""
        if self.lead < 0:
            deciding = min(self.turns, key=lambda pair: pair.gain)
        else:
            deciding = max(
                self.turns, key=lambda pair: (pair.gain, any(o.in_doubt for o in pair.challenger))
            )
        return deciding.opponent[0].task_id

    @property
    def weight(self) -> float:
        """What a win is worth: less than 1 if it came of doing less."""
        return min(pair.weight for pair in self.turns)

    @property
    def has_both_scores(self) -> bool:
        return self.challenger.scored is not None and self.opponent.scored is not None

    @property
    def lead(self) -> float:
        """The challenger's lead as it was scored, or 0 if a side has no score."""
        if self.challenger.scored is None or self.opponent.scored is None:
            return 0.0
        return self.challenger.scored - self.opponent.scored

    @property
    def weighted_lead(self) -> float:
        """Its lead as it was scored, with a win cut to its weight."""
        return self.lead * self.weight if self.lead > 0 else self.lead

    @property
    def lead_if_wins_count_in_full(self) -> float:
        """Its lead as it was scored, unless that is a win which counts for nothing."""
        return self.lead if self.weight else min(self.lead, 0.0)

    @property
    def lead_in_work(self) -> float:
        """Its earned lead, with either side's win by doing less cut to its weight.

        To cut only the challenger's would make the second of two equal agents look worse.
        """
        lead = self.challenger.earned - self.opponent.earned
        return lead * (self.weight if lead > 0 else min(p.opponent_weight for p in self.turns))

    @property
    def sure_lead(self) -> float:
        """Its lead with all doubt going against it."""
        return self.challenger.low - self.opponent.high

    @property
    def counted_lead(self) -> float:
        """What counts towards "better" and "no worse": the sure lead, a win cut to its weight."""
        return self.sure_lead * self.weight if self.sure_lead > 0 else self.sure_lead

    @property
    def possible_lead(self) -> float:
        """Its lead with all doubt going for it. This is what counts towards "worse"."""
        return self.challenger.high - self.opponent.low

    @property
    def is_fixed(self) -> bool:
        return is_gain(self.sure_lead) and self.weight > 0

    @property
    def is_broken(self) -> bool:
        return is_gain(-self.possible_lead)

    def has_any_of(self, task_ids: Collection[str]) -> bool:
        return any(pair.opponent[0].task_id in task_ids for pair in self.turns)

    @property
    def doubts(self) -> Iterator[Outcome]:
        for pair in self.turns:
            yield from (one for one in (*pair.opponent, *pair.challenger) if one.in_doubt)


def _mean(tries: Sequence[Outcome], *, in_doubt: float) -> float:
    return fmean(in_doubt if outcome.in_doubt else outcome.score or 0.0 for outcome in tries)


def _judged_on_a_side(pair: Pair) -> Pair:
    """The pair without the tries in which neither side could be judged."""
    return pair.without({n for n, one in enumerate(pair.tries) if one.scores == (None, None)})
