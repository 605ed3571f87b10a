"""A batch's proposers work at the same time, and a proposal's metadata comes back with its fate."""

import signal
import threading
from pathlib import Path

import pytest

from drafting import PROPOSER, proposing, repository
from simulation import Lab, PassFail, Suite
from wmo_core import BudgetError, InfrastructureError, Ledger, Proposal, ToolCall

PATIENCE = 30  # seconds, which only a failing test waits


class Concurrent:
    concurrent = True

    def __init__(self, propose):
        self.propose = propose


def edit(parent, label, effect=0.0, **more):
    line = f"{label} {effect}\n"
    return Proposal(str(label), {"edits": parent.files["edits"] + line}, **more)


def hypotheses(run):
    return [record.hypothesis for record in run.candidates[1:]]


def finishing_in(order):
    """A proposer whose calls of a round must all be under way before any ends, in this order."""
    all_began, ended = threading.Barrier(len(order)), threading.Condition()
    finished = []

    def propose(parent, evidence):
        all_began.wait(PATIENCE)
        assert (evidence.folder / "parent/edits").read_text() == parent.files["edits"]
        with ended:
            ended.wait_for(lambda: order[len(finished) % len(order)] == evidence.slot, PATIENCE)
            finished.append(evidence.slot)
            ended.notify_all()
        return edit(parent, evidence.seed, 0.2)

    return Concurrent(propose)


def test_a_seeded_batch_is_the_same_whoever_finishes_first(tmp_path):
    runs = [
        Lab(tmp_path / str(order), Suite(0), {"p": finishing_in(order)}).optimize(
            batch=3, max_candidates=6, frontier="top_k"
        )
        for order in ([0, 1, 2], [2, 1, 0])
    ]
    first, second = (run.candidates[1:] for run in runs)
    assert first == second
    assert [record.round for record in first] == [1, 1, 1, 2, 2, 2]
    assert "rejected" not in {record.status for record in first}
    assert len({record.parent for record in first[3:]}) > 1, "each saw its own parent's folder"


def test_an_ordinary_proposer_keeps_its_thread_and_its_memory_beside_concurrent_ones(tmp_path):
    both_began, calls = threading.Barrier(2), []

    def ordinary(parent, evidence):
        if not calls:
            both_began.wait(PATIENCE)
        calls.append(threading.current_thread())
        for _ in range(evidence.wanted):
            number = len(list(evidence.memory.iterdir()))
            (evidence.memory / str(number)).touch()
            yield edit(parent, f"note-{number}")

    def other(parent, evidence):
        if len(evidence.earlier) == 1 and evidence.slot == 0:
            both_began.wait(PATIENCE)
        return edit(parent, evidence.seed)

    lab = Lab(tmp_path, Suite(0), {"ordinary": ordinary, "other": Concurrent(other)})
    run = lab.optimize(batch=4, max_candidates=12)

    notes = [text for text in hypotheses(run) if text.startswith("note")]
    assert notes == [f"note-{number}" for number in range(len(notes))] != []
    assert set(calls) == {threading.current_thread()}
    assert len(hypotheses(run)) == 12 and "" not in hypotheses(run)


def test_a_proposer_that_gives_too_many_cannot_pass_the_budget_of_candidates(tmp_path):
    proposers = {
        "eager": lambda parent, evidence: (edit(parent, f"eager-{n}") for n in range(99)),
        "other": Concurrent(lambda parent, evidence: edit(parent, "other")),
    }
    run = Lab(tmp_path, Suite(0), proposers).optimize(batch=2, max_candidates=3)
    assert hypotheses(run) == ["eager-0", "eager-1", "other"]


def test_a_proposer_is_out_of_ideas_only_if_all_its_calls_were(tmp_path):
    def propose(parent, evidence):
        number = len(evidence.earlier)
        return edit(parent, number, -0.4) if evidence.slot == 0 and number < 4 else None

    run = Lab(tmp_path, Suite(0), {"p": Concurrent(propose)}).optimize(batch=2)
    assert (run.status, hypotheses(run)) == ("finished", ["1", "2", "3"])


@pytest.mark.parametrize(
    ("error", "status"),
    [(InfrastructureError("down"), "failed"), (BudgetError("spent"), "finished")],
)
def test_one_calls_error_loses_none_of_the_others_proposals(tmp_path, error, status):
    has_failed = threading.Event()

    def propose(parent, evidence):
        if evidence.slot == 0:
            has_failed.set()
            raise error
        has_failed.wait(PATIENCE)
        return edit(parent, evidence.slot, 0.4)

    run = Lab(tmp_path, Suite(0), {"p": Concurrent(propose)}).optimize(batch=3)
    assert (run.status, hypotheses(run)) == (status, ["1", "2"])


