"""What `run`, `compare` and `optimize harness` play, and what they say before they spend."""

import json
from pathlib import Path

import pytest

from library import COUNT, audited, librarian, renewal, save

MODEL = ("--model", "openai:m", "--json")
DESK = """
import json
from wmo_core import EnvState, Observation

class Desk:
    def set_task(self, task):
        self.renewals = 2 if int(task.metadata["trace"][1:]) >= 12 else 0

    def reset(self, task=None, seed_state=None):
        return EnvState()

    def step(self, action):
        return Observation(content=json.dumps({"renewals": self.renewals}))

    def close(self):
        pass
"""


@pytest.fixture(autouse=True)
def scripted(endpoint):
    endpoint.script = librarian


def write_tasks(tasks):
    Path("tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    return "--tasks", "tasks.jsonl"


def test_too_few_playable_tasks_get_a_warning_with_the_cure_before_any_call(wmo, endpoint):
    audited(wmo, right=3, wrong=0)
    looks = [{"name": "get_loan", "arguments": {"loan_id": f"L{699 + n}"}} for n in range(10)]
    tasks = write_tasks(
        {"task_id": f"t{n}", "instruction": f"Show L{699 + n}", "expected": [look]}
        for n, look in enumerate(looks)
    )
    said = wmo("optimize", "harness", "default", *tasks, "--dry-run", *MODEL).err
    assert "can play 3 of 10 tasks through" in said and endpoint.calls == 0
    assert "too few tasks can give a verdict" in said and "get_loan (7)" in said
    assert wmo("run", "default", *tasks, *MODEL).json["playable"] == 3


def test_a_tasks_file_of_the_first_release_gets_each_traces_prompt_and_start(wmo, endpoint):
    wmo("build", "--file", save([renewal(1, 0), renewal(2, 1)]))
    wmo("tasks", "-o", "new.jsonl")
    first = {"format", "task_id", "instruction", "group", "expected", "reference", "metadata"}
    lines = map(json.loads, Path("new.jsonl").read_text().splitlines())
    tasks = write_tasks({name: line[name] for name in first} for line in lines)
    played = wmo("run", "default", *tasks, *MODEL).json
    assert (played["score"], played["unknown_episodes"], played["measures"]) == (1, 0, "agreement")
    prompts = {request["messages"][0]["content"] for request in endpoint.requests}
    assert prompts == {renewal(n, 0)["messages"][0]["content"] for n in (1, 2)}


def test_a_real_environment_learns_its_task_in_a_comparison_and_a_search(wmo):
    audited(wmo, right=12, wrong=14)
    Path("desk.py").write_text(DESK)
    wmo("harness", "export", "default", "mended")
    with Path("mended/SYSTEM.md").open("a") as prompt:
        prompt.write(COUNT)
    real = "--env", "desk.py:Desk", *MODEL
    compared = wmo("compare", "default", "mended", *real).json
    assert (compared["proof"]["fixed"], compared["proof"]["broken"]) == (14, 0)
    proposer = "--proposer", f"command:echo '{COUNT}' >> SYSTEM.md", "--max-candidates", 1
    searched = wmo("optimize", "harness", "default", *proposer, *real).json
    assert searched["improved"]
    assert wmo("receipts", searched["run"], "--json").json["steps_without_model"] == 0


@pytest.mark.parametrize("other_world", [False, True])
def test_a_prompt_and_questions_are_enough(wmo, endpoint, other_world):
    def doubles_if_told(body):
        prompt, question = (message["content"] for message in body["messages"])
        assert not body.get("tools")
        return str(2 * int(question.split()[-1])) if "Double" in prompt else "No idea."

    if other_world:
        audited(wmo, right=2, wrong=0)
    endpoint.script = doubles_if_told
    Path("sums.csv").write_text(
        "question,answer\n" + "".join(f"Twice {n},{2 * n}\n" for n in range(20))
    )
    Path("old.md").write_text("Answer.")
    Path("new.txt").write_text("Double it.")
    tasks = "--tasks", "sums.csv", *MODEL
    assert wmo("run", "new.txt", *tasks).json["score"] == 1
    assert wmo("compare", "old.md", "new.txt", *tasks).json["improved"]
    proposer = "--proposer", "command:echo Double it. >> SYSTEM.md", "--max-candidates", 1
    searched = wmo("optimize", "harness", "old.md", *proposer, *tasks).json
    assert (searched["improved"], searched["saved_as"]) == (True, "old@v1")
