"""False wins, gains found and rollouts spent: our loop beside the two peers' acceptance rules.

The benchmarks are simulated (tests/simulation.py), so no figure here is about real agents.
"""

import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from random import Random
from statistics import fmean, median
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).parent.parent))
from simulation import (
    Drifting,
    Lab,
    MemoryCandidates,
    Outage,
    PassFail,
    Suite,
    Timing,
    Unknowns,
    edits,
    effect,
)
from wmo_core import Task
from wmo_search import measurements, statistics

# A simulated outage lasts for a number of episodes, so waiting it out would only take time.
measurements.time = SimpleNamespace(sleep=lambda seconds: None)

RUNS = 40 if "--quick" in sys.argv else 1000
IDLE = [0] * 20
EVEN = partial(PassFail, chances=(0.3, 0.4, 0.5, 0.6, 0.7))
FLIPPING = partial(PassFail, chances=(0, 0, 0.5, 0.5, 0.5))
CASES = {
    "20 idle edits; 60 pass/fail tasks of mixed difficulty": (PassFail, IDLE),
    "20 idle edits; 30 correlated groups of 4 tasks": (partial(PassFail, count=120, group=4), IDLE),
    "20 idle edits; heavy-tailed timings that drift": (Timing, IDLE),
    "20 idle edits; a command of 30 pass/fail tasks": (Suite, IDLE),
    "One gain of 0.2; a command of 30 pass/fail tasks": (Suite, [0.2]),
    "The same, among 7 idle edits": (Suite, [0, 0, 0, 0.2, 0, 0, 0, 0]),
    "One gain of 0.2; 60 harness tasks, of which 30% flip by luck": (FLIPPING, [0.2]),
    "One gain of 0.2; 60 harness tasks, of which 46% flip": (EVEN, [0.2]),
    "One gain of 0.2; 400 harness tasks, of which 46% flip": (partial(EVEN, count=400), [0.2]),
}
# Each is 60 tasks on which a loss of 0.2 is possible, and options for the proof.
PASSABLE = {"chances": (0.5, 0.5, 0.5, 1, 1)}
TROUBLES = {
    "None": (partial(PassFail, **PASSABLE), {}),
    "Drift": (partial(Drifting, **PASSABLE), {}),
    "A sudden outage": (partial(Outage, **PASSABLE), {}),
    "`unknown` on the baseline's side": (partial(Unknowns, sides=["baseline"], **PASSABLE), {}),
    "`unknown` on the challenger's": (partial(Unknowns, sides=["challenger"], **PASSABLE), {}),
    "`unknown` on both": (partial(Unknowns, **PASSABLE), {}),
    "Three repeats, with drift": (partial(Drifting, **PASSABLE), {"k": 3}),
}


def ours(world, effects, **options):
    with tempfile.TemporaryDirectory() as root:
        lab = Lab(root, world, {"edits": edits(*effects)})
        run = lab.to_the_end(lab.optimize(max_candidates=len(effects), **options))
    return run, lab.store.get(run.champion.id)


def verdicts(trouble, concurrency, seed):
    """Of a comparison of equal sides, one with a side that is 0.2 worse, and an idle search."""
    make, options = TROUBLES[trouble]
    options = {**options, "concurrency": concurrency}
    found = []
    for size, required in ((0, None), (-0.2, "no-worse")):
        with tempfile.TemporaryDirectory() as root:
            lab = Lab(root, make(seed), {})
            run = lab.prove({"edits": f"1 {size}\n"}, required=required, **options)
            found.append(lab.to_the_end(run).verdict)
    return [*found, ours(make(seed), [0, 0], **options)[0].verdict]


def false_verdicts(pool):
    print(
        "| Trouble | At once | Equal: better | Equal: worse | 0.2 worse: no worse | Idle search |"
    )
    print("|---|---|---|---|---|---|")
    for trouble, concurrency in product(TROUBLES, (1, 64)):
        runs = pool.map(partial(verdicts, trouble, concurrency), range(RUNS), chunksize=20)
        equal, worse, searched = map(Counter, zip(*runs, strict=True))
        passed = worse["no worse"] + worse["better"]
        counts = [equal["better"], equal["worse"], passed, searched["better"]]
        cells = " | ".join(f"{count / RUNS:.1%}" for count in counts)
        print(f"| {trouble} | {concurrency} | {cells} |", flush=True)


