"""The proof of a claim about a benchmark itself. Its unit of evidence is a fresh pair of runs."""

from collections.abc import Sequence
from statistics import fmean, median

from wmo_core import Proof, Standing
from wmo_search.gates.protocols import Trial
from wmo_search.gates.repeats import Match, Repeats, scores_of, typical
from wmo_search.run import Run
from wmo_search.statistics import median_interval, signs, wealth

PATIENCE = 10  # pairs, after which a proof that leans neither way stops
LEAST_LEAD = 1 / 8  # wins less losses, as a share of the pairs, that counts as leaning


class RepeatProver:
    reserve = 2 * PATIENCE

    def __init__(self, run: Run, repeats: Repeats) -> None:
        self._run, self._repeats = run, repeats

    def prove(self, challenger: str, opponent: str, alpha: float) -> Trial:
        """Play pairs until the result is settled, or there have been `max_pairs`."""
        repeats, most = self._repeats, self._run.options.max_pairs
        repeats.require_a_working_baseline()
        match = Match("proof", challenger, opponent)
        for pairs in range(1, most + 1):
            repeats.measurements.collect(repeats.jobs(match, min(most, repeats.rounded_up(pairs))))
            differences = repeats.differences(match, pairs)
            if (
                repeats.fault(challenger)
                or _is_proven(differences, alpha)
                or _is_proven_worse(differences, alpha)
                or self._leans_neither_way(differences, pairs)
            ):
                break
        return self._trial(match, pairs, alpha)

    def _leans_neither_way(self, differences: Sequence[float], pairs: int) -> bool:
        """A search has no use for a loss, but a comparison goes on to prove one."""
        lead = sum(signs(differences))
        if self._run.plan.challenger:
            lead = abs(lead)
        return pairs >= PATIENCE and lead <= pairs * LEAST_LEAD

    def _trial(self, match: Match, pairs: int, alpha: float) -> Trial:
        differences = self._repeats.differences(match, pairs)
        results, fault = signs(differences), self._repeats.fault(match.challenger)
        outcomes = self._repeats.measurements.everything
        theirs = scores_of(outcomes(match.opponent, match.stage)[:pairs])
        own = scores_of(outcomes(match.challenger, match.stage)[:pairs])
        middle = median if own and median(own) != median(theirs) else fmean  # to show a difference
        proof = Proof(
            candidate=match.challenger,
            proven=not fault and _is_proven(differences, alpha),
            regression=bool(fault) or _is_proven_worse(differences, alpha),
            claim="wins on this benchmark in fresh, interleaved runs",
            gain=typical(differences),
            interval=median_interval(differences, alpha),
            alpha=self._run.options.alpha,
            units=len(differences),
            wins=results.count(1),
            losses=results.count(-1),
            score=middle(own) if own and not fault else None,
        )
        fresh = f"{pairs} fresh pairs of runs"
        return Trial(
            proof,
            opponent=_standing(match.opponent, middle(theirs), theirs),
            challenger=_standing(match.challenger, proof.score, own),
            scored_on=fresh,
            figures=fault or f"won {proof.wins} and lost {proof.losses} of {fresh}",
        )


class SingleRunProver:
    """For a benchmark that its user says is deterministic: one run of each side is the proof."""

    reserve = 0

    def __init__(self, run: Run, repeats: Repeats) -> None:
        self._run, self._repeats = run, repeats

    def prove(self, challenger: str, opponent: str, alpha: float) -> Trial:
        repeats = self._repeats
        repeats.require_a_working_baseline()
        repeats.measurements.collect([repeats.first_run(challenger)])
        fault, theirs = repeats.fault(challenger), repeats.first_score(opponent)
        own = None if fault else repeats.first_score(challenger)
        gain = 0 if own is None else repeats.gain(own, theirs)
        proof = Proof(
            candidate=challenger,
            proven=gain > 0,
            regression=gain < 0 or bool(fault),
            claim="scores better on this benchmark, if it is deterministic as you said",
            gain=gain,
            interval=(gain, gain),
            alpha=self._run.options.alpha,
            units=1,
            wins=gain > 0,
            losses=gain < 0,
            score=own,
        )
        return Trial(
            proof,
            opponent=Standing(id=opponent, score=theirs),
            challenger=Standing(id=challenger, score=own),
            scored_on="1 run of the benchmark",
            figures=fault or f"scored {own:.6g} against {theirs:.6g}",
        )


def _is_proven(differences: Sequence[float], alpha: float) -> bool:
    """Winning often is not enough, if the few losses are larger than all the wins."""
    return wealth(signs(differences)) >= 1 / alpha and sum(differences) > 0


def _is_proven_worse(differences: Sequence[float], alpha: float) -> bool:
    return wealth(-result for result in signs(differences)) >= 1 / alpha


def _standing(candidate: str, score: float | None, scores: Sequence[float]) -> Standing:
    return Standing(id=candidate, score=score, interval=median_interval(scores, 0.025))
