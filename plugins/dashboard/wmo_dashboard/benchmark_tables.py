"""A candidate beside its opponent on a command benchmark.

A machine drifts, so only runs that were made side by side are ever compared.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import NamedTuple

from wmo_core import Outcome, Proof, RunSummary
from wmo_dashboard.about import About
from wmo_dashboard.figures import counted
from wmo_dashboard.outcomes import RunOutcomes
from wmo_dashboard.results import WHOLE_BENCHMARK, Change, Result, Row, Table, TaskKey, losses_first

# What pairs of runs are made for, the most telling first.
_PURPOSES = {"proof": "the proof", "play-off": "the play-off", "screen": "screening"}
_OF_VERDICT: dict[str, Change] = {"better": "won", "worse": "lost", "no worse": "no worse"}


class Pair(NamedTuple):
    """The opponent's outcome and the candidate's, from runs made side by side."""

    before: Outcome
    after: Outcome


@dataclass(frozen=True)
class Match:
    """The pairs of runs that a candidate made with one opponent, for one purpose."""

    purpose: str
    opponent: str
    pairs: list[Pair]

    @property
    def name(self) -> str:
        return _PURPOSES.get(self.purpose, "one run of each")


class BenchmarkTables:
    def __init__(self, run: RunSummary, about: About, outcomes: RunOutcomes) -> None:
        self._run, self._about, self._outcomes = run, about, outcomes

    def of(self, candidate: str, *, episodes: bool = True) -> list[Table]:
        """The whole benchmark's score, and the tasks that it reports, from one match."""
        if matches := self.matches(candidate):
            return self._of_match(candidate, matches[0])
        return self._alone(candidate)

    def matches(self, candidate: str) -> list[Match]:
        """Those in which it was the challenger, the most telling first."""
        baseline, matches = self._run.baseline.id, []
        for stage, own in self._outcomes.of(candidate).items():
            purpose, *sides = stage.split(":")
            if purpose in _PURPOSES and sides[:1] == [candidate]:
                opponent = sides[1]
            elif self._about.is_deterministic and candidate != baseline:
                opponent = baseline
            else:
                continue
            theirs = {one.task_id: one for one in self._outcomes.of(opponent).get(stage, [])}
            own = sorted(own, key=lambda outcome: (len(outcome.task_id), outcome.task_id))
            pairs = [Pair(theirs[one.task_id], one) for one in own if one.task_id in theirs]
            match = Match(purpose, opponent, pairs)
            if (proof := self._proof_of(candidate, match)) and not self._failure(candidate):
                match = replace(match, pairs=pairs[: proof.units])  # the rest were run ahead
            if match.pairs:
                matches.append(match)
        order = [*_PURPOSES, "first"]
        return sorted(matches, key=lambda one: (order.index(one.purpose), one.opponent != baseline))

    def pairs_at(self, match: Match, key: TaskKey) -> list[Pair]:
        return match.pairs if key == WHOLE_BENCHMARK else _by_part(match.pairs).get(key.task, [])

    def outcomes_at(self, candidate: str, key: TaskKey) -> list[Outcome]:
        runs = self._runs(candidate)
        if key == WHOLE_BENCHMARK:
            return runs
        return [part for run in runs for part in run.parts if part.task_id == key.task]

    def _of_match(self, candidate: str, match: Match) -> list[Table]:
        failure, proof = self._failure(candidate), self._proof_of(candidate, match)
        whole = self._row(WHOLE_BENCHMARK, match.pairs, bar=math.inf)
        if failure:
            whole = Row(WHOLE_BENCHMARK, whole.before, Result([failure], None), "failed")
        elif proof and not self._about.is_deterministic:
            whole = replace(whole, change=_OF_VERDICT.get(proof.verdict, whole.change))
        elif match.purpose == "proof":  # it is still going on, or its verdict is not the run's
            whole = replace(whole, change="")
        tables = [Table("benchmark", match.opponent, self._meaning(match, failure), [whole])]
        if not failure and (parts := _by_part(match.pairs)):
            # Each task is one more chance of a fluke. Screening chose its winners for their luck.
            bar = len(parts) / proof.alpha if proof else math.inf
            rows = [self._row(TaskKey("tasks", task), pairs, bar) for task, pairs in parts.items()]
            meaning = "As the benchmark reports them, in the same runs."
            if not self._about.is_deterministic:
                meaning += " One is won or lost only if the proof's pairs rule luck out."
            if proof and proof.behind_tasks:
                rows = [_with_a_caution(row, proof) for row in rows]
                meaning += " One that is behind was steadily worse, by more than the margin."
            tables.append(Table("tasks", match.opponent, meaning, losses_first(rows)))
        return tables

    def _row(self, key: TaskKey, pairs: Sequence[Pair], bar: float) -> Row:
        """It is won or lost if the evidence reaches the `bar`, or if there is no noise."""
        theirs, own = [pair.before for pair in pairs], [pair.after for pair in pairs]
        scores = [(a.score, b.score) for a, b in pairs if None not in (a.score, b.score)]
        befores, afters = [a or 0.0 for a, _ in scores], [b or 0.0 for _, b in scores]
        if not scores or any(outcome.error for outcome in own):
            change: Change = "failed" if any(outcome.error for outcome in own) else ""
            return Row(key, _median(theirs), _median(own), change)
        moves = [after - before for before, after in zip(befores, afters, strict=True)]
        direction = -1 if (own[0].metric or self._run.metric) == "min" else 1
        ahead = sum(direction * move > 0 for move in moves)
        behind = sum(direction * move < 0 for move in moves)
        before, after = _typical_pair(list(zip(befores, afters, strict=True)))
        if not ahead and not behind:
            change = "tied"
        elif self._about.is_deterministic or _evidence(ahead, behind) >= math.log(bar):
            change = "won" if ahead > behind else "lost"
            if (direction * sum(moves) > 0) != (ahead > behind):  # the few outweigh the many
                change = "could be noise"
        else:
            change = "could be noise"
        tally = f"Ahead in {ahead} and behind in {behind} of {counted(len(moves), 'pair')}."
        return Row(
            key,
            Result(theirs, before),
            Result(own, after),
            change,
            shift=(after - before) / abs(before) if before else None,
            pairs="" if self._about.is_deterministic else tally,
        )

    def _alone(self, candidate: str) -> list[Table]:
        """The baseline, or a candidate that has yet to finish a pair."""
        if not (runs := self._runs(candidate)):
            return []
        failure = self._failure(candidate)
        whole = Row(WHOLE_BENCHMARK, None, _median(runs), "failed" if failure else "")
        meaning = f"The median of its {counted(len(runs), 'run')}, whenever they were made."
        tables = [Table("benchmark", candidate, meaning if len(runs) > 1 else "", [whole])]
        parts = _by_part([Pair(run, run) for run in runs])
        rows = [
            Row(TaskKey("tasks", task), None, _median([pair.after for pair in pairs]), "")
            for task, pairs in parts.items()
        ]
        if rows:
            tables.append(Table("tasks", candidate, "", losses_first(rows)))
        return tables

    def _meaning(self, match: Match, failure: Outcome | None) -> str:
        if failure:
            return "One failed run rules a candidate out, however well its other runs went."
        if self._about.is_deterministic:
            return "One run of each side."
        pairs = counted(len(match.pairs), "pair")
        return (
            f"From {pairs} of runs, made side by side in {match.name}. "
            "The scores and the change are those of a typical pair."
        )

    def _proof_of(self, candidate: str, match: Match) -> Proof | None:
        """The run's proof, if these are its pairs."""
        proof = self._run.proof
        is_against_baseline = match.purpose == "proof" and match.opponent == self._run.baseline.id
        return proof if proof and proof.candidate == candidate and is_against_baseline else None

    def _runs(self, candidate: str) -> list[Outcome]:
        return [one for outcomes in self._outcomes.of(candidate).values() for one in outcomes]

    def _failure(self, candidate: str) -> Outcome | None:
        return next((one for one in self._runs(candidate) if one.error is not None), None)


