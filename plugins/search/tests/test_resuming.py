"""However a run stops, resuming it pays nothing twice and reaches the same verdict."""

from itertools import count

import pytest

from orders import result
from simulation import Lab, PassFail, edits, effect
from wmo_core import InfrastructureError, Outcome
from wmo_store.ledger.database import Database


class Killed(BaseException):
    """Nothing catches it, as nothing catches kill -9."""


def lab(root, tasks, play=lambda gain, number: {"score": gain}):
    """Two edits that help, on tasks or, with none, on a command benchmark."""
    world = PassFail(0, tasks)
    world.play = lambda candidate, task: Outcome(
        task_id=task.task_id, **play(effect(candidate), int(task.task_id.rpartition("-")[2]))
    )
    return Lab(root, world, {"edits": edits(0.5, 0.5)})


def gone_in_the_proof(gain, number):
    return {"score": gain * (number < 21)}


@pytest.mark.parametrize("stop", [Killed, KeyboardInterrupt, InfrastructureError])
@pytest.mark.parametrize("shape", [(12,), (0, gone_in_the_proof)], ids=["proven", "dropped"])
def test_a_stop_at_a_last_write_changes_no_verdict(tmp_path, monkeypatch, shape, stop):
    write = Database.write

    def write_or_stop(*arguments):
        if next(writes) == 0:
            raise stop("stopped")
        write(*arguments)

    monkeypatch.setattr(Database, "write", write_or_stop)
    writes, steady = count(1), lab(tmp_path, *shape)
    whole = steady.optimize(concurrency=1)
    total = next(writes)
    for at in range(total - 6, total):
        writes, stopped = count(1 - at), lab(tmp_path / str(at), *shape)
        try:
            stopped.optimize(concurrency=1)
        except stop:
            assert stop is Killed or at >= total - 2, "only the closing writes end it untold"
        run = stopped.resume()
        assert (run.result, result(run.model_dump())) == (whole.result, result(whole.model_dump()))
        assert len(stopped.played) <= len(steady.played) + 1


@pytest.mark.parametrize("flags", [{"concurrency": 2}, {"max_rollouts": 999}])
def test_resuming_a_finished_run_keeps_its_verdict(tmp_path, flags):
    finished = lab(tmp_path, 12)
    assert finished.optimize().result == finished.resume(**flags).result != ""


@pytest.mark.parametrize("tasks", [0, 12])
def test_a_mended_baseline_stays_mended_after_a_second_stop(tmp_path, tasks):
    mended = lab(tmp_path, tasks, lambda *_: {"error": "exit 3", "owner": "candidate"})
    assert mended.optimize().status == "failed"
    mended.world = lab(tmp_path, tasks, lambda gain, _: {"score": int(gain > 0)}).world
    assert mended.resume(max_rollouts=10).status == "interrupted"
    run = mended.resume(max_rollouts=999)
    assert (run.improved, run.errors) == (True, 0)


@pytest.mark.parametrize("working", [6, 12])
def test_an_outage_that_no_retry_mends_fails_the_run_and_not_the_candidate(tmp_path, working):
    calls, refused = count(), {"error": "answered 400", "owner": "infrastructure"}
    broken = lab(
        tmp_path, 12, lambda gain, _: {"score": gain} if next(calls) < working else refused
    )
    run = broken.optimize()
    assert (run.status, "answered 400" in run.result) == ("failed", True)

    broken.world = lab(tmp_path, 12).world
    assert broken.resume().champion.score == 1


def test_a_candidate_that_can_never_be_judged_does_not_stop_the_run(tmp_path):
    refused = {"error": "answered 400", "owner": "infrastructure"}
    run = lab(tmp_path, 12, lambda gain, _: refused if gain else {"score": 0}).optimize()
    assert (run.status, run.improved) == ("finished", False)


def test_a_parent_that_breaks_later_is_dropped_and_does_not_stop_the_run(tmp_path):
    runs, crash = count(), {"error": "exit 3", "owner": "candidate"}
    run = lab(tmp_path, 0, lambda g, _: crash if g == 0.5 and next(runs) > 2 else {"score": g})
    run = run.optimize()
    assert (run.status, run.improved) == ("finished", False)
    assert (run.candidates[1].status, run.candidates[1].reason) == ("dropped", "exit 3")


def test_an_endpoint_that_a_proposer_cannot_reach_fails_the_run(tmp_path):
    def propose(parent, evidence):
        raise InfrastructureError("cannot reach it", retry=False)

    run = Lab(tmp_path, PassFail(0), {"p": propose}).optimize()
    assert (run.status, len(run.candidates)) == ("failed", 1)


@pytest.mark.parametrize(("tasks", "rollouts"), [(0, 40), (400, 260)])
def test_a_high_concurrency_does_not_starve_the_proof(tmp_path, tasks, rollouts):
    wide = lab(tmp_path, tasks, lambda gain, _: {"score": int(gain > 0)})
    run = wide.optimize(max_candidates=1, concurrency=200, max_rollouts=rollouts)
    assert (run.status, run.improved) == ("finished", True)


def test_a_score_too_large_to_add_up_is_an_error(tmp_path):
    run = lab(tmp_path, 0, lambda gain, _: {"score": 1.7e308 * bool(gain)}).optimize()
    assert (run.improved, "infinite" in run.candidates[1].reason) == (False, True)


def test_a_search_that_goes_on_does_not_steer_by_the_test_tasks(tmp_path):
    def tree(root, in_the_proof):
        calls = count()
        both = lab(root, 12, lambda g, _: {"score": g * (in_the_proof or next(calls) < 10)})
        first = both.optimize(max_candidates=1).candidates[1]
        return first.status, both.resume(max_candidates=2).candidates[2].parent

    (won, parent), (lost, other) = tree(tmp_path / "a", True), tree(tmp_path / "b", False)
    assert (won, lost, parent) == ("promising", "dropped", other)
