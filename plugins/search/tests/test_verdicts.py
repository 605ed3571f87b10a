"""What `wmo compare` says and how it exits. The model is a script, behind a real socket."""

import json
import re
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from endpoint import call
from library import COUNT, POLICY, audited, librarian
from orders import HELP, IDLE, OPTIMIZE, agent, record_traces
from wmo_core import Context, Ledger

MODEL = ("--model", "openai:m")


@pytest.fixture
def shop(wmo, endpoint):
    """`old` fails every task, and `new` passes it."""
    endpoint.script = agent
    for name, prompt in (("old", "You help."), ("new", "Always look the order up.")):
        Path(name).mkdir()
        Path(name, "SYSTEM.md").write_text(prompt)

    def build(traces):
        record_traces(traces)
        assert wmo("build", "--file", "traces.jsonl", "--name", "shop").status == 0

    return build


def compare(wmo, a, b, *flags):
    return wmo("compare", a, b, *MODEL, *flags, "--json")


def test_a_verdict_names_the_sides_the_changes_and_the_gain(wmo, shop):
    shop(10)
    text = wmo("compare", "old", "new", *MODEL).out
    assert text.startswith("Proven: compared with old, new ")
    assert "It scores 100% against 0%: a gain of +100 points" in text
    assert re.search(r"on 10 tasks \(“[^”]+”, “[^”]+”, “[^”]+” and 7 more\)", text)
    assert "or -100%" in wmo("compare", "new", "old", *MODEL).out


@pytest.mark.parametrize(
    ("a", "b", "verdict", "statuses"),
    [
        ("old", "new", "better", [0, 0, 0]),
        ("new", "new", "no worse", [1, 0, 0]),
        ("new", "old", "worse", [1, 1, 1]),
        ("old", "old", "inconclusive", [1, 1, 0]),
    ],
)
def test_a_requirement_exits_1_unless_it_is_proven(wmo, shop, a, b, verdict, statuses):
    shop(32)
    checks = [("--require", "better"), ("--require", "no-worse"), ("--fail-on-regression",)]
    runs = [compare(wmo, a, b, *flags) for flags in checks]
    assert [run.status for run in runs] == statuses
    assert {run.json["verdict"] for run in runs} == {verdict}


def test_a_requirement_outlasts_a_spent_budget_and_a_resume(wmo, shop):
    shop(12)
    stopped = compare(wmo, "new", "old", "--require", "no-worse", "--max-rollouts", 4)
    assert (stopped.status, stopped.json["verdict"]) == (1, "inconclusive")
    assert wmo("runs", "resume", "latest", "--max-rollouts", 99).status == 1
    assert wmo("runs", "resume", "latest").status == 1
    assert wmo("runs", "show", "latest").status == 0


def test_a_fall_on_too_few_tasks_is_no_pass(wmo, shop):
    shop(4)
    fall = compare(wmo, "new", "old", "--fail-on-regression")
    assert (fall.status, fall.json["verdict"]) == (1, "inconclusive")
    assert "new" in fall.json["result"] and "Add 1 more" in fall.json["result"]
    assert compare(wmo, "new", "new", "--fail-on-regression").status == 0
    assert "at least 31" in compare(wmo, "new", "new", "--require", "no-worse").err


def test_a_failing_check_piped_into_head_exits_1(wmo, shop):
    shop(8)
    command = f"{sys.executable} -m wmo_core compare new old --model openai:m --fail-on-regression"
    piped = subprocess.run(["bash", "-o", "pipefail", "-c", f"{command} | head -c0"], check=False)
    assert piped.returncode == 1


def test_a_harness_is_not_worse_than_itself_where_some_calls_are_unknown(wmo, shop, endpoint):
    def strays(body):
        if len(body["messages"]) == 2 and int(body["messages"][1]["content"][-2]) % 3 == 0:
            return [call("get_order", order="Z9"), *agent(body)]
        return agent(body)

    shop(40)
    endpoint.script = strays
    run = compare(wmo, "new", "new", "--fail-on-regression")
    assert (run.status, run.json["verdict"]) == (0, "inconclusive")
    assert run.json["proof"]["unanswered_tools"] == ["get_order"]


