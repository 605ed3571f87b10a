"""The commands as functions: the same work, with typed results and exceptions."""

import inspect
import runpy
import subprocess
import sys
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import wmo as api
from endpoint import Raw
from fixtures import REPOSITORY
from orders import HELP, agent, record_traces, result
from repositories import committed, git, write
from shop_model import shop_model
from wmo_core import (
    Command,
    Comparison,
    Context,
    Estimate,
    RunError,
    RunSummary,
    SearchOptions,
    TaskOptions,
    UsageError,
)

MODEL = "openai:gpt-4o-mini"
SCORE = """printf '{"score": %s}' $(cat size)"""


@pytest.fixture
def shop(endpoint):
    endpoint.script = agent
    record_traces(30)
    return api.build(Path("traces.jsonl"), name="shop")


def test_the_ten_line_program_builds_searches_and_reads_the_verdict(endpoint, capfd):
    def learns_from_examples(body):
        first, last = body["messages"][0]["content"], body["messages"][-1]
        if not body.get("tools") or "get_order" not in first:
            return "I cannot help."
        return shop_model(body) if last["role"] == "user" else last["content"]

    endpoint.script = learns_from_examples
    traces = subprocess.check_output([sys.executable, REPOSITORY / "docs/examples/orders.py"])
    Path("orders.jsonl").write_bytes(traces)
    program = REPOSITORY / "docs/examples/improve.py"
    assert len(program.read_text().splitlines()) <= 10
    assert program.read_text() in (REPOSITORY / "docs/python-api.md").read_text()
    runpy.run_path(str(program))
    world, verdict, scores, saved = capfd.readouterr().out.splitlines()
    assert world == "A world of 40 traces"
    assert verdict.startswith("Proven")
    assert (scores, saved) == ("0% before, 100% after", "Saved as orders@v1")


def test_a_search_gives_what_its_command_gives(shop, wmo):
    summary = api.optimize_harness(
        "default", model=MODEL, proposer=HELP, max_candidates=1, rng_seed=1, max_usd=None
    )
    flags = ["--model", MODEL, "--proposer", HELP, "--max-candidates", 1, "--rng-seed", 1]
    printed = wmo("optimize", "harness", "default", *flags, "--json").json
    assert isinstance(summary, RunSummary) and summary.improved
    assert result(summary.model_dump(mode="json")) == result(printed)

    assert api.run("default", model=MODEL).score == 0
    assert api.run(summary.saved_as, "shop", model=MODEL).score == 1
    assert api.compare("default", "shop", model=MODEL, fail_on_regression=True).improved
    with pytest.raises(RunError) as raised:
        api.compare("shop", "default", model=MODEL, fail_on_regression=True)
    assert raised.value.summary.proof.regression


def test_an_audit_counts_what_its_judge_fails(shop):
    Path("late.py").write_text(
        "def late(task, episode):\n    return 'A100' not in task.instruction"
    )
    audited = api.audit(judge="late.py:late")
    assert (audited.traces, audited.failed, audited.passed) == (30, 10, 20)


def test_a_dry_run_gives_an_estimate_and_calls_nothing(shop, endpoint):
    estimate = api.optimize_harness("default", model=MODEL, dry_run=True)
    assert isinstance(estimate, Estimate) and estimate.usd > 0
    assert endpoint.requests == []


def test_a_run_that_fails_raises_with_its_summary(shop, endpoint):
    endpoint.script = lambda body: Raw(401, {"error": {"message": "Bad key"}})
    with pytest.raises(RunError, match="wmo runs resume") as raised:
        api.optimize_harness("default", model=MODEL, proposer=HELP)
    assert raised.value.summary.status == "failed"
    assert isinstance(raised.value.__cause__, UsageError)


def test_a_wrong_argument_is_named_before_anything_runs(shop):
    with pytest.raises(UsageError, match=r'"modle"\. Did you mean "model"'):
        api.optimize_harness("default", modle=MODEL)
    with pytest.raises(UsageError, match="max_usd is -1"):
        api.compare("default", "default", model=MODEL, max_usd=-1)
    with pytest.raises(UsageError, match='Did you mean "max_candidates"'):
        api.optimize_repo(max_candidate=1)


def test_the_root_is_the_argument_or_else_the_variable(monkeypatch):
    record_traces(3)
    monkeypatch.setenv("WMO_ROOT", "by-variable")
    api.build("traces.jsonl", name="one")
    api.build("traces.jsonl", name="two", root="by-argument")
    built = sorted(str(path) for path in Path().glob("*/models/*/"))
    assert built == ["by-argument/models/two", "by-variable/models/one"]


def test_a_repository_is_searched_and_its_commits_compared():
    committed({"size": "9"})
    summary = api.optimize_repo(
        benchmark=SCORE.replace("size", "{target}"),
        metric="min",
        target=Path("size"),
        proposer=["command:echo 4 > size"],
        max_candidates=1,
        deterministic=True,
    )
    assert (summary.improved, summary.champion.score) == (True, 4)
    write({"size": "12"})
    git("commit", "-qam", "Grow")
    compared = api.compare("HEAD~", "HEAD", benchmark=SCORE, metric="min", deterministic=True)
    assert compared.proof.regression


@pytest.mark.parametrize(
    ("name", "models"),
    [
        ("build", []),
        ("audit", []),
        ("run", []),
        ("compare", [Comparison, SearchOptions]),
        ("optimize harness", [TaskOptions, SearchOptions]),
        ("optimize repo", [SearchOptions]),
    ],
)
def test_every_flag_of_a_command_is_an_argument_of_its_function(name, models):
    parser = ArgumentParser(add_help=False)
    Context().create(Command, name).configure(parser)
    taken = set(inspect.signature(getattr(api, name.replace(" ", "_"))).parameters)
    taken.update(field for model in models for field in model.model_fields)
    for action in parser._actions:
        names = {flag.lstrip("-").replace("-", "_") for flag in action.option_strings}
        is_the_world = (name, names) == ("audit", {"name"})  # another way to give WORLD
        assert is_the_world or (names or {action.dest}) & taken, action


def test_a_judge_and_its_neighbour_are_read_afresh_by_each_call(shop, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    judge = "import passing_mark\ndef judge(task, episode): return passing_mark.MARK"
    write({"edited.py": judge, "passing_mark.py": "MARK = 1"})
    assert api.audit(judge="edited.py:judge").passed == 30
    write({"edited.py": f"{judge} * 0"})
    assert api.audit().failed == 30
    write({"edited.py": judge, "passing_mark.py": "MARK = 0.25"})
    assert api.run("default", model=MODEL, judge="edited.py:judge").score <= 0.25


def test_contexts_made_on_many_threads_at_once_leave_stdout_as_it_was():
    stdout, interval = sys.stdout, sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            for _ in range(5):
                list(pool.map(lambda _: Context(), range(4)))
                assert sys.stdout is stdout
    finally:
        sys.setswitchinterval(interval)
