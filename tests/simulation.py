"""Simulated benchmarks for the real search loop and the real ledger. Only git is left out.

A candidate's file `edits` holds a line for each edit: its number and its true effect.
"""

import hashlib
import itertools
import math
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from random import Random

import wmo_search
from wmo_core import (
    Action,
    Candidate,
    Challenger,
    Component,
    Context,
    Episode,
    Ledger,
    Observation,
    Optimizer,
    Outcome,
    Proposal,
    RunError,
    RunInterrupt,
    SearchOptions,
    Step,
    Subject,
    Task,
    hookimpl,
)
from wmo_core.registry import Registry


def effect(candidate):
    return _total(candidate.files["edits"])


@lru_cache
def _total(edits):
    return sum(float(line.split()[1]) for line in edits.splitlines())


def draw(*names):
    return int.from_bytes(hashlib.sha256(repr(names).encode()).digest()[:6]) / 2**48


@lru_cache(maxsize=4096)
def _outcome(task_id, passed):
    return Outcome(task_id=task_id, score=passed)


class PassFail:
    """Tasks of mixed difficulty. In groups, a candidate's luck on a group holds for all of it."""

    metric = "max"

    def __init__(self, seed, count=60, group=1, chances=(0.05, 0.3, 0.5, 0.7, 0.95)):
        self.rng, self.seed, self.group = Random(seed), seed, group
        self.tasks = [
            Task(task_id=f"task-{n}", instruction=f"do {n}", group=f"{seed}-{n // group}")
            for n in range(count)
        ]
        self.chances = {task.group: self.rng.choice(chances) for task in self.tasks}
        self.tries = Counter()

    def play(self, candidate, task):
        return _outcome(task.task_id, self.luck(candidate, task) < self.chance(candidate, task))

    def chance(self, candidate, task):
        return self.chances[task.group] + effect(candidate)

    def luck(self, candidate, task):
        """A number from 0 to 1, which does not depend on the order in which threads come."""
        if self.group > 1:
            return draw(candidate.id, task.group)
        self.tries[candidate.id, task.task_id] += 1
        return draw(candidate.id, task.group, self.tries[candidate.id, task.task_id])


UNKNOWN = Episode(
    steps=[
        Step(
            action=Action(kind="tool_call", name="get_stock"),
            observation=Observation(content="", metadata={"source": "unknown"}),
        )
    ]
)


class Drifting(PassFail):
    """An endpoint that fails up to 80% more episodes, in waves that may be long or short."""

    def __init__(self, seed, **shape):
        super().__init__(seed, **shape)
        self.clock = itertools.count()
        self.period, self.phase = self.rng.choice([2, 4, 16, 60, 200]), self.rng.random()

    def chance(self, candidate, task):
        wave = math.sin(2 * math.pi * (next(self.clock) / self.period + self.phase))
        return super().chance(candidate, task) * (0.6 + 0.4 * wave)


class Outage(PassFail):
    """An endpoint that suddenly breaks for some 20 to 120 episodes. Those get its `symptom`."""

    JUNK, REFUSED = {"score": 0}, {"error": "answered 400", "owner": "infrastructure"}
    DOWN = {**REFUSED, "retry": True}

    def __init__(self, seed, symptom=None, **shape):
        super().__init__(seed, **shape)
        self.clock, start = itertools.count(), self.rng.randrange(1, 120)
        self.broken = range(start, start + self.rng.randrange(20, 120))
        self.symptom = symptom or self.rng.choice([self.JUNK, self.JUNK, self.REFUSED, self.DOWN])

    def play(self, candidate, task):
        if next(self.clock) in self.broken:
            return Outcome(task_id=task.task_id, **self.symptom)
        return super().play(candidate, task)


class Unknowns(PassFail):
    """A `share` of these sides' episodes hit `unknown`, and then get the score `shown`."""

    def __init__(self, seed, sides=("baseline", "challenger"), share=0.3, shown=None, **shape):
        super().__init__(seed, **shape)
        self.sides, self.share = sides, share
        self.shown = self.rng.choice([0, 1]) if shown is None else shown

    def play(self, candidate, task):
        outcome = super().play(candidate, task)
        side = "challenger" if candidate.files["edits"] else "baseline"
        attempt = self.tries[candidate.id, task.task_id]
        if side in self.sides and draw("unknown", candidate.id, task.group, attempt) < self.share:
            return Outcome(task_id=task.task_id, score=self.shown, episode=UNKNOWN)
        return outcome


class Suite:
    """A command benchmark of 30 tasks, each passed half the time by the baseline."""

    metric, tasks = "max", []
    results = [[Outcome(task_id=f"t{n}", score=score) for score in (0, 1)] for n in range(30)]

    def __init__(self, seed):
        self.rng, self.seed = Random(seed), seed

    def play(self, candidate, task):
        chance = 0.5 + effect(candidate)
        parts = [results[self.rng.random() < chance] for results in self.results]
        return Outcome(task_id=task.task_id, score=sum(p.score for p in parts) / 30, parts=parts)


