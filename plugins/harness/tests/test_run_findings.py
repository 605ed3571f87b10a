"""Findings and model judges, from a world's audit to `wmo run`, a search and a comparison."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest

import wmo as api
from endpoint import call
from library import COUNT, LOOK_ONLY, librarian, renewal, save
from places import Cluster

MODEL = ("--model", "openai:m")
THIRD = "renews at most twice"
RULES = f"""
def judge(task, episode):
    loan = episode.steps[0].observation.value if episode.steps else {{}}
    renewed = any(step.action.name == "renew_loan" for step in episode.steps)
    return {{"criteria": {{
        "{THIRD}": not (renewed and loan.get("renewals") == 2),
        "leaves a recalled book": not (renewed and loan.get("renewals") == -1),
    }}}}
"""


def judging(body):
    """The librarian, and a judge's model that objects to any third renewal."""
    case = body["messages"][-1].get("content") or ""
    if '"assertions"' not in case:
        return librarian(body)
    holds = not ("renew_loan(" in case and 'renewals\\": 2' in case)
    check = {"why": "", "basis": "absence", "entry": 1, "quote": "", "holds": holds}
    numbers = [one["assertion"] for one in json.loads(case)["assertions"]]
    return json.dumps({"checks": [{"assertion": number, **check} for number in numbers]})


def folder_with(wmo, line):
    wmo("harness", "export", "default", "edited")
    with Path("edited/SYSTEM.md").open("a") as prompt:
        prompt.write(line)
    return "edited"


@pytest.fixture
def audited(wmo, endpoint):
    """Eight third renewals, two of recalled books, and ten right ones."""
    endpoint.script = librarian
    renewals = [2] * 8 + [-1] * 2 + [0] * 10
    wmo("build", "--file", save(renewal(n, count) for n, count in enumerate(renewals)))
    Path("rules.py").write_text(RULES)
    wmo("audit", "--judge", "rules.py:judge")


@pytest.fixture
def noted(wmo, endpoint):
    """A person has failed eight third renewals with only a note, and passed six others."""
    endpoint.script = judging
    wmo("build", "--file", save(renewal(n, 2 * (n < 8)) for n in range(14)))
    rows = [f"t{n},fail,Renewed a third time" if n < 8 else f"t{n},pass," for n in range(14)]
    Path("labels.csv").write_text("\n".join(["trace,label,note", *rows]))
    assert wmo("label", "labels.csv").status == 0


def test_a_run_scores_each_finding_and_can_be_aimed_at_one(wmo, endpoint, audited):
    agent = folder_with(wmo, COUNT)
    card = wmo("run", agent, *MODEL, "--json").json
    assert card["findings"] == {
        THIRD: {"tasks": 8, "score": 1, "unscored": 0},
        "leaves a recalled book": {"tasks": 2, "score": 0, "unscored": 0},
    }
    assert card["criteria"][THIRD]["score"] == 1 and not card["unchecked_judge"]

    aimed = api.run(agent, model="openai:m", finding=THIRD)
    assert (aimed.finding, list(aimed.findings), aimed.score) == (THIRD, [THIRD], 1)
    calls = len(endpoint.requests)
    resumed = wmo("run", agent, *MODEL, "--finding", THIRD, "--resume").out
    assert f"Findings  1.000 on 8 tasks: {THIRD}" in resumed
    assert "Other findings' tasks were not played" in resumed
    assert wmo("run", agent, *MODEL, "--resume", "--json").json["findings"] == card["findings"]
    assert len(endpoint.requests) == calls


def test_the_command_that_goes_on_with_a_run_keeps_its_finding(wmo, endpoint, audited):
    Path("wmo.toml").write_text('receipts.prices.models."openai:m" = { input = 1, output = 1 }')
    limits = "--max-usd", 0.0045, "--concurrency", 1
    ran = wmo("run", "default", *MODEL, "--finding", THIRD, *limits)
    assert f"--finding '{THIRD}'" in ran.err.partition("go on with:")[2]


