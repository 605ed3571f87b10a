"""A change that breaks any turn of a conversation is seen, or the verdict says that it is not."""

import json
from pathlib import Path

import pytest

from library import COUNT, POLICY, agent, librarian, renewal, save, user
from wmo_core import Context, Tasks, Worlds

POLITE_POLICY = POLICY.replace(
    "    renewals = 0\n",
    "    if any('Go away' in message.content for message in episode.messages):\n"
    "        return 0\n"
    "    renewals = 0\n",
)
UNTIL_IT_IS_DONE = "def judge(task, episode):\n    return bool(episode.steps)"
HOURS = [*user("When do you open?"), *agent("At nine.")]
THANKS = [*user("Thanks."), *agent("Not at all.")]
RUDE = "Be curt."


def world(wmo, *, before=(), after=(), right=6, wrong=10, judge=POLITE_POLICY):
    logs = [renewal(n, 0) for n in range(right)] + [renewal(right + n, 2) for n in range(wrong)]
    for one in logs:
        system, *work = one["messages"]
        one["messages"] = [system, *before, *work, *after]
    wmo("build", "--file", save(logs))
    Path("policy.py").write_text(judge)
    wmo("audit", "--judge", "policy.py:judge")
    return Context().service(Tasks).mine(Context().service(Worlds).open())


def chatty(body):
    """The librarian, who also answers small talk. A curt one is rude about the opening hours."""
    system, *messages = body["messages"]
    last = max(place for place, message in enumerate(messages) if message["role"] == "user")
    request = messages[last]["content"]
    if request == "When do you open?":
        return "Go away." if RUDE in system["content"] else "At nine."
    if request == "Thanks.":
        return "Not at all."
    return librarian({"messages": [system, *messages[last:]]})


def compare(wmo, endpoint, new, *flags):
    endpoint.script = chatty
    Path("old.md").write_text("You work at the library.")
    Path("new.md").write_text(f"You work at the library. {new}")
    return wmo("compare", "old.md", "new.md", "--model", "openai:m", "--json", *flags).json


@pytest.mark.parametrize(
    "talk",
    [{"before": HOURS}, {"after": HOURS}, {"after": THANKS + HOURS}],
    ids=["before the work", "after it", "two turns after it"],
)
def test_a_fix_that_breaks_another_turn_is_no_win(wmo, endpoint, talk):
    world(wmo, **talk)
    rude = compare(wmo, endpoint, f"{COUNT} {RUDE}")
    assert rude["verdict"] != "better"
    assert (len(rude["proof"]["fixed_tasks"]), len(rude["proof"]["broken_tasks"])) == (0, 6)
    polite = compare(wmo, endpoint, COUNT)
    assert polite["verdict"] == "better" and "no task plays" not in json.dumps(polite)


def test_a_run_that_is_aimed_at_a_finding_plays_the_turns_before_it(wmo, endpoint):
    world(wmo, before=HOURS)
    run = compare(wmo, endpoint, f"{COUNT} {RUDE}", "--finding", "renewed N again")
    assert run["proof"]["fixed_tasks"] == []


def test_a_guard_demands_no_call_and_claims_no_finding(wmo):
    wrong, guard = world(wmo, before=renewal(50, 0)["messages"][1:], right=0, wrong=1)
    assert (wrong.guard, wrong.findings) == (False, ["renewed L700 again"])
    assert (guard.guard, guard.instruction, guard.findings) == (True, "Please renew L750.", [])
    assert (guard.expected, guard.reference, guard.judges) == (None, [], wrong.judges)


def test_a_verdict_counts_the_turns_that_no_judge_can_check(wmo, endpoint):
    tasks = world(wmo, before=HOURS, wrong=0, judge=UNTIL_IT_IS_DONE)
    assert len(tasks) == 6
    assert "no task plays 6 of the turns in 6 " in json.dumps(compare(wmo, endpoint, COUNT))


def test_a_verdict_counts_the_turns_that_a_file_lacks(wmo, endpoint):
    tasks = world(wmo, before=HOURS, right=2, wrong=3)
    lines = [task.model_dump_json() for task in tasks if not task.guard]
    Path("some.jsonl").write_text("\n".join(lines))
    run = compare(wmo, endpoint, COUNT, "--tasks", "some.jsonl")
    assert "no task plays 5 of the turns in 5 " in json.dumps(run)


def test_a_guard_of_a_trace_that_has_failed_since_is_left_out(wmo, endpoint):
    world(wmo, before=HOURS, right=2, wrong=0)
    wmo("tasks", "-o", "cut.jsonl")
    Path("labels.csv").write_text("trace,label\nt0,fail\n")
    wmo("label", "labels.csv")
    endpoint.script = chatty
    ran = wmo("run", "default", "--model", "openai:m", "--tasks", "cut.jsonl")
    assert "left out 2 tasks" in ran.err


def test_a_verdict_cautions_that_a_later_turn_starts_from_the_recorded_ones(wmo, endpoint):
    world(wmo, right=1, wrong=1)
    assert "a turn later" not in json.dumps(compare(wmo, endpoint, COUNT))
    world(wmo, before=HOURS, right=1, wrong=1)
    run = compare(wmo, endpoint, COUNT)
    assert "a turn later" in json.dumps(run) and "t1: “Please renew L701.”" in run["result"]
    assert "a turn later" in wmo("tasks", "-o", "cut.jsonl").out
    assert "a turn later" not in wmo("tasks", "--mode", "episode", "-o", "whole.jsonl").out


@pytest.mark.parametrize("flags", [(), ("--tasks", "before.jsonl")])
def test_a_conversation_that_a_person_passed_goes_as_well_as_its_worst_turn(wmo, endpoint, flags):
    trace = renewal(0, 0)
    trace["messages"] += renewal(1, 0)["messages"][1:]
    wmo("build", "--file", save([trace]))
    wmo("tasks", "-o", "before.jsonl")
    Path("labels.csv").write_text("trace,label\nt0,pass\n")
    wmo("label", "labels.csv")
    endpoint.script = lambda body: "No." if "L701" in str(body["messages"]) else chatty(body)
    run = wmo("run", "default", "--model", "openai:m", "--json", *flags).json
    assert run["score"] == 0
    endpoint.script = chatty
    assert wmo("run", "default", "--model", "openai:other", "--json", *flags).json["score"] == 1