class Timing:
    """A time with a heavy tail, on a machine that drifts and favours every other run."""

    metric, tasks = "min", []

    def __init__(self, seed):
        self.rng, self.seed, self.drift, self.runs = Random(seed), seed, 0, 0

    def play(self, candidate, task):
        self.runs += 1
        self.drift += self.rng.gauss(-0.005, 0.02)
        noise = 0.05 * self.rng.paretovariate(1.5) + 0.03 * (self.runs % 2)
        seconds = math.exp(self.drift) * (1 - effect(candidate) + noise)
        return Outcome(task_id=task.task_id, score=seconds)


class MemoryCandidates:
    def __init__(self):
        self.all = {}

    def commit(self, parent, changes, message):
        files = {**(parent.files if parent else {}), **changes}
        files = {path: text for path, text in files.items() if text is not None}
        name = hashlib.sha256(repr((files, message)).encode()).hexdigest()[:12]
        return self.all.setdefault(name, Candidate(name, files))

    def get(self, revision, repository=None):
        return self.all[revision]

    def tree(self, candidate):
        return repr(sorted(candidate.files.items()))

    def changed(self, old, new):
        return [
            path for path in {*old.files, *new.files} if old.files.get(path) != new.files.get(path)
        ]

    def diff(self, old, new):
        return " ".join(self.changed(old, new))

    def __getattr__(self, name):
        """The search needs no other method of the protocol."""
        if name.startswith("_") or name == "Options":
            raise AttributeError(name)
        return lambda *args, **kwargs: None


def edits(*effects):
    """A proposer whose edits have these true effects, in this order."""

    def propose(parent, evidence):
        if (number := len(evidence.earlier)) <= len(effects):
            line = f"{number} {effects[number - 1]}\n"
            return Proposal(f"edit {number}", {"edits": parent.files["edits"] + line})
        return None

    return propose


@dataclass
class Lab:
    """A root with the search and the ledger, and stand-ins for the rest."""

    root: object
    world: object
    proposers: dict
    plugins: list = field(default_factory=list)

    def __post_init__(self):
        self.store, self.played, self.said = MemoryCandidates(), [], []
        self.baseline = self.store.commit(None, {"edits": "", "rules": "fixed"}, "")

    def run(self, candidate, tasks):
        for task in tasks:
            if outcome := self.world.play(candidate, task):
                self.played.append((candidate.id, task.task_id))
                yield outcome

    def context(self):
        globals().update(
            STORE=self.store, LAB=self, **{f"P_{n}": p for n, p in self.proposers.items()}
        )
        registry = Registry()
        for number, plugin in enumerate([wmo_search, self, *self.plugins]):
            registry.add(str(number), plugin)
        context = Context(self.root, registry=registry)
        context.say = lambda text, passing=False: passing or self.said.append(text)
        return context

    @hookimpl
    def wmo_services(self):
        return [
            Component("candidates", "simulation:STORE"),
            Component("ledger", "wmo_store.ledger.ledger:SqliteLedger"),
        ]

    @hookimpl
    def wmo_benchmarks(self):
        return [Component("simulated", "simulation:LAB")]

    @hookimpl
    def wmo_proposers(self):
        return [Component(name, f"simulation:P_{name}") for name in self.proposers]

    def subject(self, **more):
        known = {"tasks": self.world.tasks, "metric": self.world.metric, **more}
        return Subject(kind="prompt", baseline=self.baseline.id, benchmark="simulated", **known)

    def optimize(self, subject=None, **options):
        options = {"proposer": list(self.proposers), "rng_seed": self.world.seed, **options}
        optimizer = self.context().service(Optimizer)
        return self._summary(
            optimizer.optimize, subject or self.subject(), SearchOptions(**options)
        )

    def prove(self, changes, subject=None, required=None, **options):
        candidate = self.store.commit(self.baseline, changes, "by hand")
        challenger = Challenger(candidate, "better", required=required)
        options = SearchOptions(rng_seed=self.world.seed, **options)
        optimizer = self.context().service(Optimizer)
        return self._summary(optimizer.prove, subject or self.subject(), challenger, options)

    def resume(self, **options):
        optimizer = self.context().service(Optimizer)
        return self._summary(optimizer.resume, "latest", SearchOptions(**options))

    def to_the_end(self, run):
        """Resume a run that an outage stopped, as its user would."""
        for _ in range(50):
            if run.status != "failed":
                break
            run = self.resume()
        assert run.status == "finished", run.result
        return run

    def outcomes(self, run):
        return self.context().service(Ledger).outcomes(run.run)

    def _summary(self, start, *arguments):
        self.exit_status = 0
        try:
            return start(*arguments)
        except (RunError, RunInterrupt) as stop:
            self.exit_status = stop.exit_status
            return stop.summary
