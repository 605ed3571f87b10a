"""Which of a run's outcomes the pages and reports put together."""

from pathlib import Path

import pytest

from orders import HELP, OPTIMIZE, agent, record_traces
from wmo_core import Context, Ledger, Outcome
from wmo_dashboard.view import RunView


@pytest.fixture
def run(wmo, endpoint):
    endpoint.script = agent
    record_traces(16)
    wmo("build", "--file", "traces.jsonl", "--name", "shop")
    wmo(*OPTIMIZE, "--max-candidates", 1, "--proposer", HELP)
    return Context().service(Ledger).run("latest")


def scores(candidate):
    tables = RunView(Context(), "latest").results.of(candidate)
    return {row.key: row.after.score for table in tables for row in table.rows}


def save(run, candidate, stage, task, score):
    outcome = Outcome(task_id=task, score=score)
    Context().service(Ledger).save_outcomes(run.run, candidate, stage, [outcome])


def test_outcomes_from_before_a_change_are_left_out(wmo, run, endpoint):
    assert set(scores(run.baseline.id).values()) == {0}
    endpoint.script = lambda body: agent({**body, "model": "gpt-4o"})

    wmo("runs", "resume", "latest", "--max-candidates", 1, "--timeout", 50)

    assert set(scores(run.baseline.id).values()) == {1}


def test_a_repeat_that_measured_the_noise_changes_no_score(run):
    before = scores(run.baseline.id)
    task = next(key.task for key in before if key.stage == "validation")
    save(run, run.baseline.id, "noise", task, 1)
    assert scores(run.baseline.id) == before


def test_a_later_proof_is_shown_apart_from_the_first(wmo, run):
    baseline, champion = run.baseline.id, run.champion.id
    before = scores(champion)
    task = next(key.task for key in before if key.stage == "test")
    save(run, baseline, f"test:{champion}:{baseline}", task, 1)
    save(run, champion, f"test:{champion}:{baseline}", task, 0)

    assert scores(champion) == before | {("test 2", task): 0}
    report = wmo("runs", "report", "latest", "-o", "report.html")
    assert report.status == 0

    assert "Test 2: 0 won, 1 lost" in Path("report.html").read_text()


def test_a_comparison_is_stored_and_shown_with_no_claim(wmo, run):
    compared = wmo("compare", "shop@v1", "default", "--model", "openai:gpt-4o-mini", "--json").json
    assert compared["verdict"] == "worse"
    assert compared["candidates"][1]["hypothesis"] == "default in place of shop@v1"

    wmo("runs", "report", "latest", "-o", "report.html")
    assert 'default against shop@v1 <span class="tag worse">' in Path("report.html").read_text()
