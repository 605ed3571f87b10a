"""The proof of a claim about a benchmark itself. Its unit of evidence is a fresh pair of runs."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from wmo_core import Cause, Conclusion, Outcome, Proof, Standing
from wmo_search.gates.first_runs import slow_first_run
from wmo_search.gates.protocols import Question, Trial
from wmo_search.gates.repeats import Match, Repeats, scores_of, typical, typical_pair
from wmo_search.gates.setbacks import cautions, setbacks
from wmo_search.gates.speed_ups import Doubt, SpeedUp
from wmo_search.run import Run
from wmo_search.statistics import is_gain, median_interval, pairs_needed, signs, wealth

PATIENCE = 10  # pairs, after which a proof that leans neither way stops
LEAST_LEAD = 1 / 8  # wins less losses, as a share of the pairs, that counts as leaning
FAILURES_TO_BE_SURE = 3  # in a row, beside a baseline that has never failed


class RepeatProver:
    def __init__(self, run: Run, repeats: Repeats) -> None:
        self._run, self._repeats, self._question = run, repeats, Question.of(run)

    def prepare(self) -> None:
        pass

    def reserve(self) -> int:
        return 2 * PATIENCE

    def prove(self, challenger: str, opponent: str, alpha: float) -> Trial:
        """Play pairs until the result is settled, or there have been `max_pairs`."""
        repeats, most = self._repeats, self._run.options.max_pairs
        repeats.require_a_working_baseline()
        match = repeats.proof(challenger, opponent)
        for pairs in range(1, most + 1):
            repeats.measurements.collect(repeats.jobs(match, min(most, repeats.rounded_up(pairs))))
            if self._is_over(match, pairs, alpha):
                break
        return self._trial(match, pairs, alpha)

    def _is_over(self, match: Match, pairs: int, alpha: float) -> bool:
        if self._repeats.fault(match.challenger):  # a comparison goes on, to see if that was luck
            is_search = self._run.plan.challenger is None
            return is_search or len(self._failures(match, pairs)) >= FAILURES_TO_BE_SURE
        verdict = self._verdict(match, pairs, alpha)
        if verdict == "better":
            speed_up = _speed_up(self._run, self._repeats.scored_pairs(match, pairs))
            return pairs >= PATIENCE or speed_up.is_settled
        if verdict == "worse":
            return True
        if self._question.no_worse_will_do and verdict != "no worse":
            return False
        return self._question.tolerance > 0 or self._leans_neither_way(match, pairs)

    def _leans_neither_way(self, match: Match, pairs: int) -> bool:
        """A search has no use for a loss, but a comparison goes on to prove one."""
        lead = sum(signs(self._repeats.differences(match, pairs)))
        if self._run.plan.challenger:
            lead = abs(lead)
        return pairs >= PATIENCE and lead <= pairs * LEAST_LEAD

    def _verdict(self, match: Match, pairs: int, alpha: float) -> Conclusion:
        repeats, question = self._repeats, self._question
        if repeats.fault(match.challenger):
            return "worse" if self._is_broken(match, pairs) else "inconclusive"
        differences = repeats.differences(match, pairs)
        # Winning often is not enough, if the few losses are larger than all the wins.
        if wealth(signs(differences)) >= 1 / alpha and sum(differences) > 0:
            return "better"
        beyond_tolerance = repeats.differences(match, pairs, allowance=question.tolerance)
        if wealth(-result for result in signs(beyond_tolerance)) >= 1 / alpha:
            return "worse"
        allowed = repeats.differences(match, pairs, allowance=question.margin)
        within = [-1 if result < 0 else 1 for result in signs(allowed)]
        if pairs >= PATIENCE and wealth(within) >= 1 / alpha and sum(allowed) >= 0:
            return "inconclusive" if repeats.have_nothing_to_lose else "no worse"
        return "inconclusive"

    def _failures(self, match: Match, pairs: int) -> list[bool]:
        """Whether each of the challenger's runs failed, from the first that did."""
        outcomes = self._repeats.measurements.of
        runs = [outcomes(match.challenger, match.stage, task)[0] for task in match.tasks(pairs)]
        failed = [outcome.error is not None for outcome in runs]
        return failed[failed.index(True) :] if any(failed) else []

    def _is_broken(self, match: Match, pairs: int) -> bool:
        """The baseline's failures are tried again, so on a flaky benchmark one proves nothing."""
        failures = self._failures(match, pairs)
        own_runs = self._repeats.measurements.everything(match.challenger)
        others_failed = self._run.summary.errors > sum(one.error is not None for one in own_runs)
        has_never_worked = not self._repeats.scored_runs(match.challenger)
        keeps_failing = len(failures) >= FAILURES_TO_BE_SURE and all(failures)
        return keeps_failing and (has_never_worked or not others_failed)

    def _cause(self, verdict: Conclusion, fault: str, alpha: float) -> Cause | None:
        if self._question.is_answered_by(verdict):
            return None
        if fault:
            return "failed"
        if self._repeats.have_nothing_to_lose:
            return "nothing to lose"
        return "too few" if self._run.options.max_pairs < fewest_pairs(self._run, alpha) else "luck"

    def _trial(self, match: Match, pairs: int, alpha: float) -> Trial:
        differences = self._repeats.differences(match, pairs)
        results, fault = signs(differences), self._repeats.fault(match.challenger)
        outcomes = self._repeats.measurements.everything
        theirs = scores_of(outcomes(match.opponent, match.stage)[:pairs])
        own = scores_of(outcomes(match.challenger, match.stage)[:pairs])
        scored = [] if fault else self._repeats.scored_pairs(match, pairs)
        before, after = median(theirs), None
        if scored:
            before, after = typical_pair([scores_of(pair) for pair in scored])
        behind = setbacks(self._run, scored)
        verdict, gain = self._verdict(match, pairs, alpha), typical(differences)
        proof = Proof(
            candidate=match.challenger,
            proven=verdict == "better",
            regression=verdict == "worse" or bool(fault),
            verdict=verdict,
            cause=self._cause(verdict, fault, alpha),
            may_hide_a_regression=is_gain(-gain) and pairs < pairs_needed(alpha),
            claim="wins on this benchmark in fresh, interleaved runs",
            gain=gain,
            interval=median_interval(differences, alpha),
            alpha=self._run.options.alpha,
            margin=self._question.margin,
            unit=self._repeats.unit,
            units=len(differences),
            wins=results.count(1),
            losses=results.count(-1),
            score=after,
            behind_tasks=[setback.task for setback in behind],
        )
        fresh = f"{pairs} fresh pairs of runs"
        trial = Trial(
            proof,
            opponent=_standing(match.opponent, before, theirs),
            challenger=_standing(match.challenger, proof.score, own),
            scored_on=fresh,
            figures=fault or f"won {proof.wins} and lost {proof.losses} of {fresh}",
            failed=bool(fault),
            cautions=cautions(behind),
        )
        trial = _held_against_the_clock(trial, _speed_up(self._run, scored).doubt)
        return self._held_against_the_first_run(trial)

    def _held_against_the_first_run(self, trial: Trial) -> Trial:
        """Screening's runs count here, since the proof's own come too late to be cold."""
        if not trial.proof.proven:
            return trial
        baseline = scores_of(self._repeats.scored_runs(self._run.baseline))
        own = scores_of(self._repeats.scored_runs(trial.challenger.id))
        caution = slow_first_run(baseline, own)
        if not caution:
            return trial
        proof = trial.proof.model_copy(update={"slow_first_run": True})
        return replace(trial, proof=proof, cautions=[caution, *trial.cautions])