@pytest.mark.parametrize("concurrency", [1, 64])
def test_an_endpoint_that_breaks_halfway_favours_neither_side(wmo, shop, endpoint, concurrency):
    shop(64)
    started = count()

    def breaking(body):
        return "Sorry." if len(body["messages"]) == 2 and next(started) >= 64 else agent(body)

    endpoint.script = breaking
    proof = compare(wmo, "new", "new", "--concurrency", concurrency, "--rng-seed", 1).json["proof"]
    assert proof["verdict"] not in ("better", "worse")
    assert abs(proof["wins"] - proof["losses"]) <= 12


@pytest.mark.parametrize(
    "write",
    [
        lambda text: text,
        lambda text: "> " + text.upper().replace(" ", "\n> "),
        lambda text: json.dumps(text.replace(" ", "\n")),
        lambda text: f"{text[-6:-1]}: look it up",
    ],
    ids=["plain", "wrapped", "escaped", "by its code"],
)
@pytest.mark.parametrize("side", ["old", "new"])
def test_tasks_that_a_side_holds_are_left_out(wmo, shop, write, side):
    shop(12)
    with Path(side, "SYSTEM.md").open("a") as prompt:
        prompt.writelines(f"\n{write(f'Where is my order A{1000 + n}?')}" for n in range(8))
    run = compare(wmo, "old", "new").json
    assert (run["left_out"], run["proof"]["units"], run["improved"]) == (8, 4, False)
    assert "8 tasks that a side holds" in run["result"]


@pytest.mark.parametrize(("held", "status"), [(10, 0), (11, 2)])
def test_no_worse_allows_a_side_to_hold_only_a_few_tasks(wmo, shop, held, status):
    shop(45)
    with Path("new/SYSTEM.md").open("a") as prompt:
        prompt.writelines(f"\nA{1000 + n}" for n in range(held))
    ran = wmo("compare", "old", "new", *MODEL, "--require", "no-worse", "--dry-run")
    assert ran.status == status and ("holds 11 of 45" in ran.err) == bool(status), ran.err


def test_a_criterion_that_got_worse_behind_a_tie_is_named(wmo, shop):
    shop(12)
    criteria = '{"is quick": not episode.steps, "is never met": False, "is always met": True}'
    Path("rules.py").write_text(f'def judge(task, episode):\n    return {{"criteria": {criteria}}}')
    result = compare(wmo, "old", "new", "--judge", "rules.py:judge").json["result"]
    assert re.findall('criterion "(.*?)" got worse', result) == ["is quick"]


