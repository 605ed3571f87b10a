"""What the benchmark found in one environment."""

from dataclasses import dataclass
from itertools import permutations

CLEAR_GAP = 0.1


@dataclass(frozen=True)
class Scores:
    """One agent's scores.

    `world` and `real` are as `wmo run` gave them. `truth` is the share of traces all of
    whose tasks, played in the real system, ended right. `unknown` is the share of episodes in
    the world that had a call with no answer. `unjudged` counts episodes with no score, in both.
    """

    agent: str
    world: float
    real: float
    truth: float
    unknown: float
    unjudged: int

    @property
    def difference(self):
        return self.world - self.real


@dataclass(frozen=True)
class Measurement:
    """`wrong` counts the traces that truly went wrong, and `audit` is what `wmo audit` printed."""

    name: str
    traces: int
    wrong: int
    audit: dict
    tasks: int
    scores: list
    answers: list

    @property
    def largest_difference(self):
        return max(abs(one.difference) for one in self.scores)

    @property
    def misordered(self):
        """The pairs (better, worse) that are clearly apart in reality, and not so in the world."""
        return [
            (better.agent, worse.agent)
            for better, worse in permutations(self.scores, 2)
            if better.real - worse.real > CLEAR_GAP and better.world <= worse.world
        ]
