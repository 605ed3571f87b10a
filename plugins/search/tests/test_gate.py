"""The real loop and ledger on simulated benchmarks. tests/bench/gate.py has the full figures."""

from functools import partial
from statistics import median

import pytest

from orders import result
from simulation import UNKNOWN, Lab, PassFail, Suite, Timing, edits, effect
from wmo_core import Bill, InfrastructureError, Outcome, Task


def search(root, world, *effects, **options):
    lab = Lab(root, world, {"edits": edits(*effects)})
    return lab, lab.optimize(**{"max_candidates": len(effects), **options})


class Scripted(PassFail):
    """`script(edited, number)` gives the fields of an outcome, or None for no outcome."""

    def __init__(self, script, **shape):
        super().__init__(0, **shape)
        self.script = script

    def play(self, candidate, task):
        fields = self.script(bool(effect(candidate)), int(task.task_id.rpartition("-")[2]))
        return fields and Outcome(task_id=task.task_id, **fields)


class Command(Scripted):
    def __init__(self, script):
        super().__init__(script, count=0)


def sure(edited, number):
    return {"score": int(edited)}


@pytest.mark.parametrize("world", [PassFail, partial(PassFail, count=80, group=4), Timing])
def test_edits_that_do_nothing_are_rarely_called_an_improvement(tmp_path, world):
    runs = [search(tmp_path / str(n), world(n), *[0] * 10)[1] for n in range(40)]
    assert sum(run.proof is not None for run in runs) >= 20, "luck does get through screening"
    assert sum(run.improved for run in runs) <= 2


def test_a_true_gain_on_a_command_benchmark_is_proven(tmp_path):
    runs = [search(tmp_path / str(n), Suite(n), 0.2)[1] for n in range(40)]
    proofs = [run.proof for run in runs if run.improved]
    assert len(proofs) >= 36
    assert sum(proof.interval[0] <= 0.2 <= proof.interval[1] for proof in proofs) >= 33
    assert "this benchmark" in proofs[0].claim


def test_a_lower_time_is_a_gain_under_min(tmp_path):
    lab, run = search(tmp_path, Timing(0), -0.3, 0.3)
    assert effect(lab.store.get(run.champion.id)) == 0.3
    assert run.champion.score < run.baseline.score
    assert run.proof.gain > 0


def test_a_clear_loser_is_dropped_early(tmp_path):
    spent = []
    for seed in range(20):
        lab, run = search(tmp_path / str(seed), PassFail(seed, 400, chances=[0.6]), -0.3)
        spent.append(sum(name == run.candidates[1].id for name, _ in lab.played))
    assert median(spent) <= 25


def test_the_proof_uses_only_groups_that_the_search_never_played(tmp_path):
    lab, run = search(tmp_path, Scripted(sure, count=90, group=3), 1)
    groups = {task.task_id: task.group for task in lab.world.tasks}
    stages = {}
    for _, stage, outcome in lab.outcomes(run):
        stages.setdefault(groups[outcome.task_id], set()).add(stage)
    assert all(own == {"test"} for own in stages.values() if "test" in own)
    assert run.proof.units == list(stages.values()).count({"test"}) == 15


@pytest.mark.parametrize("kind", ["one group", "copies", "k"])
def test_repeats_are_not_new_evidence_and_too_few_tasks_are_told_first(tmp_path, kind):
    world = Scripted(sure, count=4 if kind == "k" else 40, group=10 if kind == "one group" else 1)
    for number, task in enumerate(world.tasks if kind == "copies" else []):
        task.instruction = f"do {number % 4}"
    lab, run = search(tmp_path, world, 1, k=10 if kind == "k" else 1)

    assert "at least 5" in lab.said[0] and "7 in all" in lab.said[0]
    assert (run.status, run.improved, run.candidates[1].status) == ("finished", False, "promising")
    assert run.result.startswith("Inconclusive") and "Add 3 more" in run.result


UNJUDGED = {"error": "could not judge", "owner": "infrastructure"}


