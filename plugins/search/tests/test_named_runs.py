"""Tries and proofs may alternate in a named run, and its error rate holds."""

import pytest

from simulation import Lab, Suite, Timing
from wmo_core import Optimizer, Proposal, RunInterrupt, SearchOptions, Task, UsageError
from wmo_search.gates.first_runs import slow_first_run
from wmo_search.gates.gate import RepeatProver


def add(lab, effect, parent=None, changes=None, subject=None):
    """Try one more edit, and give its record."""
    runs, parent = lab.context().service(Optimizer), parent or lab.baseline
    line = f"{len(lab.store.all)} {effect}\n"
    edits = lab.store.get(parent.id).files["edits"] + line
    proposal, options = Proposal("h", changes or {"edits": edits}), SearchOptions(rng_seed=0)
    with runs.turn():
        run = runs.add("tree", subject or lab.subject(), parent.id, proposal, options)
    return next(record for record in run.candidates if record.id == run.tried)


def proof_runs(lab, run):
    """The numbers of the benchmark's runs in each finalist's proof."""
    numbers = {}
    for _, stage, outcome in lab.outcomes(run):
        if stage.startswith("proof"):
            numbers.setdefault(stage.split(":")[1], set()).add(outcome.task_id)
    return numbers


def test_proofs_share_one_error_rate_and_no_seed(tmp_path, monkeypatch):
    alphas, prove = {}, RepeatProver.prove

    def spy(prover, challenger, opponent, alpha):
        alphas[challenger] = alpha
        return prove(prover, challenger, opponent, alpha)

    monkeypatch.setattr(RepeatProver, "prove", spy)
    lab, record = Lab(tmp_path, Timing(0), {}), None
    for _ in range(3):
        record = add(lab, 0.25, record)
        run = lab.resume()
        assert (run.improved, run.champion.id) == (True, record.id)

    assert list(alphas.values()) == pytest.approx([0.04, 0.005, 0.0025])
    numbers = list(proof_runs(lab, run).values())
    assert len(set.union(*numbers)) == sum(map(len, numbers))


def test_a_resume_spends_no_proof_on_what_cannot_beat_the_champion(tmp_path):
    lab = Lab(tmp_path, Timing(0), {})
    champion = add(lab, 0.7)
    lab.resume()
    played = len(lab.played)
    assert lab.resume().champion.id == champion.id and len(lab.played) == played

    assert add(lab, 0.2).status == "promising"
    run = lab.resume()
    assert list(proof_runs(lab, run)) == [champion.id]
    assert f"about {champion.id} alone" in run.result


def test_a_proof_that_was_cut_short_is_finished_before_a_later_try_gets_its_own(tmp_path):
    lab = Lab(tmp_path, Timing(0), {})
    first, play = add(lab, 0.3), lab.world.play

    def interrupted(candidate, task):
        if task.task_id == "run-23":
            raise KeyboardInterrupt
        return play(candidate, task)

    lab.world.play = interrupted
    assert lab.resume().status == "interrupted"
    lab.world.play = play
    second = add(lab, 0.3, first)

    run = lab.resume()
    assert list(proof_runs(lab, run)) == [first.id, second.id]
    assert run.champion.id == second.id


def test_the_child_of_a_loser_must_beat_the_last_winner(tmp_path):
    lab = Lab(tmp_path, Suite(0), {})
    loser = add(lab, -0.5)
    child = add(lab, 0.2, loser)
    assert (child.parent, child.status) == (loser.id, "dropped")
    assert f"no better than its ancestor {lab.baseline.id}" in child.reason


def test_a_rejected_change_cannot_be_smuggled_in_as_a_parent(tmp_path):
    lab = Lab(tmp_path, Suite(0), {})
    bent = add(lab, 0, changes={"rules": "bent"}, subject=lab.subject(protected=["rules"]))
    with pytest.raises(UsageError, match="rejected, so it can be no parent"):
        add(lab, 0.5, bent)


def test_a_try_that_was_cut_short_holds_up_no_other_and_can_be_given_up(tmp_path, wmo):
    lab = Lab(tmp_path, Suite(0), {})
    play = lab.world.play

    def hang(candidate, task):
        if "hang" in candidate.files:
            raise KeyboardInterrupt
        return play(candidate, task)

    lab.world.play = hang
    with pytest.raises(RunInterrupt) as stop:
        add(lab, 0, changes={"hang": ""})
    good = add(lab, 0.4)
    assert wmo("runs", "prune", "tree", stop.value.summary.tried, "--root", tmp_path).status == 0
    assert lab.resume().champion.id == good.id


def rescore(lab, change):
    """`change` takes the candidate, the run's number and the score, and gives the new score."""
    play = lab.world.play

    def changed(candidate, task):
        outcome, number = play(candidate, task), int(task.task_id.removeprefix("run-"))
        return outcome.model_copy(update={"score": change(candidate, number, outcome.score)})

    lab.world.play = changed


def test_it_says_why_the_best_in_screening_got_no_proof(tmp_path):
    lab = Lab(tmp_path, Timing(0), {})
    lucky, steady = add(lab, 0.6), add(lab, 0.3)
    usual = lab.world.play(lab.baseline, Task(task_id="run-1", instruction="")).score
    rescore(lab, lambda candidate, _, score: usual if candidate.id == lucky.id else score)
    run = lab.resume()
    assert run.champion.id == steady.id
    assert f"{lucky.id} gained more in screening" in run.result
    assert "tree (open)" in lab.context().service(Optimizer).describe(run)


def test_max_pairs_can_be_raised_for_a_later_proof(tmp_path, wmo):
    lab = Lab(tmp_path, Timing(0), {})
    first = add(lab, 0.3)
    lab.resume()
    add(lab, 0.3, first)
    run = lab.resume(max_pairs=60)
    assert "run-81" in proof_runs(lab, run)[run.champion.id]
    ran = wmo("runs", "resume", "tree", "--max-pairs", 50, "--root", tmp_path)
    assert ran.status == 2 and "can only be raised" in ran.err


def test_a_gain_that_the_first_run_lacked_gets_a_caution(tmp_path):
    lab = Lab(tmp_path, Timing(0), {})
    usual = lab.world.play(lab.baseline, Task(task_id="run-1", instruction="")).score
    rescore(lab, lambda _, number, score: usual if number <= 2 else score)
    add(lab, 0.9)
    run = lab.resume()
    assert run.proof.slow_first_run and run.result.startswith("Proven, with a caution")


@pytest.mark.parametrize(
    ("baseline", "own"),
    [
        pytest.param([2, 1, 1, 1], [1, 0.1, 0.1, 0.1], id="a shared warm-up"),
        pytest.param([1, 1, 1, 1], [1, 0.9, 0.9, 0.9], id="a small gain"),
        pytest.param([1, 1, 1, 1], [1, 0.4, 0.8, 0.4], id="noise"),
        pytest.param([1, 1, 1, 1], [0.3, 0.1, 0.1, 0.1], id="most of the gain at once"),
    ],
)
def test_an_ordinary_first_run_gets_no_caution(baseline, own):
    assert not slow_first_run(baseline, own)
