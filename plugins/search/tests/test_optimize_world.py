"""The model is a script, so no score here is about a real model's fidelity."""

import json
import re
from hashlib import sha256
from pathlib import Path

import pytest

from drafting import PROPOSER, hash_of, in_turn
from endpoint import call

ADVICE = "A token is the start of the name's hash."
PROMPT = Path(".wmo/models/vault/prompt.md")


def token(name):
    return sha256(name.encode()).hexdigest()[:8]


def script(body):
    """The world's model knows the tokens only once its prompt has the advice."""
    text = "\n".join(message["content"] or "" for message in body["messages"])
    if body["model"] != "proposer":
        name = re.findall(r"user\d+", text)[-1]
        return json.dumps({"output": token(name) if ADVICE in text else "none", "is_error": False})
    if "tools" not in body:
        return f"Hypothesis: It gets tokens right.\n```\n{ADVICE}\n```"
    op = {"op": "replace", "surface_id": "prompt.md", "content": ADVICE, "rationale": "Tokens."}
    known = {"prompt.md": hash_of("prompt.md", text)}
    delta = json.dumps({"expected_effect": "Right tokens.", "preconditions": known, "ops": [op]})
    path = "proposals/iteration-0001/proposal-01.json"
    return in_turn([call("write_file", path=path, content=delta)], "Done.")(body)


def build(wmo, names, *flags):
    with Path("traces.jsonl").open("w") as file:
        for number, name in enumerate(names):
            messages = [
                {"role": "user", "content": f"Request {number}"},
                {"role": "assistant", "tool_calls": [{"id": "1", **call("get_token", name=name)}]},
                {"role": "tool", "tool_call_id": "1", "content": token(name)},
            ]
            print(json.dumps({"messages": messages}), file=file)
    assert wmo("build", "--file", "traces.jsonl", "--name", "vault", *flags).status == 0


@pytest.fixture
def vault(wmo, endpoint):
    build(wmo, [f"user{n}" for n in range(30)], "--model", "openai:world")
    endpoint.script = script


@pytest.mark.parametrize("flags", [(), ("--proposer", "meta-agent")])
def test_a_proven_prompt_becomes_the_worlds(wmo, vault, flags):
    run = wmo("optimize", "world", *flags, *PROPOSER).json

    assert (run["improved"], run["baseline"]["score"], run["champion"]["score"]) == (True, 0, 1)
    assert Path(run["saved_as"]).samefile(PROMPT)
    assert PROMPT.read_text().strip() == ADVICE


def test_a_prompt_is_saved_only_once_a_resumed_run_proves_it(wmo, vault):
    run = wmo("optimize", "world", "vault", "--max-rollouts", 8, *PROPOSER).json
    assert (run["status"], PROMPT.exists()) == ("interrupted", False)

    assert wmo("runs", "resume", "latest", "--max-rollouts", 500, "--json").json["improved"]
    assert ADVICE in PROMPT.read_text()


def test_a_world_with_no_model_or_no_step_for_one_is_refused(wmo, endpoint):
    build(wmo, ["user1"] * 5)
    modelless, answered = wmo("optimize", "world"), wmo("optimize", "world", "--model", "openai:m")

    assert (modelless.status, answered.status, endpoint.calls) == (2, 2, 0)
    assert "has no model" in modelless.err and "answer every step" in answered.err
