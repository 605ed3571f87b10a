"""A verdict's words and figures on audited traces credit only what its proof counts."""

import json
import re
from pathlib import Path

import pytest

from library import COUNT, LOOK_ONLY, POLICY, audited, librarian, renewal, save
from wmo_core import Outcome
from wmo_search.gates.pairs import Pair
from wmo_search.gates.protocols import Question
from wmo_search.gates.readings import Contest
from wmo_search.gates.task_claims import Claims

MODEL = ("--model", "openai:m")


@pytest.fixture(autouse=True)
def scripted(endpoint):
    endpoint.script = librarian


def compare(wmo, line, *flags):
    wmo("harness", "export", "default", "new")
    with Path("new", "SYSTEM.md").open("a") as prompt:
        prompt.write(line)
    return wmo("compare", "default", "new", *MODEL, *flags, "--json").json


def contest(before, after, **weights):
    sides = ([Outcome(task_id="t", score=score)] for score in (before, after))
    return Contest.of([Pair(*sides, **weights)])


def claims(contests):
    return Claims([[one] for one in contests], Question(False, False, 0.1, 0), 0.05, True)


def test_passes_that_do_not_count_neither_lead_nor_hide_a_regression(wmo):
    audited(wmo, right=6, wrong=9)
    run = compare(wmo, LOOK_ONLY, "--fail-on-regression")
    proof = run["proof"]
    assert (proof["score"], proof["gain"], proof["score_as_judged"]) == (0, -0.4, 0.6)
    assert (run["verdict"], proof["cause"]) == ("inconclusive", "doing less")
    assert "new is behind" in run["result"] and "This fails --fail-on" in run["result"]
    assert "inconclusive, doing less" in wmo("runs", "list").out
    wmo("runs", "report", "latest", "-o", "report.md")
    assert "60% with the passes that do not count" in Path("report.md").read_text()


def test_a_loss_that_doing_less_only_shrinks_is_not_put_down_to_luck():
    found = claims([contest(0, 1, weight=0)] * 8 + [contest(1, 0)] * 10)
    assert (found.verdict, found.cause) == ("inconclusive", "doing less")
    assert found.may_hide_a_regression


def test_sides_that_are_equally_idle_show_no_regression():
    found = claims([contest(0, 1, weight=0), contest(1, 0, opponent_weight=0)] * 10)
    assert found.verdict == "inconclusive" and not found.may_hide_a_regression


def test_a_conversation_is_counted_once_and_named_by_the_turn_that_decided_it(wmo, endpoint):
    def twice(n):
        first, second = renewal(n + 100, 0), renewal(n, 2 * (n % 2))
        return first | {"messages": first["messages"] + second["messages"][1:]}

    def script(body):
        prompt, *rest = body["messages"]
        start = max(place for place, message in enumerate(rest) if message["role"] == "user")
        if "Tire." in prompt["content"] and start:
            return "Nothing more for you."
        return librarian({"messages": [prompt, *rest[start:]]})

    endpoint.script = script
    wmo("build", "--file", save(twice(n) for n in (0, 2, 3)))
    Path("policy.py").write_text(POLICY)
    wmo("audit", "--judge", "policy.py:judge")
    result = compare(wmo, "Tire.")["result"]
    assert "On 3 test conversations" in result
    broken = re.search(r"broke 2 conversations \((.*?)\)", result)[1]
    assert sorted(broken.split(", ")) == [
        "t100: “Please renew L700.”",
        "t102: “Please renew L702.”",
    ]
    assert "on 2 conversations (4 tasks) from passed" in wmo("run", "default", *MODEL).out


def test_a_verdict_counts_the_wins_that_only_left_a_write_out(wmo):
    audited(wmo, right=2, wrong=2)
    assert "In 2 of its wins it left out a write (renew_loan)" in compare(wmo, COUNT)["result"]


def test_a_champion_says_so_if_it_replaces_one_that_it_never_met(wmo, endpoint):
    endpoint.script = lambda body: "yes" if "Agree" in body["messages"][0]["content"] else "no"
    tasks = [{"instruction": f"Is {n} a number?", "outputs": ["yes"]} for n in range(10)]
    Path("tasks.jsonl").write_text("".join(f"{json.dumps(task)}\n" for task in tasks))
    Path("desk.md").write_text("Answer.\n")

    def search(line):
        flags = "--tasks", "tasks.jsonl", "--max-candidates", 1, "--k", 1, "--root", "kept"
        proposer = "--proposer", f"command:echo {line} >> SYSTEM.md"
        return wmo("optimize", "harness", "desk.md", *MODEL, *flags, *proposer).out

    first = search("Agree.")
    assert "desk@v1" in first and "never compared" not in first and "DIR --root kept" in first
    command = re.search(r"never compared .* To settle it: wmo (.*)", search("Agree now."))[1]
    assert command.startswith("compare desk@v1 desk@v2")
    assert wmo(*command.split(), "--dry-run", "--json").json["dry_run"]


def test_exporting_the_default_of_several_worlds_names_the_flag(wmo):
    for name in ("one", "two"):
        wmo("build", "--file", save([renewal(0, 0)]), "--name", name)
    assert "--world NAME" in wmo("harness", "export", "default", "out").err