@pytest.mark.parametrize(
    "dodge",
    [{"error": "crash", "owner": "candidate"}, None, UNJUDGED, {"score": 1, "episode": UNKNOWN}],
    ids=["crashing", "leaving out", "being unjudgeable", "hitting unknown"],
)
def test_a_candidate_cannot_gain_by_dodging_hard_tasks(tmp_path, dodge):
    def script(edited, number):
        return {"score": 1} if number % 2 else dodge if edited else {"score": 0}

    lab, run = search(tmp_path, Scripted(script), 1)
    assert (run.status, run.improved, run.candidates[1].status) == ("finished", False, "dropped")
    assert (run.unknown_episodes > 0) == bool(dodge and "episode" in dodge)
    assert lab.prove({"edits": "1 1\n"}).proof.wins == 0


def test_a_baseline_that_could_not_be_judged_is_no_win(tmp_path):
    world = Scripted(lambda edited, n: {"score": 1} if edited or n % 2 else UNJUDGED)
    run = Lab(tmp_path, world, {}).prove({"edits": "1 1\n"})
    assert (run.improved, run.proof.wins, run.baseline.score) == (False, 0, 1)


@pytest.mark.parametrize("make", [Scripted, Command])
def test_infrastructure_errors_are_retried_and_never_scored(tmp_path, make):
    calls = iter(range(1, 9999))
    lost = {"error": "lost", "owner": "infrastructure", "retry": True}
    _, flaky = search(tmp_path / "a", make(lambda *a: sure(*a) if next(calls) % 5 else lost), 1)
    _, steady = search(tmp_path / "b", make(sure), 1)
    assert flaky.errors > steady.errors == 0
    assert (flaky.proof, flaky.rollouts) == (steady.proof, steady.rollouts)


def test_a_lasting_infrastructure_error_stops_the_run_and_nothing_is_paid_twice(tmp_path):
    calls = iter(range(9999))

    def script(edited, number):
        if next(calls) >= 30:
            raise InfrastructureError("the endpoint is down")
        return sure(edited, number)

    lab, run = search(tmp_path, Scripted(script), 1, k=1)
    assert (run.status, lab.exit_status) == ("failed", 1)
    assert "the endpoint is down" in run.result

    lab.world.script = sure
    assert lab.resume().improved
    assert len(lab.played) == len(set(lab.played))


@pytest.mark.parametrize("make", [Scripted, Command])
def test_a_broken_baseline_stops_the_run_before_any_proposal(tmp_path, make):
    lab, run = search(tmp_path, make(lambda *_: {"error": "exit 3", "owner": "candidate"}), 1)
    assert (run.status, run.baseline.score, len(run.candidates)) == ("failed", None, 1)
    assert "exit 3" in run.result

    lab.world.script = sure
    assert lab.resume().improved
    assert lab.resume().improved


def test_one_failed_run_ends_a_command_candidate_however_well_it_scores(tmp_path):
    failure = {"error": "the gate failed", "owner": "candidate"}
    _, run = search(tmp_path, Command(lambda e, n: failure if e and n == 24 else sure(e, n)), 1)
    assert (run.improved, run.candidates[1].status) == (False, "dropped")
    assert "the gate failed" in run.result


@pytest.mark.parametrize(("names", "says"), [("ab", "fewer than"), ("abd", 'lacks the task "c"')])
@pytest.mark.parametrize("deterministic", [False, True])
def test_a_result_that_leaves_tasks_out_is_an_error(tmp_path, names, says, deterministic):
    def script(edited, number):
        parts = [Outcome(task_id=name, score=1) for name in (names if edited else "abc")]
        return {"score": int(edited), "parts": parts}

    _, run = search(tmp_path, Command(script), 1, deterministic=deterministic)
    assert not run.improved
    assert says in run.candidates[1].reason


def test_winning_often_does_not_make_up_for_losing_more(tmp_path):
    world = Command(lambda edited, n: {"score": edited * (-1000 if n % 20 == 2 else 1)})
    proof = Lab(tmp_path, world, {}).prove({"edits": "1 1\n"}).proof
    assert (proof.proven, proof.wins > 10 * proof.losses) == (False, True)


def test_a_deterministic_benchmark_runs_each_candidate_once(tmp_path):
    world = Timing(0)
    world.play = lambda candidate, task: Outcome(task_id=task.task_id, score=9 - effect(candidate))
    _, run = search(tmp_path, world, 1, 0, -1, 2, deterministic=True)
    assert (run.rollouts, run.baseline.score, run.champion.score) == (5, 9, 6)
    assert "deterministic" in run.proof.claim


