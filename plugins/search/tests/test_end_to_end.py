"""Real traces, git, SQLite and HTTP. The model is a script, so no figure here is about agents."""

import json
import re
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from endpoint import Raw
from orders import HELP, IDLE, OPTIMIZE, agent, record_traces, result
from wmo_core import Context
from wmo_core.testing import check_command


@pytest.fixture
def shop(wmo, endpoint):
    endpoint.script = agent
    record_traces(30)
    assert wmo("build", "--file", "traces.jsonl", "--name", "shop").status == 0


def test_an_edit_that_helps_is_promoted_and_its_receipts_add_up(wmo, shop, endpoint):
    run = wmo(*OPTIMIZE, "--proposer", HELP, "--max-candidates", 1).json

    assert (run["status"], run["improved"]) == ("finished", True)
    assert (run["baseline"]["score"], run["champion"]["score"]) == (0, 1)
    assert 0 < run["proof"]["interval"][0] < run["proof"]["gain"] == 1
    assert [c["status"] for c in run["candidates"]] == ["baseline", "champion"]
    bill = wmo("receipts", run["run"], "--json").json
    served = endpoint.calls, endpoint.input_tokens, endpoint.output_tokens
    assert (bill["calls"], bill["input_tokens"], bill["output_tokens"]) == served
    assert bill["usd"] == pytest.approx(run["bill"]["usd"])

    assert wmo("runs", "list", "--json").json == [wmo("runs", "show", "latest", "--json").json]
    assert "It will look orders up." in wmo("runs", "show", run["run"]).out
    assert "+Always look the order up." in wmo("runs", "diff", run["run"]).out
    assert wmo("runs", "export", run["run"], "best").status == 0
    assert "not empty" in wmo("runs", "export", run["run"], "best").err
    for better in ("best", run["saved_as"]):
        assert wmo("run", better, "--model", "openai:m", "--json").json["score"] == 1


def test_an_edit_that_does_nothing_is_not_promoted(wmo, shop):
    words = (*OPTIMIZE[2:], "--proposer", IDLE, "--max-candidates", "2")
    run = check_command("optimize harness", words, context=Context(Path(".wmo"))).data

    assert (run["status"], run["improved"]) == ("finished", False)
    assert run["champion"] == run["baseline"]
    assert [c["status"] for c in run["candidates"]] == ["baseline", "dropped", "rejected"]
    assert "already tried" in run["candidates"][2]["reason"]


def test_a_proposer_sees_only_training_tasks(wmo, shop, endpoint, tmp_path):
    spy = f'command:cat >> {tmp_path}/seen; grep -r "" "$WMO_EVIDENCE_DIR" >> {tmp_path}/seen; '
    run = wmo(*OPTIMIZE, "--proposer", spy + HELP[8:], "--max-candidates", 2).json

    seen = set(re.findall(r"\bA1\d{3}\b", Path("seen").read_text()))
    later = {
        re.search(r"A\d+", body["messages"][1]["content"])[0]
        for body in endpoint.requests[: len(seen) + 1]
    }
    assert run["improved"]
    assert len(seen) == 9
    assert len(later - seen) == 1, "the first task after training is a held-out one"


def test_a_run_whose_calls_all_fail_is_a_failure_and_resumes(wmo, shop, endpoint, monkeypatch):
    monkeypatch.setenv("WMO_SERVICE_METER_ATTEMPTS", "1")
    endpoint.script = lambda body: Raw(503, "down")
    failed = wmo(*OPTIMIZE, "--proposer", HELP, "--max-candidates", 1)

    assert (failed.status, failed.json["status"]) == (1, "failed")
    assert failed.json["baseline"]["score"] is None
    assert "503" in failed.err and "wmo runs resume" in failed.err

    endpoint.script = agent
    assert wmo("runs", "resume", "latest", "--json").json["improved"]


def test_a_dry_run_calls_nothing_and_is_no_less_than_the_real_run(wmo, shop, endpoint):
    guess = wmo(*OPTIMIZE, "--proposer", HELP, "--max-candidates", 1, "--dry-run").json
    assert (endpoint.calls, wmo("runs", "list", "--json").json) == (0, [])

    run = wmo(*OPTIMIZE, "--proposer", HELP, "--max-candidates", 1).json
    assert run["rollouts"] < guess["rollouts"] and guess["repeats"] == 3
    once = ("--proposer", HELP, "--max-candidates", 1, "--k", 1)
    assert (
        wmo(*OPTIMIZE, *once).json["rollouts"]
        == wmo(*OPTIMIZE, *once, "--dry-run").json["rollouts"]
    )
    assert run["bill"]["calls"] <= guess["calls"]
    assert run["bill"]["usd"] < guess["usd"] < 15 * run["bill"]["usd"]


def test_max_usd_holds_at_a_concurrency_of_64_and_a_larger_one_goes_on(wmo, endpoint):
    record_traces(400)
    wmo("build", "--file", "traces.jsonl", "--name", "shop")
    Path("agent").mkdir()
    Path("agent/SYSTEM.md").write_text("You help.\n")
    Path("agent/config.toml").write_text("[harness]\nmax_output_tokens = 40\n")
    endpoint.script = lambda body: time.sleep(0.02) or agent(body)
    words = ("optimize", "harness", "agent", *OPTIMIZE[3:], "--proposer", HELP, "--concurrency", 64)

    for limit in (0.0005, 0.002, 0.005):
        before = endpoint.input_tokens, endpoint.output_tokens
        ran = wmo(*words, "--max-candidates", 1, "--max-usd", limit)
        used = endpoint.input_tokens - before[0], endpoint.output_tokens - before[1]
        assert ran.status == 0
        assert 0 < (used[0] * 0.15 + used[1] * 0.6) / 1e6 <= limit

    stopped = wmo("runs", "list", "--json").json[-1]
    assert (stopped["status"], stopped["improved"]) == ("interrupted", False)
    assert wmo("runs", "resume", stopped["run"], "--max-usd", 1, "--json").json["improved"]


