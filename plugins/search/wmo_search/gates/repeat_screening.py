"""Screening on a command benchmark: a few pairs of whole runs against the parent."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median

from wmo_core import CandidateRecord, Contender, Outcome, Standing
from wmo_search.gates.protocols import Fate
from wmo_search.gates.repeats import Match, Repeats, scores_of, typical
from wmo_search.playing import Job
from wmo_search.records import opponent_of
from wmo_search.run import Run
from wmo_search.statistics import median_interval, signs

SCREEN_PAIRS = 5
LEAD_TO_PASS_EARLY, LOSSES_TO_DROP, PAIRS_FOR_A_FIRST_WIN = 3, 2, 2
PLAY_OFF = (4, 2)  # how many candidates play each round of the play-off
PLAY_OFF_PAIRS = 3


def most_pairs(candidates: int) -> int:
    """The pairs of runs that screening so many candidates can take."""
    play_off = sum(min(size, candidates) for size in PLAY_OFF) * PLAY_OFF_PAIRS
    return candidates * SCREEN_PAIRS + play_off


class RepeatScreening:
    def __init__(self, run: Run, repeats: Repeats) -> None:
        self._run, self._repeats = run, repeats

    def fate(self, record: CandidateRecord, look: int) -> Fate | None:
        """Each look adds one pair of runs. A candidate is dropped at its first failed run, at its
        second loss, or when it has won neither of its first two pairs."""
        parent = self._run.record(opponent_of(record))
        if fault := self.fault(record.id):
            return Fate("dropped", fault)
        if fault := self.fault(parent.id):
            return Fate("dropped", f"{_whom(record)} failed: {fault}")
        differences = self._repeats.differences(Match("screen", record.id, parent.id), look)
        results = signs(differences)
        wins, losses = results.count(1), results.count(-1)
        gain = (parent.gain or 0) + typical(differences)
        figures = f"won {wins} and lost {losses} of {look} pairs of runs"
        is_last_look = look == SCREEN_PAIRS
        is_hopeless = losses >= LOSSES_TO_DROP or (look >= PAIRS_FOR_A_FIRST_WIN and wins == 0)
        if is_hopeless or (is_last_look and wins <= losses):
            return Fate("dropped", f"no better than {_whom(record)}: {figures}", gain)
        if is_last_look or wins - losses >= LEAD_TO_PASS_EARLY:
            return Fate("promising", f"better than {_whom(record)}: {figures}", gain)
        return None

    def jobs(self, record: CandidateRecord, look: int) -> list[Job]:
        pairs = min(SCREEN_PAIRS, self._repeats.rounded_up(look))
        return self._repeats.jobs(Match("screen", record.id, opponent_of(record)), pairs)

    def fault(self, candidate: str) -> str:
        return self._repeats.fault(candidate)

    def study(self, parent: str) -> list[Outcome]:
        self._repeats.require_a_working_baseline()
        first = self._repeats.scored_runs(parent)[0]
        return first.parts or [first]

    def scores_for_proposers(self, candidate: str) -> dict[str, float]:
        """Its mean score on each of the tasks that the benchmark reports."""
        scores = defaultdict(list)
        for outcome in self._repeats.scored_runs(candidate):
            for part in outcome.parts:
                if part.score is not None:
                    scores[part.task_id].append(part.score)
        return {task: fmean(values) for task, values in scores.items()}

    def contender(self, record: CandidateRecord) -> Contender:
        parts, metric = self._repeats.scored_runs(record.id)[0].parts, self._run.subject.metric
        negated = frozenset(part.task_id for part in parts if (part.metric or metric) == "min")
        scores = self.scores_for_proposers(record.id)
        tasks = {task: -score if task in negated else score for task, score in scores.items()}
        return Contender(record.id, record.gain or 0, tasks, negated)

    def standing(self, candidate: str) -> tuple[Standing, str]:
        scores = scores_of(self._repeats.scored_runs(candidate))
        if not scores:
            return Standing(id=candidate), ""
        interval = median_interval(scores, 0.025) or (min(scores), max(scores))
        standing = Standing(id=candidate, score=median(scores), interval=interval)
        runs = "1 run" if len(scores) == 1 else f"{len(scores)} runs"
        return standing, f"{runs} of the benchmark"

    def finalist(self, records: Sequence[CandidateRecord]) -> CandidateRecord:
        """Screening flatters the lucky, so the best few meet the baseline afresh in a play-off."""
        ranked = sorted(records, key=lambda record: -(record.gain or 0))
        for rounds, size in enumerate(PLAY_OFF, 1):
            ranked = ranked[:size]
            if len(ranked) > 1:
                ranked = self._play_off(ranked, rounds * PLAY_OFF_PAIRS)
        return ranked[0]

    def _play_off(self, records: list[CandidateRecord], pairs: int) -> list[CandidateRecord]:
        """Those that did not fail, the best first."""
        repeats = self._repeats
        matches = {one.id: Match("play-off", one.id, self._run.baseline) for one in records}
        jobs = [job for match in matches.values() for job in repeats.jobs(match, pairs)]
        repeats.measurements.collect(jobs)
        sound = [record for record in records if not self.fault(record.id)] or records[:1]
        return sorted(sound, key=lambda one: -typical(repeats.differences(matches[one.id], pairs)))


class SingleRunScreening(RepeatScreening):
    """For a benchmark that its user says is deterministic: one run of each candidate decides."""

    def fate(self, record: CandidateRecord, look: int) -> Fate:
        if fault := self.fault(record.id):
            return Fate("dropped", fault)
        repeats = self._repeats
        own, parent = repeats.first_score(record.id), repeats.first_score(opponent_of(record))
        gain = repeats.gain(own, repeats.first_score(self._run.baseline))
        figures = f"{own:.6g} against {parent:.6g}"
        if repeats.gain(own, parent) > 0:
            return Fate("promising", f"better than {_whom(record)}: {figures}", gain)
        return Fate("dropped", f"no better than {_whom(record)}: {figures}", gain)

    def jobs(self, record: CandidateRecord, look: int) -> list[Job]:
        return [self._repeats.first_run(record.id)]

    def finalist(self, records: Sequence[CandidateRecord]) -> CandidateRecord:
        return max(records, key=lambda record: record.gain or 0)


def _whom(record: CandidateRecord) -> str:
    return f"its ancestor {record.opponent}" if record.opponent else "its parent"