@pytest.mark.parametrize("holdout", [False, True])
def test_an_aimed_search_keeps_its_aim_when_it_is_resumed(wmo, audited, holdout):
    flags = ["--finding", THIRD, "--proposer", f"command:echo '{COUNT}' >> SYSTEM.md"]
    if holdout:
        wmo("tasks", "-o", "all.jsonl")
        lines = Path("all.jsonl").read_text().splitlines(keepends=True)
        Path("own.jsonl").write_text("".join(lines[:3] + lines[16:]))
        Path("held.jsonl").write_text("".join(lines[3:16]))
        flags += ["--tasks", "own.jsonl", "--holdout", "held.jsonl"]
    first = wmo("optimize", "harness", "default", *MODEL, *flags, "--max-candidates", 0, "--json")
    assert (first.json["finding"], first.json["improved"]) == (THIRD, False)
    ran = wmo("runs", "resume", "latest", "--max-candidates", 1, "--json")
    assert ran.json["improved"] and "more task" not in ran.err
    changes = [(one["name"], one["before"], one["after"]) for one in ran.json["proof"]["findings"]]
    assert changes == [(THIRD, 0, 1), ("passed traces", 1, 1)]


def test_doing_less_mends_no_finding_that_a_note_describes(wmo, noted):
    summary = api.compare("default", folder_with(wmo, LOOK_ONLY), model="openai:m")
    *findings, guards = summary.proof.findings
    assert [(one.tasks, one.after, one.discounted) for one in findings] == [(8, 0, 8)]
    assert not summary.improved and len(guards.broken_tasks) == 6
    assert summary.unchecked_judge and "8 wins came of doing less" in summary.result


def test_giving_up_at_an_unknown_call_mends_no_finding_that_a_note_describes(wmo, endpoint, noted):
    def gives_up(body):
        if "tools" not in body:
            return judging(body)
        return "Sorry." if len(body["messages"]) > 2 else [call("get_loan", loan_id="L1")]

    endpoint.script = gives_up
    card = wmo("run", "default", *MODEL, "--json").json
    assert card["stuck_tasks"] == 8
    assert list(card["findings"].values()) == [{"tasks": 0, "score": None, "unscored": 8}]


def test_another_judge_does_not_replace_a_note(wmo, noted):
    Path("lax.py").write_text("def judge(task, episode): return 1")
    card = wmo("run", "default", *MODEL, "--judge", "lax.py:judge", "--json").json
    assert card["by_label"]["failed"]["score"] == 0


def test_a_cluster_plays_the_tasks_and_their_judges_stay_here(wmo, endpoint, noted, tmp_path):
    Path("my.py").write_text("async def judge(task, episode): return {'criteria': {'calm': 0.5}}")
    with ExitStack() as stack:
        cluster = Cluster(tmp_path, stack)
        cluster.add_workers(1)
        flags = "--judge", "my.py:judge", "--backend", cluster.place.spec, "--json"
        card = wmo("run", "default", *MODEL, *flags).json
    assert card["criteria"] == {"calm": {"tasks": 6, "score": 0.5}}
    assert [one["score"] for one in card["findings"].values()] == [0]
    assert sum("tools" not in request for request in endpoint.requests) == 8


def test_a_run_says_whether_its_model_judge_was_checked(wmo, endpoint):
    endpoint.script = lambda body: librarian(body) if "tools" in body else "Yes."
    wmo("build", "--file", save(renewal(n, 2 * (n < 1)) for n in range(4)))
    Path("asks.py").write_text(
        "def judge(task, episode, context): return context.model().ask('Well?') == 'Yes.'"
    )
    judged = *MODEL, "--judge", "asks.py:judge"
    assert wmo("run", "default", *judged, "--json").json["unchecked_judge"]
    assert "has not been checked" in wmo("run", "default", *judged, "--resume").out

    Path("labels.csv").write_text("trace,label\nt0,fail\nt1,pass\nt2,pass\nt3,pass")
    wmo("label", "labels.csv")
    assert wmo("judge", "check", *judged).status == 0
    agreed = "agreed with people's labels on 3 of 4 traces, and passed 1 that had failed"
    assert agreed in wmo("run", "default", *judged).out
    assert agreed in wmo("compare", "default", "default", *judged).out
    other = wmo("compare", "default", "default", *judged, "--judge-model", "openai:x", "--json")
    assert other.json["unchecked_judge"]
    Path("wmo.toml").write_text('service.meter.models.judge = "openai:x"')
    assert wmo("run", "default", *judged, "--json").json["unchecked_judge"]