def start(*words):
    line = [sys.executable, "-m", "wmo_core", *map(str, words)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def start_and_signal(endpoint, words, after_calls, number):
    reached, target = threading.Event(), len(endpoint.requests) + after_calls

    def script(body):
        if len(endpoint.requests) >= target:
            reached.set()
        return agent(body)

    endpoint.script = script
    process = start(*words)
    while process.poll() is None and not reached.wait(0.01):
        pass
    process.send_signal(number)
    return process, *process.communicate()


def test_ctrl_c_leaves_a_run_that_resumes(wmo, shop, endpoint):
    words = (*OPTIMIZE, "--proposer", HELP, "--max-candidates", 1)
    process, out, err = start_and_signal(endpoint, words, 15, signal.SIGINT)

    assert (process.returncode, json.loads(out)["status"]) == (130, "interrupted")
    assert "Traceback" not in err
    assert wmo("runs", "resume", "latest", "--json").json["improved"]


def test_a_run_killed_again_and_again_repeats_only_work_in_flight(wmo, shop, endpoint):
    """tests/bench/kills.py does this at 20 random moments in time."""
    words = (*OPTIMIZE, "--proposer", HELP, "--max-candidates", 2, "--concurrency", 2)
    whole = wmo(*words).json
    calls, rng = len(endpoint.requests), Random(1)

    for _ in range(4):
        start_and_signal(endpoint, words, rng.randint(8, calls // 5), signal.SIGKILL)
        assert wmo("runs", "show", "latest", "--json").json["status"] == "interrupted"
        words = ("runs", "resume", "latest")
    resumed = wmo(*words, "--json").json

    assert result(resumed) == result(whole)
    assert resumed["rollouts"] == whole["rollouts"]
    assert len(endpoint.requests) - 2 * calls <= 4 * 2 * 2 + 4, "2 episodes of 2 calls a kill"
    with closing(sqlite3.connect(".wmo/ledger.sqlite")) as ledger:
        assert ledger.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_running_run_cannot_be_resumed_but_another_can_share_its_root(wmo, shop, endpoint):
    waiting, go_on = threading.Event(), threading.Event()

    def script(body):
        if body["model"] == "slow":
            waiting.set()
            go_on.wait(60)
        return agent(body)

    endpoint.script = script
    words = (*OPTIMIZE, "--proposer", HELP, "--max-candidates", 1)
    first = start(*words, "--model", "openai:slow")
    assert waiting.wait(60)
    try:
        assert wmo("runs", "show", "latest", "--json").json["status"] == "running"
        refused = wmo("runs", "resume", "latest")
        assert wmo(*words).json["improved"]
    finally:
        go_on.set()
    assert (refused.status, "another process" in refused.err) == (2, True)
    assert json.loads(first.communicate()[0])["improved"]
    assert (
        "proven"
        in wmo("runs", "compare", *[r["run"] for r in wmo("runs", "list", "--json").json]).out
    )


def test_the_flags_of_world_model_optimizer_work(wmo, shop):
    wmo("tasks", "-o", "all.jsonl")
    lines = Path("all.jsonl").read_text().splitlines(keepends=True)
    Path("tasks.jsonl").write_text("".join(lines[:6]))
    Path("holdout.jsonl").write_text("".join(lines[6:14]))
    old = ("--seed", "default", "--iterations", 1, "--k", 2, "--holdout", "holdout.jsonl")
    words = ("optimize", "harness", "mine", "shop", "--provider", "openai", "--model", "m")

    run = wmo(*words, *old, "--tasks", "tasks.jsonl", "--proposer", HELP, "--json").json

    assert (run["improved"], run["saved_as"], run["proof"]["units"]) == (True, "mine@v1", 8)
    assert run["rollouts"] == 4 + 2 * 2 * (2 + 8)


def test_compare_tests_two_harnesses_or_models_and_can_fail_on_a_regression(wmo, shop):
    Path("good").mkdir()
    Path("good/SYSTEM.md").write_text("Always look the order up.")
    model, strict = ("--model", "openai:m"), "--fail-on-regression"

    better = wmo("compare", "default", "good", *model, strict, "--json")
    assert (better.status, better.json["improved"]) == (0, True)
    worse = wmo("compare", "good", "default", *model, strict, "--json")
    assert (worse.status, worse.json["improved"], worse.json["proof"]["regression"]) == (
        1,
        False,
        True,
    )
    assert wmo("compare", "good", "default", *model).status == 0
    assert wmo("compare", "default", "default", *model, strict).status == 0
    assert wmo("compare", "openai:m", "openai:gpt-4o", "--json").json["improved"]


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (("--proposer", "exmples"), 'Did you mean "examples"'),
        (("--proposer", HELP, "--alpha", "2"), "alpha"),
        (("--proposer", HELP, "--max-usd", "nan"), "max_usd"),
        (("--proposer", HELP, "--tasks", "absent.jsonl"), "absent.jsonl"),
        (("--proposer", HELP, "--model", "openai:unheard-of", "--max-usd", "1"), "price"),
    ],
)
def test_bad_input_is_named_before_a_run_exists(wmo, shop, endpoint, words, says):
    ran = wmo(*OPTIMIZE, *words)
    assert (ran.status, endpoint.calls) == (2, 0)
    assert says in ran.err
    assert wmo("runs", "list", "--json").json == []
