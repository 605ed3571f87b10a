"""The small inputs in `../shared/faults/worlds`, each with its right result."""

import json
from pathlib import Path

import pytest

from oracles import act
from wmo_core import Context, Tasks, Worlds, fill_prompt


@pytest.fixture
def faults(shared):
    return shared.parent / "faults/worlds"


@pytest.fixture
def build(wmo, faults):
    def build(name):
        assert wmo("build", "--file", faults / name).status == 0
        return Context().service(Worlds).open()

    return build


def tasks_of(world):
    return Context().service(Tasks).mine(world)


def answer(world, task, action):
    env = world.env()
    env.set_task(task)
    env.reset()
    return env.step(action)


def test_each_task_has_its_own_prompt(build):
    world = build("prompt-varies.jsonl")
    template = world.info.recorded_agent.template
    prompts = [fill_prompt(template, task.variables) for task in tasks_of(world)]
    assert prompts == [trace.system_prompt for trace in world.traces()] and len(set(prompts)) == 3


def test_one_record_that_changed_leaves_the_rest_replayed(build):
    world = build("one-record-changes.jsonl")
    first, *_, last = tasks_of(world)
    assert world.env().step(act("get_order", order_id="O5007")).metadata["source"] == "recorded"
    changed = act("get_order", order_id="O5000")
    assert [answer(world, t, changed).value["status"] for t in (first, last)] == [
        "pending",
        "shipped",
    ]
    assert world.env().step(changed).metadata["source"] == "unknown"


def test_mistakes_do_not_become_the_answer_key(wmo, build):
    world = build("unlabelled-mistakes.jsonl")
    assert wmo("tasks", "-o", "tasks.jsonl", "--json").json["unlabelled"] == 100
    refund = act("refund_order", order_id="O5002", amount=20, reason="It arrived in pieces")
    assert world.env().step(refund).value == {"ok": True}

    policy = "def judge(task, episode):\n    return not ({} and {})"
    late, refunded = "'2026-08' in str(episode.steps)", "'refund_order' in str(episode.steps)"
    Path("policy.py").write_text(policy.format(late, refunded))
    assert wmo("audit", "--judge", "policy.py:judge", "--json").json["failed"] == 25
    demanding = [t for t in tasks_of(world) if "refund_order" in [c.name for c in t.expected or []]]
    assert len(demanding) == 60 and not any("2026-08" in str(t.reference) for t in demanding)


def test_tasks_that_start_differently_never_get_each_others_answers(wmo, build, faults):
    world = build("starts-differ.json")
    found = wmo("eval", faults / "starts-differ.held-out.json", "--json").json
    assert found["answered"] == found["exact"] and found["assumed"] == found["assumed_right"]
    for task in tasks_of(world):
        colour = answer(world, task, act("check_lamp")).content
        toggled = answer(world, task, act("toggle_fan"))
        assert toggled.metadata["source"] == "unknown" or toggled.content.endswith(colour)
    assert world.env().step(act("toggle_fan")).metadata["source"] == "unknown"


def test_a_question_reads_and_a_report_of_an_act_writes(build):
    effects = {tool.name: tool.effect for tool in build("effects.json").tools}
    assert effects == {"can_send_fax": "read", "refuel_card": "write"}


def test_trials_of_one_prompt_stay_on_one_side(wmo, build):
    build("trials-of-one-prompt.jsonl")
    found = wmo("eval", "--json").json
    assert found["steps"] > 0 and (found["answered"], found["assumed"]) == (0, 0)


@pytest.mark.parametrize("name", ["exempt-arguments.json", "list-order.json"])
def test_the_judge_agrees_with_the_reward(wmo, build, name):
    build(name)
    assert wmo("judge", "check", "--json").json["agree"] == 1


def test_questions_run_with_no_world(wmo, faults, endpoint):
    endpoint.script = lambda body: json.dumps(body["messages"][-1]["content"].split()[-1][-2::-1])
    Path("prompt.md").write_text("Answer the question.")
    flags = "--tasks", faults / "questions.csv", "--model", "openai:m", "--json"
    played = wmo("run", "prompt.md", *flags).json
    assert (played["tasks"], played["score"]) == (60, 1)
