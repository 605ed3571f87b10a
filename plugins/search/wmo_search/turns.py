"""Whose turn it is to propose, and on which parent."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from random import Random

from wmo_core import (
    Candidate,
    CandidateRecord,
    Contender,
    Frontier,
    ParentChoice,
    UsageError,
    WmoError,
    describe,
)
from wmo_search.gates.gate import Gate
from wmo_search.records import passed_screening
from wmo_search.run import Run


@dataclass(frozen=True)
class Turn:
    """One request to one proposer, for `wanted` of the proposals that its round still lacks."""

    round: int
    parent: Candidate
    proposer: str
    wanted: int


class Turns:
    """A `concurrent` proposer gets a turn for each proposal, and any other one turn for all."""

    def __init__(self, run: Run, gate: Gate, concurrent: Collection[str]) -> None:
        self._run, self._gate, self._concurrent = run, gate, concurrent
        self._frontier = run.context.create(Frontier, run.options.frontier)

    def after(self, this_round: Sequence[CandidateRecord]) -> list[Turn]:
        """The turns that would fill the round. There are none once candidates or ideas run out."""
        run = self._run
        lacking = min(run.candidates_left, run.options.batch - len(this_round))
        contenders = self._contenders() if lacking > 0 else []
        if not contenders:
            return []
        turns: list[Turn] = []
        for _ in range(lacking):
            self._join(turns, self._next(contenders, this_round, turns))
        return turns

    def _next(
        self,
        contenders: Sequence[Contender],
        this_round: Sequence[CandidateRecord],
        turns: Sequence[Turn],
    ) -> Turn:
        """A turn for one more proposal. Those of the `turns` so far count as if they were made."""
        run = self._run
        planned = [turn for turn in turns for _ in range(turn.wanted)]
        children = Counter(record.parent for record in run.records)
        children.update(turn.parent.id for turn in planned)
        contenders = [replace(one, children=children[one.id]) for one in contenders]
        number = len(run.records) + len(planned)
        rng, in_round = run.rng("parent", number), len(this_round) + len(planned)
        parent = self._choose(ParentChoice(contenders, rng, run.options, number - 1, in_round))
        asked = {turn.proposer for turn in turns}
        return Turn(
            round=this_round[0].round if this_round else run.records[-1].round + 1,
            parent=run.candidate(parent),
            proposer=_choose_proposer(run.proposers_with_ideas(parent), run.records, asked, rng),
            wanted=1,
        )

    def _join(self, turns: list[Turn], new: Turn) -> None:
        for place, turn in enumerate(turns):
            if turn.proposer == new.proposer and new.proposer not in self._concurrent:
                turns[place] = replace(turn, wanted=turn.wanted + 1)
                return
        turns.append(new)

    def _contenders(self) -> list[Contender]:
        """The promising candidates, or until there is one the baseline."""
        run = self._run
        records = self._gate.promising() or [run.record(run.baseline)]
        return [
            self._gate.screening.contender(record)
            for record in records
            if run.proposers_with_ideas(record.id)
        ]

    def _choose(self, choice: ParentChoice) -> str:
        """The frontier gets a copy of the options, so that it cannot change the run's own."""
        ids = [contender.id for contender in choice.contenders]
        name, options = choice.options.frontier, choice.options.model_copy(deep=True)
        try:
            chosen = self._frontier.choose(replace(choice, options=options))
        except WmoError:
            raise
        except (Exception, SystemExit) as error:
            raise WmoError(f"the frontier {name} failed: {describe(error)}") from error
        if chosen not in ids:
            raise UsageError(
                f"the frontier {name} chose {chosen!r:.60}. "
                "It must return the id of one of choice.contenders."
            )
        return chosen


def _choose_proposer(
    specs: Sequence[str], records: Sequence[CandidateRecord], asked: Collection[str], rng: Random
) -> str:
    """Each proposer once, and from then on by Thompson sampling of how often each does well."""

    def sampled_rate(spec: str) -> float:
        own = [record for record in records if record.proposer == spec]
        if not own and spec not in asked:
            return math.inf
        passed = sum(map(passed_screening, own))
        return rng.betavariate(1 + passed, 1 + len(own) - passed)

    return max(specs, key=sampled_rate)
