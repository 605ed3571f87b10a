"""The gate for a claim about a benchmark itself. Its unit of evidence is a fresh pair of runs."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean, median

from wmo_core import CandidateRecord, Outcome, Proof, Standing, Task, WmoError
from wmo_search.frontier import Node
from wmo_search.gates import Fate, Trial
from wmo_search.measure import Job, Measure
from wmo_search.run import Run
from wmo_search.statistics import median_interval, signs, wealth

SCREEN_PAIRS, SCREEN_LEAD = 5, 3
PLAY_OFF = (4, 2)  # how many candidates play each round of the play-off
PLAY_OFF_PAIRS = 3
PATIENCE = 10  # pairs, after which a proof that leans neither way stops
LARGEST_SCORE = 1e300  # sums and differences of scores must stay finite
# Each stage numbers its runs apart, in case a benchmark seeds itself from the number.
FIRST_RUN = {"screen": 2, "play-off": 11, "proof": 21}


class RepeatGate:
    def __init__(self, run: Run, measure: Measure) -> None:
        self._run, self._measure = run, measure
        self._sign = 1 if run.subject.metric == "max" else -1
        self.reserve = 2 * PATIENCE

    def study(self, parent: str) -> list[Outcome]:
        name = self._run.baseline
        self._measure([self._first_run(name)])
        if error := self._measure.everything(name)[0].error:
            raise WmoError(f"the baseline failed, so nothing was tried: {error}")
        run = self._scored(parent)[0]
        return run.parts or [run]

    def shown(self, candidate: str) -> dict[str, float]:
        scores: dict[str, list[float]] = {}
        for run in self._scored(candidate):
            for part in run.parts:
                if part.score is not None:
                    scores.setdefault(part.task_id, []).append(part.score)
        return {task: fmean(values) for task, values in scores.items()}

    def jobs(self, record: CandidateRecord, look: int) -> list[Job]:
        pairs = min(SCREEN_PAIRS, self._ahead(look))
        return self._pairs("screen", record.id, str(record.parent), pairs)

    def fate(self, record: CandidateRecord, look: int) -> Fate | None:
        if fault := self.fault(record.id):
            return Fate("dropped", fault)
        if fault := self.fault(str(record.parent)):
            return Fate("dropped", f"its parent failed: {fault}")
        differences = self._differences("screen", record.id, str(record.parent), look)
        results = signs(differences)
        wins, losses = results.count(1), results.count(-1)
        gain = (self._run.record(str(record.parent)).gain or 0) + _typical(differences)
        tally = f"won {wins} and lost {losses} of {look} pairs of runs"
        if losses >= 2 or (look >= 2 and not wins) or (look == SCREEN_PAIRS and wins <= losses):
            return Fate("dropped", f"no better than its parent: {tally}", gain)
        if wins - losses >= SCREEN_LEAD or look == SCREEN_PAIRS:
            return Fate("promising", f"better than its parent: {tally}", gain)
        return None

    def fault(self, candidate: str) -> str:
        return next((run.error for run in self._measure.everything(candidate) if run.error), "")

    def node(self, record: CandidateRecord) -> Node:
        parts = self._scored(record.id)[0].parts
        lower = frozenset(
            p.task_id for p in parts if (p.metric or self._run.subject.metric) == "min"
        )
        tasks = {task: -s if task in lower else s for task, s in self.shown(record.id).items()}
        return Node(record.id, record.gain or 0, tasks, lower)

    def standing(self, candidate: str) -> tuple[Standing, str]:
        if not (scores := _scores(self._scored(candidate))):
            return Standing(id=candidate), ""
        runs = "1 run" if len(scores) == 1 else f"{len(scores)} runs"
        spread = median_interval(scores, 0.025) or (min(scores), max(scores))
        return Standing(
            id=candidate, score=median(scores), interval=spread
        ), f"{runs} of the benchmark"

    def finalist(self, records: Sequence[CandidateRecord]) -> CandidateRecord:
        """Screening flatters the lucky, so the best few meet the baseline afresh."""
        ranked = sorted(records, key=lambda record: -(record.gain or 0))
        baseline = self._run.baseline
        for rounds, size in enumerate(PLAY_OFF, 1):
            if len(ranked := ranked[:size]) > 1:
                pairs = rounds * PLAY_OFF_PAIRS
                self._measure(
                    [j for r in ranked for j in self._pairs("play-off", r.id, baseline, pairs)]
                )
                ranked = [record for record in ranked if not self.fault(record.id)] or ranked[:1]
                gains = {
                    r.id: _typical(self._differences("play-off", r.id, baseline, pairs))
                    for r in ranked
                }
                ranked = sorted(ranked, key=lambda record: -gains[record.id])
        return ranked[0]

    def prove(self, challenger: str, opponent: str, alpha: float) -> Trial:
        self.study(self._run.baseline)
        most, searching = self._run.options.max_pairs, self._run.plan.challenger is None
        for pairs in range(1, most + 1):
            self._measure(self._pairs("proof", challenger, opponent, min(most, self._ahead(pairs))))
            differences = self._differences("proof", challenger, opponent, pairs)
            results, fault = signs(differences), self.fault(challenger)
            # Winning often is not enough, if the few losses are larger than all the wins.
            proven = wealth(results) >= 1 / alpha and sum(differences) > 0 and not fault
            worse = wealth(-result for result in results) >= 1 / alpha or bool(fault)
            lead = sum(results) if searching else abs(sum(results))
            if proven or worse or (pairs >= PATIENCE and lead <= pairs / 8):
                break
        stage = _stage("proof", challenger, opponent)
        theirs, own = (
            _scores(self._measure.everything(s, stage)[:pairs]) for s in (opponent, challenger)
        )
        middle = median if own and median(own) != median(theirs) else fmean
        proof = Proof(
            candidate=challenger,
            proven=proven,
            regression=worse,
            claim="wins on this benchmark in fresh, interleaved runs",
            gain=_typical(differences),
            interval=median_interval(differences, alpha),
            alpha=self._run.options.alpha,
            units=len(differences),
            wins=results.count(1),
            losses=results.count(-1),
            score=middle(own) if own and not fault else None,
        )
        why = fault or f"won {proof.wins} and lost {proof.losses} of {pairs} fresh pairs of runs"
        return Trial(
            proof,
            Standing(id=opponent, score=middle(theirs), interval=median_interval(theirs, 0.025)),
            Standing(id=challenger, score=proof.score, interval=median_interval(own, 0.025)),
            f"{pairs} fresh pairs of runs",
            why,
        )

    def _first_run(self, candidate: str) -> Job:
        task = Task(task_id="run-1", instruction="")
        return Job(candidate, "first", task, vet=partial(self._vet, candidate, trusted=False))

    def _ahead(self, pairs: int) -> int:
        """Pairs are played as many at once as the concurrency allows, and judged one by one."""
        width = self._run.concurrency // max(1, len(self._run.having("pending")))
        step = max(1, min(width, self.reserve) // 2)
        return -(-pairs // step) * step

    def _pairs(self, kind: str, challenger: str, opponent: str, pairs: int) -> list[Job]:
        """A coin orders each pair, so that drift and warm caches favour neither side."""
        stage, jobs = _stage(kind, challenger, opponent), []
        coin = self._run.rng(stage)
        for task in _runs(kind, pairs):
            for side in coin.sample([opponent, challenger], 2):
                trusted = side in (self._run.baseline, self._run.summary.champion.id)
                jobs.append(Job(side, stage, task, vet=partial(self._vet, side, trusted=trusted)))
        return jobs

    def _differences(self, kind: str, challenger: str, opponent: str, pairs: int) -> list[float]:
        stage, of = _stage(kind, challenger, opponent), self._measure.of
        scores = [
            _scores(of(challenger, stage, t) + of(opponent, stage, t)) for t in _runs(kind, pairs)
        ]
        return [self._sign * (pair[0] - pair[1]) for pair in scores if len(pair) == 2]

    def _scored(self, candidate: str) -> list[Outcome]:
        return [run for run in self._measure.everything(candidate) if run.score is not None]

    def _vet(self, candidate: str, run: Outcome, *, trusted: bool) -> Outcome:
        """The baseline or champion has passed before, so its failure is tried again, not a win."""
        error, owner = run.error, run.owner
        if error is None and candidate != self._run.baseline and (left := self._left_out(run)):
            error, owner = left, "candidate"
        if abs(run.score or 0) > LARGEST_SCORE:
            error, owner = f"the score {run.score:g} is as good as infinite", "candidate"
        if error is None:
            return run
        retry = trusted or owner == "infrastructure"
        owner = "infrastructure" if retry else owner
        return run.model_copy(
            update={"score": None, "error": error, "owner": owner, "retry": retry}
        )

    def _left_out(self, run: Outcome) -> str:
        known = [
            {part.task_id for part in own.parts} for own in self._scored(self._run.baseline)[:5]
        ]
        reported, usual = {part.task_id for part in run.parts}, min(map(len, known))
        if len(reported) < usual:
            return f"the result has {len(reported)} tasks, fewer than the baseline's {usual}"
        # One run cannot show whether the benchmark draws other tasks each time.
        if len(known) > 1 or self._run.options.deterministic:
            for task in sorted(set.intersection(*known) - reported):
                return f'the result lacks the task "{task}", which the baseline has'
        return ""


class SingleRunGate(RepeatGate):
    """For a benchmark that its user says is deterministic: one run of each candidate decides."""

    def __init__(self, run: Run, measure: Measure) -> None:
        super().__init__(run, measure)
        self.reserve = 0

    def jobs(self, record: CandidateRecord, look: int) -> list[Job]:
        return [self._first_run(record.id)]

    def fate(self, record: CandidateRecord, look: int) -> Fate:
        if fault := self.fault(record.id):
            return Fate("dropped", fault)
        own, parent, baseline = map(
            self._score, (record.id, str(record.parent), self._run.baseline)
        )
        gain, figures = self._sign * (own - baseline), f"{own:.6g} against {parent:.6g}"
        if self._sign * (own - parent) > 0:
            return Fate("promising", f"better than its parent: {figures}", gain)
        return Fate("dropped", f"no better than its parent: {figures}", gain)

    def finalist(self, records: Sequence[CandidateRecord]) -> CandidateRecord:
        return max(records, key=lambda record: record.gain or 0)

    def prove(self, challenger: str, opponent: str, alpha: float) -> Trial:
        self.study(self._run.baseline)
        self._measure([self._first_run(challenger)])
        fault, theirs = self.fault(challenger), self._score(opponent)
        own = None if fault else self._score(challenger)
        gain = 0 if own is None else self._sign * (own - theirs)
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
        why = fault or f"scored {own:.6g} against {theirs:.6g}"
        standings = Standing(id=opponent, score=theirs), Standing(id=challenger, score=own)
        return Trial(proof, *standings, "1 run of the benchmark", why)

    def _score(self, candidate: str) -> float:
        return _scores(self._scored(candidate))[0]


def _stage(kind: str, challenger: str, opponent: str) -> str:
    return f"{kind}:{challenger}:{opponent}"


def _runs(kind: str, count: int) -> list[Task]:
    return [Task(task_id=f"run-{FIRST_RUN[kind] + n}", instruction="") for n in range(count)]


def _scores(runs: Sequence[Outcome]) -> list[float]:
    return [run.score for run in runs if run.score is not None]


def _typical(differences: Sequence[float]) -> float:
    """The median, which a stray timing cannot move, or the mean where most pairs tie."""
    return median(differences) or fmean(differences) if differences else 0.0
