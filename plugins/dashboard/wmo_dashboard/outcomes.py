"""A run's outcomes, less those that the run itself no longer uses."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

from wmo_core import Json, Ledger, Outcome, RunSummary


class Saved(NamedTuple):
    """An outcome, with whose it is and what it was measured for."""

    candidate: str
    stage: str
    outcome: Outcome


class RunOutcomes:
    """Left out are those from before a change of conditions, and errors whose cause was mended."""

    def __init__(self, ledger: Ledger, run: RunSummary, plan: Json) -> None:
        self._ledger, self._run = ledger, run.run
        self._unused = {*range(plan.get("outdated_outcomes", 0)), *plan.get("void", [])}
        self._read: dict[tuple[str, bool], dict[str, list[Outcome]]] = {}

    def of(self, candidate: str, *, episodes: bool = True) -> dict[str, list[Outcome]]:
        """By stage, and without errors that were retried. Leaving out `episodes` is much faster."""
        if (candidate, True) in self._read:
            return self._read[candidate, True]
        if (candidate, episodes) not in self._read:
            by_stage = defaultdict(list)
            saved = self._ledger.outcomes(self._run, candidate, episodes=episodes)
            for place, (_, stage, outcome) in enumerate(saved):
                if not outcome.retry and (candidate, place) not in self._unused_places:
                    by_stage[stage].append(outcome)
            self._read[candidate, episodes] = dict(by_stage)
        return self._read[candidate, episodes]

    def every(self, *, episodes: bool) -> list[Saved]:
        """Oldest first, with the errors that were retried."""
        saved = self._ledger.outcomes(self._run, episodes=episodes)
        return [Saved(*one) for place, one in enumerate(saved) if place not in self._unused]

    @cached_property
    def _unused_places(self) -> set[tuple[str, int]]:
        """Each unused outcome's candidate, and its place among that candidate's outcomes."""
        if not self._unused:
            return set()
        places = set()
        seen: Counter[str] = Counter()
        for place, (candidate, _, _) in enumerate(self._ledger.outcomes(self._run, episodes=False)):
            if place in self._unused:
                places.add((candidate, seen[candidate]))
            seen[candidate] += 1
        return places
