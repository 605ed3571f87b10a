import json
import re
import shlex
from pathlib import Path

import pytest

from endpoint import call
from fixtures import REPOSITORY
from wmo_core import Context, Message, ToolCall, Trace, Worlds, steps_in

MANUAL = (REPOSITORY / "docs/tasks.md").read_text(encoding="utf-8")


def example(language):
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture(autouse=True)
def shop():
    refund = ToolCall(id="c", name="refund", arguments={"id": 7})
    messages = [
        Message(role="user", content="Refund order 7."),
        Message(role="assistant", tool_calls=[refund]),
        Message(role="tool", content='{"id": 7, "refunded": 12.5}', tool_call_id="c"),
    ]
    truth = {"instruction": "You regret order 7.", "expected_calls": [refund.model_dump()]}
    trace = Trace(
        trace_id="a", messages=messages, steps=steps_in(messages), reward=1, metadata=truth
    )
    Context().service(Worlds).build("shop", [trace])
    Path("wmo.toml").write_text(example("toml"))


def cast(apologised=True):
    """One script for the agent, the user and the judge."""

    def script(body):
        text, last = json.dumps(body["messages"]), body["messages"][-1]
        if "assertions" in text:
            cited = {"why": "", "basis": "quote", "entry": 3, "quote": "Sorry"}
            return json.dumps({"checks": [{"assertion": 1, "holds": apologised, **cited}]})
        if "You regret" in text:
            return "###STOP###" if "Sorry" in text else "Refund order 7."
        return "Sorry. That is $12.50." if last["role"] == "tool" else [call("refund", id=7)]

    return script


def score(wmo, tasks):
    return wmo("run", "default", "--tasks", tasks, "--model", "openai:m", "--json").json["score"]


@pytest.mark.parametrize("tasks", ["turns.jsonl", "whole.jsonl"])
def test_its_commands_write_tasks_that_tell_a_good_agent_from_a_bad_one(wmo, endpoint, tasks):
    for line in example("sh").splitlines():
        assert wmo(*shlex.split(line, comments=True)[1:]).status == 0
    endpoint.script = cast()
    assert score(wmo, tasks) == 1
    endpoint.script = lambda body: "No." if "tools" in body else "Refund 7. ###STOP###"
    assert score(wmo, tasks) == 0


@pytest.mark.parametrize("apologised", [True, False])
def test_its_task_is_judged_by_calls_and_by_gold(wmo, endpoint, apologised):
    Path("own.jsonl").write_text(example("json"))
    endpoint.script = cast(apologised=apologised)
    assert score(wmo, "own.jsonl") == apologised