@pytest.mark.parametrize(
    ("tokens", "failing", "improved"), [(60, 0, True), (100, 0, False), (60, 3, False)]
)
def test_the_cost_objective_wants_cheaper_and_proven_no_worse(tmp_path, tokens, failing, improved):
    def script(edited, number):
        bill = Bill(calls=1, input_tokens=tokens if edited else 100, unpriced_calls=1)
        return {"score": int(not edited or number % 20 >= failing), "bill": bill}

    _, run = search(tmp_path, Scripted(script, count=100), 1, objective="cost")
    assert run.improved == improved
    if improved:
        assert run.proof.saving == pytest.approx(0.4)
        assert "at most 10 points lower" in run.result


def test_a_budget_holds_enough_back_for_the_proof(tmp_path):
    _, run = search(tmp_path, Scripted(sure), 1, *[0] * 30, max_rollouts=150)
    assert (run.status, run.improved) == ("finished", True)
    assert run.rollouts <= 150
    assert len(run.candidates) < 10


@pytest.mark.parametrize("budget", [{"max_rollouts": 30}, {"max_seconds": 1e-9}])
def test_a_spent_budget_leaves_a_run_that_a_larger_one_finishes(tmp_path, budget):
    lab, run = search(tmp_path, Scripted(sure), 1, k=1, **budget)
    assert (run.status, run.improved, lab.exit_status) == ("interrupted", False, 0)
    assert run.rollouts <= 30

    assert lab.resume(**dict.fromkeys(budget, 999)).improved
    assert len(lab.played) == len(set(lab.played))


def test_a_finished_search_goes_on_with_more_candidates_and_must_beat_its_champion(tmp_path):
    lab, first = search(tmp_path, PassFail(0, 200, chances=[0]), 0.4, 0.6, max_candidates=1)
    told, propose = [], lab.proposers["edits"]
    lab.proposers["edits"] = lambda parent, evidence: (
        told.append(evidence) or propose(parent, evidence)
    )
    second = lab.resume(max_candidates=2)

    assert first.improved and second.champion.score == 1 > first.champion.score
    assert [c.status for c in second.candidates] == ["baseline", "promising", "champion"]
    assert second.baseline.score == 0
    assert "test" in first.candidates[1].reason and "test" not in told[0].earlier[1].reason


def test_a_seed_repeats_a_search_at_any_concurrency(tmp_path):
    def script(edited, number):
        return {"score": edited * (number % 7 > 0)}

    runs = [
        search(tmp_path / str(n), Command(script), 1, 0, 0, batch=2, concurrency=n)[1]
        for n in (1, 6)
    ]
    assert runs[0].improved
    assert result(runs[0].model_dump()) == result(runs[1].model_dump())


def test_a_candidate_that_wins_more_often_and_loses_more_is_told_why_it_was_dropped(tmp_path):
    world = PassFail(0, 200)

    def play(candidate, task):
        small_wins_and_large_losses = 0.45 if int(task.task_id[5:]) % 4 == 0 else 0.51
        score = small_wins_and_large_losses if effect(candidate) else 0.5
        return Outcome(task_id=task.task_id, score=score)

    world.play = play
    [_, record] = Lab(tmp_path, world, {"p": edits(1)}).optimize(max_candidates=1).candidates
    assert record.status == "dropped"
    assert "no better than its parent, since its losses weigh as much as its wins" in record.reason


@pytest.mark.parametrize(
    "copy",
    [
        lambda text, n: {"instruction": text, "metadata": {"row": n}},
        lambda text, n: {"instruction": text.replace(" ", " " * (n + 1)) + "\n" * n},
        lambda text, n: {"instruction": text[:n].upper() + text[n:]},
        lambda text, n: {"instruction": text + "?!."[n % 3] * n},
    ],
    ids=["metadata", "spacing", "case", "punctuation"],
)
def test_many_copies_of_two_tasks_are_two_groups_and_prove_nothing(tmp_path, copy):
    world = PassFail(0)
    world.tasks = [
        Task(task_id=f"{text[0]}{n}", **copy(text, n))
        for text in ("cancel my order please", "where is my parcel today")
        for n in range(15)
    ]
    world.play = lambda candidate, task: Outcome(task_id=task.task_id, score=effect(candidate))
    run = Lab(tmp_path, world, {}).prove({"edits": "1 1\n"})
    assert (run.improved, run.proof.units) == (False, 2)
