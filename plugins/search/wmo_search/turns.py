"""Whose turn it is to propose, and on which parent."""

import math
from collections import Counter
from collections.abc import Sequence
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
    """One request to one proposer, for the `wanted` proposals that its round still lacks."""

    round: int
    parent: Candidate
    proposer: str
    wanted: int


class Turns:
    def __init__(self, run: Run, gate: Gate) -> None:
        self._run, self._gate = run, gate
        self._frontier = run.context.create(Frontier, run.options.frontier)

    def after(self, this_round: Sequence[CandidateRecord]) -> Turn | None:
        """The next turn, or None if the round is full or the candidates or ideas have run out."""
        run = self._run
        wanted = min(run.candidates_left, run.options.batch - len(this_round))
        contenders = self._contenders() if wanted > 0 else []
        if not contenders:
            return None
        rng, proposals = run.rng("parent", len(run.records)), len(run.records) - 1
        parent = self._choose(
            ParentChoice(contenders, rng, run.options, proposals, len(this_round))
        )
        return Turn(
            round=this_round[0].round if this_round else run.records[-1].round + 1,
            parent=run.candidate(parent),
            proposer=_choose_proposer(run.proposers_with_ideas(parent), run.records, rng),
            wanted=wanted,
        )

    def _contenders(self) -> list[Contender]:
        """The promising candidates, or until there is one the baseline."""
        run = self._run
        records = self._gate.promising() or [run.record(run.baseline)]
        children = Counter(record.parent for record in run.records)
        return [
            replace(self._gate.screening.contender(record), children=children[record.id])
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


def _choose_proposer(specs: Sequence[str], records: Sequence[CandidateRecord], rng: Random) -> str:
    """Each proposer once, and from then on by Thompson sampling of how often each does well."""

    def sampled_rate(spec: str) -> float:
        own = [record for record in records if record.proposer == spec]
        if not own:
            return math.inf
        passed = sum(map(passed_screening, own))
        return rng.betavariate(1 + passed, 1 + len(own) - passed)

    return max(specs, key=sampled_rate)