def played_once(seed):
    run, _ = ours(FLIPPING(seed), [0.2], k=1)
    return run.improved, run.rollouts


def scores(world, candidate, repeats):
    """Each task's mean score over some passes, with higher better."""
    sign, totals = (1 if world.metric == "max" else -1), {}
    for _ in range(repeats):
        for task in world.tasks or [Task(task_id="run", instruction="")]:
            outcome = world.play(candidate, task)
            for part in outcome.parts or [outcome]:
                totals[part.task_id] = totals.get(part.task_id, 0) + sign * part.score / repeats
    return totals


def evo(parent, child):
    """One pass, and at least as good as the parent's."""
    return sum(child.values()) >= sum(parent.values()) - 1e-9


def world_model_optimizer(parent, child):
    """Three passes, and no worse on all tasks or on those that the parent has mastered."""
    mastered = [task for task, score in parent.items() if abs(score - 1) < 1e-9]
    return evo(parent, child) and all(child[task] > 1 - 1e-9 for task in mastered)


def peer(world, effects, accepts, repeats):
    """A peer reports a gain when its last accepted candidate outscores its baseline."""
    store = MemoryCandidates()
    best = store.commit(None, {"edits": ""}, "")
    first = standing = scores(world, best, repeats)
    for number, size in enumerate(effects, 1):
        child = store.commit(best, {"edits": f"{best.files['edits']}{number} {size}\n"}, "")
        if accepts(standing, result := scores(world, child, repeats)):
            best, standing = child, result
    spent = (len(effects) + 1) * repeats * max(1, len(world.tasks))
    return sum(standing.values()) > sum(first.values()) + 1e-9, best, spent


def one(case, seed):
    make, effects = CASES[case]
    run, champion = ours(make(seed), effects)
    results = [
        (run.improved, champion, run.rollouts),
        peer(make(seed), effects, evo, 1),
        peer(make(seed), effects, world_model_optimizer, 3),
    ]
    return [(won and (effect(best) > 0 or not any(effects)), spent) for won, best, spent in results]


def episodes_until_dropped(seed):
    world = PassFail(seed, count=400, chances=(0.4, 0.5, 0.6, 0.7, 0.8))
    with tempfile.TemporaryDirectory() as root:
        lab = Lab(root, world, {"edits": edits(-0.3)})
        loser = lab.optimize(max_candidates=1).candidates[1].id
    return sum(name == loser for name, _ in lab.played)


def groups_for(gain, flips):
    """Test groups at which 80% of proofs succeed, if `flips` of the groups change by luck alone."""
    rng, alpha, size = Random(0), statistics.share(0.05, 0), 5
    weights = [gain + flips / 2, flips / 2, 1 - gain - flips]
    while True:
        draws = (rng.choices([1, -1, 0], weights, k=size) for _ in range(RUNS))
        if fmean(statistics.above(draw, 0, alpha, complete=True) for draw in draws) >= 0.8:
            return size
        size += max(1, size // 20)


def main():
    print(f"Shares of {RUNS:,} seeded runs each, with mean rollouts in brackets.\n")
    with ProcessPoolExecutor(1 if "--one-core" in sys.argv else None) as pool:
        false_verdicts(pool)
        print("\n| Case | wmo | evo's rule | 0.2.0's rule |\n|---|---|---|---|")
        for case in CASES:
            columns = zip(*pool.map(partial(one, case), range(RUNS), chunksize=20), strict=True)
            cells = [
                f"{fmean(w for w, _ in c):.1%} ({fmean(s for _, s in c):,.0f})" for c in columns
            ]
            print(f"| {case} | {' | '.join(cells)} |", flush=True)
        episodes = median(pool.map(episodes_until_dropped, range(RUNS), chunksize=20))
        found, spent = map(fmean, zip(*pool.map(played_once, range(RUNS)), strict=True))
    print(f"\nWith --k 1, the gain where 30% flip is proven in {found:.1%} ({spent:,.0f}).")
    print(f"A loss of 0.30 is dropped after {episodes:g} paired episodes, in the median.\n")
    print("| True gain | No luck | 10% flip by luck | 30% flip by luck |\n|---|---|---|---|")
    for gain in (0.5, 0.3, 0.2, 0.1):
        print(f"| {gain} | {' | '.join(f'{groups_for(gain, f):,}' for f in (0, 0.1, 0.3))} |")


if __name__ == "__main__":
    main()
