"""Fixtures for a search that is stopped, and resumed after something has changed."""

import sys

import pytest

from orders import HELP, OPTIMIZE, agent, record_traces
from repositories import write
from wmo_core import Context, Ledger
from wmo_core.user_files import forget_files

CHANGED = "Changed since this run was last measured"
JUDGE = "def check(task, episode):\n    from rules import LEAST\n    return LEAST\n"
SEARCH = (*OPTIMIZE, "--proposer", HELP, "--max-candidates", 1, "--concurrency", 1)


@pytest.fixture(autouse=True)
def shop(wmo, endpoint):
    endpoint.script = agent
    record_traces(30)
    build(wmo)
    write({"policy.py": JUDGE, "rules.py": "LEAST = 0", "judge.sh": "echo 0"})
    yield
    sys.modules.pop("rules", None)


def build(wmo, *flags):
    assert wmo("build", "--file", "traces.jsonl", "--name", "shop", *flags).status == 0


@pytest.fixture
def stopped(wmo):
    """Start a search that its budget cuts short."""

    def start(*flags):
        ran = wmo(*SEARCH, "--max-rollouts", 26, *flags)
        assert ran.json["rollouts"], ran.err
        return ran.json

    return start


@pytest.fixture
def resume(wmo):
    """As a new process would, it reads the user's Python files afresh."""

    def go(*flags, rollouts=999):
        forget_files()
        return wmo("runs", "resume", "latest", "--max-rollouts", rollouts, "--json", *flags)

    return go


def what_changed(ran):
    lines = [line for line in ran.err.splitlines() if line.startswith(CHANGED)]
    return lines[0].removeprefix(f"{CHANGED}: ").partition(". Its ")[0] if lines else ""


def stored():
    ledger = Context().service(Ledger)
    run = ledger.run("latest")
    return run, ledger.plan(run.run), ledger.outcomes(run.run)