def _by_part(pairs: Sequence[Pair]) -> dict[str, list[Pair]]:
    """For each task that the benchmark reports, the pairs in which both sides did."""
    found = defaultdict(list)
    for before, after in pairs:
        theirs = {part.task_id: part for part in before.parts}
        for part in after.parts:
            if part.task_id in theirs:
                found[part.task_id].append(Pair(theirs[part.task_id], part))
    return dict(found)


def _with_a_caution(row: Row, proof: Proof) -> Row:
    is_behind = row.change == "could be noise" and row.key.task in proof.behind_tasks
    return replace(row, change="behind") if is_behind else row


def _typical_pair(pairs: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """As in the verdict: the pair with the median change, or the means where that is no change."""
    ranked = sorted(pairs, key=lambda pair: (pair[1] - pair[0], pair[0]))
    middle = ranked[(len(ranked) - 1) // 2 : len(ranked) // 2 + 1]
    if not median(after - before for before, after in ranked):
        middle = ranked
    return fmean(before for before, _ in middle), fmean(after for _, after in middle)


def _median(outcomes: Sequence[Outcome]) -> Result:
    scores = [outcome.score for outcome in outcomes if outcome.score is not None]
    return Result(outcomes, median(scores) if scores else None)


def _evidence(ahead: int, behind: int) -> float:
    """The log of how much likelier these pairs are with a coin of any bias than with a fair one.

    With a fair coin that ratio ever reaches N with a chance of at most 1/N (Ville's inequality),
    so it does not matter when the proof chose to stop.
    """
    pairs = ahead + behind
    return pairs * math.log(2) - math.log((pairs + 1) * math.comb(pairs, ahead))
