"""An agent that does each public airline task right gets the credit, though GPT-4o often failed."""

import json
from pathlib import Path

import pytest

from endpoint import call
from wmo_core import Context, Tasks

STOP = "###STOP###"


@pytest.fixture
def runs(wmo, shared):
    file = shared / "tau-bench/gpt-4o-airline.json"
    wmo("build", "--file", file, "--name", "airline")
    return json.loads(file.read_text())


def compared(wmo):
    """The right agent against one that only talks. All tasks are played in one batch."""
    models = "openai:talker", "openai:right", "--user-model", "openai:user"
    return wmo("compare", *models, "--tasks", "tasks.jsonl", "--concurrency", 999, "--json").json


def test_whole_conversations(wmo, endpoint, runs):
    truths = {run["info"]["task"]["instruction"]: run["info"]["task"] for run in runs}

    def script(body):
        first, *rest = body["messages"]
        if body["model"] == "user":
            brief = max((text for text in truths if text in first["content"]), key=len)
            return brief if len(rest) == 1 else STOP
        if body["model"] == "talker":
            return "I cannot help."
        truth = next(truths[text] for text in truths if text.strip() == rest[0]["content"])
        left = truth["actions"][sum(message["role"] == "tool" for message in rest) :]
        return (
            [call(left[0]["name"], **left[0]["kwargs"])]
            if left
            else " ".join(["Done.", *truth["outputs"]])
        )

    endpoint.script = script
    wmo("tasks", "--mode", "episode", "-o", "tasks.jsonl")
    found = compared(wmo)
    assert found["proof"]["units"] == 50
    assert found["improved"] and found["champion"]["score"] >= 0.95


def test_the_turns_that_went_wrong(wmo, endpoint, runs):
    wmo("tasks", "-o", "all.jsonl")
    failed = [t for t in Context().service(Tasks).load(Path("all.jsonl")) if t.label == "failed"]
    Path("tasks.jsonl").write_text("\n".join(task.model_dump_json() for task in failed))
    assert len(failed) >= 110 and not any(task.reference for task in failed)

    def said(messages):
        return tuple(text for role, text in messages if role == "user")

    tasks = {
        said([*((m.role, m.content) for m in t.history), ("user", t.instruction)]): t
        for t in failed
    }

    def script(body):
        messages = body["messages"]
        task = tasks[said((m["role"], m["content"]) for m in messages)]
        if body["model"] == "right" and messages[-1]["role"] == "user" and task.expected:
            return [call(one.name, **one.arguments) for one in task.expected]
        return " ".join(["Done.", *task.outputs * (body["model"] == "right")])

    endpoint.script = script
    found = compared(wmo)
    assert found["improved"] and found["champion"]["score"] >= 0.95
