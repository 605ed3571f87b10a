"""False wins, gains found and rollouts spent: our loop beside the two peers' acceptance rules.

The benchmarks are simulated (tests/simulation.py), so no figure here is about real agents.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean, median

sys.path.insert(0, str(Path(__file__).parent.parent))
from simulation import Lab, MemoryCandidates, PassFail, Suite, Timing, edits, effect
from wmo_core import Task
from wmo_search import statistics

RUNS = 40 if "--quick" in sys.argv else 1000
IDLE = [0] * 20
EVEN = partial(PassFail, chances=(0.3, 0.4, 0.5, 0.6, 0.7))
CASES = {
    "20 idle edits; 60 pass/fail tasks of mixed difficulty": (PassFail, IDLE),
    "20 idle edits; 30 correlated groups of 4 tasks": (partial(PassFail, count=120, group=4), IDLE),
    "20 idle edits; heavy-tailed timings that drift": (Timing, IDLE),
    "20 idle edits; a command of 30 pass/fail tasks": (Suite, IDLE),
    "One gain of 0.2; a command of 30 pass/fail tasks": (Suite, [0.2]),
    "The same, among 7 idle edits": (Suite, [0, 0, 0, 0.2, 0, 0, 0, 0]),
    "One gain of 0.2; 60 harness tasks": (EVEN, [0.2]),
    "One gain of 0.2; 400 harness tasks": (partial(EVEN, count=400), [0.2]),
}


def ours(world, effects):
    with tempfile.TemporaryDirectory() as root:
        lab = Lab(root, world, {"edits": edits(*effects)})
        run = lab.optimize(max_candidates=len(effects))
    assert run.status == "finished", run.result
    return run, lab.store.get(run.champion.id)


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
    print(f"Runs that report a gain (mean rollouts), of {RUNS:,} seeded runs each.\n")
    print("| Case | wmo | evo's rule | 0.2.0's rule |\n|---|---|---|---|")
    with ProcessPoolExecutor(1 if "--one-core" in sys.argv else None) as pool:
        for case in CASES:
            columns = zip(*pool.map(partial(one, case), range(RUNS), chunksize=20), strict=True)
            cells = [
                f"{fmean(w for w, _ in c):.1%} ({fmean(s for _, s in c):,.0f})" for c in columns
            ]
            print(f"| {case} | {' | '.join(cells)} |", flush=True)
        episodes = median(pool.map(episodes_until_dropped, range(RUNS), chunksize=20))
    print(f"\nA loss of 0.30 is dropped after {episodes:g} paired episodes, in the median.\n")
    print("| True gain | No luck | 10% flip by luck | 30% flip by luck |\n|---|---|---|---|")
    for gain in (0.5, 0.3, 0.2, 0.1):
        print(f"| {gain} | {' | '.join(f'{groups_for(gain, f):,}' for f in (0, 0.1, 0.3))} |")


if __name__ == "__main__":
    main()