class SingleRunProver:
    """For a benchmark that its user says is deterministic: one run of each side is the proof."""

    def __init__(self, run: Run, repeats: Repeats) -> None:
        self._run, self._repeats, self._question = run, repeats, Question.of(run)

    def prepare(self) -> None:
        pass

    def reserve(self) -> int:
        return 0

    def prove(self, challenger: str, opponent: str, alpha: float) -> Trial:
        repeats = self._repeats
        repeats.require_a_working_baseline()
        repeats.measurements.collect([repeats.first_run(challenger)])
        fault, theirs = repeats.fault(challenger), repeats.first_score(opponent)
        own = None if fault else repeats.first_score(challenger)
        gain = 0 if own is None else repeats.gain(own, theirs)
        runs = repeats.measurements.everything
        scored = [] if fault else [(runs(opponent)[0], runs(challenger)[0])]
        behind = setbacks(self._run, scored)
        verdict: Conclusion = "no worse"
        if fault or gain < -self._question.tolerance * abs(theirs):
            verdict = "worse"
        elif gain > 0:
            verdict = "better"
        elif repeats.have_nothing_to_lose:
            verdict = "inconclusive"
        proof = Proof(
            candidate=challenger,
            proven=verdict == "better",
            regression=verdict == "worse",
            verdict=verdict,
            cause="nothing to lose" if verdict == "inconclusive" else None,
            claim="scores better on this benchmark, if it is deterministic as you said",
            gain=gain,
            interval=(gain, gain),
            alpha=self._run.options.alpha,
            margin=self._question.tolerance,
            unit=repeats.unit,
            units=1,
            wins=gain > 0,
            losses=gain < 0,
            score=own,
            behind_tasks=[setback.task for setback in behind],
        )
        trial = Trial(
            proof,
            opponent=Standing(id=opponent, score=theirs),
            challenger=Standing(id=challenger, score=own),
            scored_on="1 run of the benchmark",
            figures=fault or f"scored {own:.6g} against {theirs:.6g}",
            failed=bool(fault),
            cautions=cautions(behind),
        )
        return _held_against_the_clock(trial, _speed_up(self._run, scored).doubt)


def fewest_pairs(run: Run, alpha: float) -> int:
    """A rare, large loss needs a chance to show, so "no worse" takes more than "better"."""
    needed = pairs_needed(alpha)
    return max(needed, PATIENCE) if Question.of(run).no_worse_will_do else needed


def _speed_up(run: Run, pairs: Sequence[tuple[Outcome, Outcome]]) -> SpeedUp:
    return SpeedUp(pairs if run.subject.metric == "min" else [])


def _held_against_the_clock(trial: Trial, doubt: Doubt | None) -> Trial:
    """A speed-up in doubt gets a caution, and one that is impossible proves nothing."""
    if doubt is None or trial.proof.verdict == "worse" or not is_gain(trial.proof.gain):
        return trial
    proof, figures = trial.proof.model_copy(update={"unconfirmed_speed_up": True}), trial.figures
    if doubt.is_impossible:
        proof.proven, proof.verdict, proof.cause = False, "inconclusive", "clock"
        figures += ", by a clock that the process's own time contradicts"
    return replace(trial, proof=proof, figures=figures, cautions=[doubt.text, *trial.cautions])


def _standing(candidate: str, score: float | None, scores: Sequence[float]) -> Standing:
    """The interval is that of its median, widened if need be to hold the typical pair's score."""
    interval = median_interval(scores, 0.025)
    if interval and score is not None:
        interval = min(interval[0], score), max(interval[1], score)
    return Standing(id=candidate, score=score, interval=interval)