def test_ctrl_c_keeps_what_is_finished_and_a_resume_asks_for_the_rest(tmp_path):
    release, has_answered, quick = threading.Event(), threading.Event(), []

    def propose(parent, evidence):
        if release.is_set():
            return edit(parent, "resumed")
        if evidence.slot == 1:
            quick.append(threading.current_thread())
            has_answered.set()
            return edit(parent, "quick", 0.4)
        has_answered.wait(PATIENCE)
        quick[0].join()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(PATIENCE)
        return edit(parent, "too-late")

    lab = Lab(tmp_path, Suite(0), {"p": Concurrent(propose)})
    run = lab.optimize(batch=2, max_candidates=2)
    release.set()
    assert (lab.exit_status, hypotheses(run)) == (130, ["quick"])

    run = lab.resume()
    assert run.improved and hypotheses(run) == ["quick", "resumed"]


def test_commands_run_at_the_same_time(wmo, tmp_path):
    meet = tmp_path / "meeting"
    meet.mkdir()
    wait = f"touch {meet}/$WMO_SEED; until [ $(ls {meet} | wc -l) = 3 ]; do sleep 0.02; done"
    words = repository()
    Path("wmo.toml").write_text(f"[proposer.command]\ntimeout_seconds = {PATIENCE}")
    proposer = f'command:{wait}; echo "SIZE = $WMO_SEED" > size.py'
    run = wmo(*words, "--proposer", proposer, "--batch", 3, "--max-candidates", 3, "--json").json
    assert "rejected" not in {one["status"] for one in run["candidates"]}
    assert run["improved"] and len(run["candidates"]) == 4


def test_calls_at_the_same_time_are_all_billed_and_keep_the_budget(wmo, endpoint):
    all_asked = threading.Barrier(3)

    def script(body):
        size = 2 + all_asked.wait(PATIENCE) if len(endpoint.requests) <= 3 else 1
        return f"```\nSIZE = {size}  # {'x' * 2000}\n```"

    proposing(endpoint, script)
    words = (*repository(), *PROPOSER, "--batch", 3)
    price = 'receipts.prices.models."openai:proposer" = { input = 0, output = 1000 }'
    Path("wmo.toml").write_text(price)
    run = wmo(*words, "--max-candidates", 3).json
    assert (run["champion"]["score"], run["bill"]["calls"]) == (4, 3)
    assert run["bill"]["output_tokens"] == endpoint.output_tokens

    run = wmo(*words, "--max-candidates", 9, "--max-usd", 1.2).json
    assert 0 < run["bill"]["usd"] <= 1.2
    assert run["bill"]["calls"] == endpoint.calls - 3 < 9


def test_metadata_comes_back_with_each_fate_and_after_a_resume(tmp_path):
    seen = []

    def propose(parent, evidence):
        seen.append([(one.status, dict(one.metadata)) for one in evidence.earlier[1:]])
        for record in evidence.earlier:
            record.metadata["n"] = "spoilt"
        number = len(evidence.earlier)
        if number == 1:
            return Proposal("nothing", {}, {"n": (1, "é")})
        return edit(parent, number, -0.5, metadata={"n": number})

    lab = Lab(tmp_path, Suite(0), {"p": propose})
    lab.optimize(max_candidates=3)
    run = lab.resume(max_candidates=4)

    assert seen[2] == seen[3][:2] == [("rejected", {"n": [1, "é"]}), ("dropped", {"n": 2})]
    assert lab.context().service(Ledger).run(run.run).candidates[4].metadata == {"n": 4}


def nested(depth):
    return {"in": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("metadata", "says"),
    [
        ({"paths": {"a"}}, "not JSON: Object of type set"),
        ({"loss": float("nan")}, "not JSON"),
        ({"half": "\ud83d"}, "not JSON"),
        (["a"], "must be a dict"),
        ({"log": "x" * 70_000}, "70,011 bytes as JSON, and the most is 65,536"),
        (nested(300), "nested more than 32 deep"),
    ],
)
def test_metadata_that_cannot_be_stored_costs_only_its_proposal(tmp_path, metadata, says):
    lab = Lab(tmp_path, Suite(0), {"p": lambda parent, _: edit(parent, 1, metadata=metadata)})
    run = lab.optimize(max_candidates=1)
    assert (run.status, run.candidates[1].status) == ("finished", "rejected")
    assert says in run.candidates[1].reason


def test_the_metadata_of_a_leak_is_kept_unless_it_leaks_too(tmp_path):
    world = PassFail(0)
    for number, task in enumerate(world.tasks):
        task.expected = [ToolCall(name="get", arguments={"order": f"AB{number}X"})]

    def propose(parent, evidence):
        secret = next(task for task in world.tasks if task not in evidence.tasks).task_id
        note = f"see\n{secret}" if evidence.earlier[1:] else "harmless"
        return Proposal("h", {"notes": secret}, {"note": note})

    run = Lab(tmp_path, world, {"p": propose}).optimize(max_candidates=2)
    assert [one.metadata for one in run.candidates[1:]] == [{"note": "harmless"}, {}]