def test_a_rule_that_many_tasks_share_is_no_leak_and_an_output_is(wmo, shop):
    shop(12)
    rows = [
        {"task_id": f"t{n}", "instruction": f"Where is A{1000 + n}?", "outputs": [output]}
        for n, output in enumerate(["It left the depot in Leeds", *["Thank you for waiting"] * 11])
    ]
    Path("tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("new/SYSTEM.md").write_text("Say thank you for waiting. It left the depot in Leeds.")
    assert compare(wmo, "old", "new", "--tasks", "tasks.jsonl").json["left_out"] == 1


def test_a_side_that_holds_every_task_is_inconclusive(wmo, shop):
    shop(6)
    Path("new/SYSTEM.md").write_text(" ".join(f"A{1000 + n}" for n in range(6)))
    run = compare(wmo, "old", "new", "--fail-on-regression")
    assert (run.status, run.json["verdict"], run.json["rollouts"]) == (1, "inconclusive", 0)


def test_a_champion_is_compared_only_on_tasks_that_did_not_steer_its_search(wmo, shop):
    shop(20)
    champion = wmo(*OPTIMIZE, "--proposer", HELP, "--max-candidates", 1).json["saved_as"]
    run = compare(wmo, "default", champion).json
    assert (run["left_out"], run["proof"]["units"], run["proof"]["earlier_runs"]) == (10, 10, 1)
    assert "risk of a false win in one of the 2 is up to 10%" in run["result"]
    assert "An earlier search was steered by 10" in compare(wmo, "new", "old").json["result"]


@pytest.mark.parametrize("has_entries", [True, False], ids=["new", "as the first release left it"])
def test_added_tasks_never_move_one_that_steered_into_the_test(wmo, shop, has_entries):
    def stages(traces, proposer):
        shop(traces)
        run = wmo(*OPTIMIZE, "--proposer", proposer, "--max-candidates", 1, "--k", 1).json["run"]
        plan = Context(Path(".wmo")).service(Ledger).plan(run)
        asked = {task["task_id"]: task["instruction"] for task in plan["subject"]["tasks"]}
        if not has_entries:
            Path(f".wmo/splits/{run}.json").unlink()
        return {
            name: {asked[task] for group in groups for task in group}
            for name, groups in plan["split"].items()
        }

    steered = set()
    for traces in (6, 14, 15, 23, 40):
        split = stages(traces, IDLE)
        assert steered.isdisjoint(split["test"])
        steered |= split["train"] | split["validation"]
    assert len(split["test"]) >= 16


@pytest.mark.parametrize("judge", [(), ("--judge", "policy.py:judge")], ids=["audit", "own"])
@pytest.mark.parametrize(("asks_first", "verdict"), [(False, "better"), (True, "inconclusive")])
def test_a_wrong_write_is_in_doubt_only_after_an_unknown(wmo, endpoint, judge, asks_first, verdict):
    """The baseline renews what it should not, and also asks about a loan that nobody recorded."""

    def curious(body):
        reply, asked = librarian(body), '"L1"' in json.dumps(body).replace("\\", "")
        writes = not isinstance(reply, str) and "renew" in json.dumps(reply)
        if COUNT in body["messages"][0]["content"] or asked or not writes:
            return reply
        stray = [call("get_loan", loan_id="L1")]
        return stray + reply if asks_first else reply + stray

    endpoint.script = curious
    audited(wmo, right=10, wrong=14)
    Path("policy.py").write_text(POLICY)
    wmo("harness", "export", "default", "counting")
    with Path("counting/SYSTEM.md").open("a") as prompt:
        prompt.write(COUNT)
    found = compare(wmo, "default", "counting", *judge).json
    assert (found["verdict"], found["proof"]["fixed"]) == (verdict, 0 if asks_first else 14)


@pytest.mark.parametrize(("order", "verdict"), [("other", "worse"), ("own", "inconclusive")])
def test_a_write_that_was_expected_settles_nothing(wmo, endpoint, order, verdict):
    """B renews, and then fails for want of an answer. Only the wrong loan puts that past doubt."""
    audited(wmo, right=12, wrong=0)
    rows = [
        {
            "task_id": f"t{n}",
            "instruction": f"Renew loan number {n}.",
            "expected": [
                {
                    "name": "renew_loan",
                    "arguments": {"loan_id": f"L{700 + n}", "note": "Keep it longer"},
                }
            ],
            "outputs": ["Done"],
        }
        for n in range(8)
    ]
    Path("tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def script(body):
        is_b, number = body["model"] == "b", int(body["messages"][1]["content"][-2])
        if len(body["messages"]) > 2:
            return "I cannot tell." if is_b else "Done."
        loan = f"L{700 + number + (is_b and order == 'other')}"
        return [
            call("renew_loan", loan_id=loan, note="Keep it longer"),
            *[call("get_loan", loan_id="L1")] * is_b,
        ]

    endpoint.script = script
    run = wmo("compare", "openai:a", "openai:b", "--tasks", "tasks.jsonl", "--json").json
    assert (run["baseline"]["score"], run["unknown_episodes"], run["verdict"]) == (1, 8, verdict)


@pytest.mark.parametrize("question", ["word{}", "{}的首都是哪里"])
def test_an_answer_key_to_short_questions_is_a_leak(wmo, endpoint, question):
    pairs = {question.format(letter): f"answer{letter}" for letter in "甲乙丙丁戊己"}
    rows = "".join(f"{asked},{answer}\n" for asked, answer in pairs.items())
    Path("quiz.csv").write_text(f"question,expected\n{rows}")
    Path("a.md").write_text("Answer.")
    Path("b.md").write_text("".join(f"Q:{asked} A:{answer}\n" for asked, answer in pairs.items()))
    assert compare(wmo, "a.md", "b.md", "--tasks", "quiz.csv").json["left_out"] == 6


@pytest.mark.parametrize(("prompt", "groups"), [("Read {{context}}", 8), ("Read", 1)])
def test_one_question_about_many_contexts_is_many_groups(wmo, endpoint, prompt, groups):
    rows = "".join(f"Is it urgent?,yes,ticket {letter}\n" for letter in "abcdefgh")
    Path("tickets.csv").write_text(f"question,expected,context\n{rows}")
    Path("a.md").write_text(prompt)
    endpoint.script = lambda body: "yes"
    assert compare(wmo, "a.md", "a.md", "--tasks", "tickets.csv").json["proof"]["units"] == groups
