"""A proposer may measure a change before it submits it. That is paid for, and proves nothing."""

import json
from pathlib import Path

from drafting import repository, shop
from orders import agent
from wmo_core import Context, Ledger

TRYING = """\
import json, os
from concurrent.futures import ThreadPoolExecutor
from wmo_core import Proposal

def propose(parent, evidence):
    with open("plan.json") as file:
        plan = json.load(file)
    tries = [Proposal("", changes) for changes in plan["tries"]]
    with ThreadPoolExecutor(plan["threads"]) as threads:
        said = list(threads.map(evidence.try_out, tries))
    with open("said.json", "w") as file:
        json.dump(said, file)
    return Proposal("Better.", plan["final"])
"""
LOOK = {"SYSTEM.md": "Always look the order up."}


def size(value):
    return {"size.py": f"SIZE = {value}\n"}


def search(wmo, words, tries, final, *flags, threads=1):
    Path("trying.py").write_text(TRYING)
    Path("plan.json").write_text(json.dumps({"tries": tries, "final": final, "threads": threads}))
    ran = wmo(*words, "--proposer", "trying.py:propose", "--max-candidates", 1, *flags, "--json")
    return ran.json, json.loads(Path("said.json").read_text())


def tried(run):
    saved = Context().service(Ledger).outcomes(run["run"])
    return [outcome for _, stage, outcome in saved if stage == "try-out"]


def test_it_gives_a_score_a_gates_error_or_a_refusal_and_counts_for_no_candidate(wmo):
    gate = "import size\nassert size.SIZE < 50, f'a batch of {size.SIZE} is too large'\n"
    words = (*repository({"gate.py": gate}), "--gate", "python3 -S gate.py")
    tries = [{"bench.py": ""}, size(99), size(3), size(7), size(8)]
    run, said = search(wmo, words, tries, size(7))

    assert "would be rejected" in said[0] and "left: 3" in said[0]
    assert "a batch of 99 is too large" in said[1]
    assert "scored 3, and its parent 1" in said[2] and "200.0% better" in said[2]
    assert "no try-outs are left" in said[4]
    # The submitted tree had been tried out, and is measured again all the same.
    assert (run["improved"], len(run["candidates"])) == (True, 2)
    assert (len(tried(run)), run["rollouts"], run["errors"]) == (3, 5, 0)
    again = wmo("runs", "resume", "latest", "--json").json
    assert (again["rollouts"], again["errors"]) == (5, 0)


def test_threads_share_one_allowance_and_never_use_a_run_number_of_the_proof(wmo):
    words = [word for word in repository() if word != "--deterministic"]
    run, said = search(wmo, words, [size(n) for n in range(2, 7)], size(0), threads=5)

    assert sum("passed every gate" in text for text in said) == 3
    assert [outcome.task_id for outcome in tried(run)] == ["run-7", "run-7", "run-8", "run-8"] * 3
    assert run["candidates"][1]["status"] == "dropped"


def test_it_leaves_the_budget_that_the_proposal_needs(wmo):
    run, said = search(wmo, repository(), [size(5)], size(7), "--max-rollouts", 2)

    assert "budget is kept" in said[0]
    assert (run["improved"], run["rollouts"]) == (True, 2)


def test_an_agent_tries_training_tasks_alone_and_the_run_pays(wmo, endpoint):
    endpoint.script = agent
    run, said = search(wmo, shop(wmo), [{"SYSTEM.md": "Be kind."}, LOOK], LOOK)

    train = Context().service(Ledger).plan(run["run"])["split"]["train"]
    played = {outcome.task_id for outcome in tried(run)}
    assert len(played) == 6 and played <= {task for group in train for task in group}
    assert "better than its parent on 0" in said[0] and "Answer:" in said[0]
    assert "better than its parent on 6 and worse on 0" in said[1]
    assert run["improved"] and run["bill"]["calls"] == endpoint.calls
