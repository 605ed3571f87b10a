import json
from pathlib import Path

import pytest

from wmo_core import Context, Episode, Judge, Tasks, steps_in
from wmo_core.testing import check_command


@pytest.fixture
def quiz(wmo):
    """A world of four rewarded traces, of which only the first two say "right"."""
    lines = []
    for number, (said, reward) in enumerate([("right", 1), ("right", 0), ("no", 1), ("no", 0)]):
        call = {"id": "c", "name": "look"}
        messages = [
            {"role": "user", "content": "Well?"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "content": "ok", "tool_call_id": "c"},
            {"role": "assistant", "content": said},
        ]
        step = {"action": {"kind": "tool_call", "name": "look"}, "observation": {"content": "ok"}}
        trace = {"trace_id": f"t{number}", "steps": [step], "messages": messages, "reward": reward}
        lines.append(json.dumps(trace))
    Path("traces.jsonl").write_text("\n".join(lines))
    assert wmo("build", "--file", "traces.jsonl", "--name", "quiz").status == 0


def test_it_lists_where_judge_and_reward_disagree(wmo, quiz):
    found = wmo("judge", "check", "--judge", "command:grep -q right", "--json").json
    assert (found["agree"], found["false_passes"], found["false_fails"]) == (2, 1, 1)
    assert [one["trace"] for one in found["disagreements"]] == ["t1", "t2"]


def test_a_trace_is_never_judged_by_its_own_calls(wmo, quiz):
    ran = wmo("judge", "check")
    assert ran.status == 1
    assert "on 0 of 4" in ran.out and "could not judge 4" in ran.out


def test_a_tasks_file_gives_what_to_judge_by(wmo, quiz):
    Path("own.jsonl").write_text('{"task_id": "t1", "instruction": "", "outputs": ["right"]}')
    assert "t1: reward 0, judged 1" in wmo("judge", "check", "--tasks", "own.jsonl").out
    Path("own.jsonl").write_text('{"task_id": "other", "instruction": ""}')
    assert wmo("judge", "check", "--tasks", "own.jsonl").status == 2


def test_it_keeps_the_contract():
    check_command("judge check", ["--judge", "command:echo 1"])


def test_the_airline_rewards_are_reproduced_and_its_recorded_turns_pass(wmo, shared):
    wmo("build", "--file", shared / "tau-bench/gpt-4o-airline.json", "--name", "airline")
    found = wmo("judge", "check", "--judge", "tool-calls", "--json").json
    assert found["traces"] == 200 and found["agree"] >= 197
    assert wmo("tasks", "--mode", "episode", "-o", "whole.jsonl", "--json").json["tasks"] == 50
    wmo("tasks", "-o", "turns.jsonl")
    tasks = Context().service(Tasks).load(Path("turns.jsonl"))
    passed = [task for task in tasks if task.label == "passed"]
    assert len(passed) == 204 and len(tasks) > 300

    judge = Context().create(Judge, "tool-calls")
    for task in passed:
        assert judge.judge(task, Episode(steps=steps_in(task.reference))).score == 1
        assert judge.judge(task, Episode()).score == (not task.expected)
