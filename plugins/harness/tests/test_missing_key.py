"""What never calls a world's model does not ask for that model's key."""

from pathlib import Path

import pytest

import orders

TOOLLESS_ENV = """
from wmo_core import EnvState, Observation

class Shop:
    def reset(self, task=None, seed_state=None):
        return EnvState()

    def step(self, action):
        return Observation(content="open")

    def close(self):
        pass
"""


@pytest.fixture(autouse=True)
def world_whose_key_is_gone(wmo, endpoint, monkeypatch):
    orders.record_traces(8)
    built = wmo("build", "--file", "traces.jsonl", "--name", "shop", "--model", "openai:m")
    assert built.status == 0
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL")  # a server of one's own needs no key


@pytest.mark.parametrize(
    "command",
    [
        "tasks -o tasks.jsonl",
        "show",
        "list",
        "audit",
        "harness show default",
        "harness export default mine",
        "harness init mine --from default",
    ],
)
def test_a_command_that_calls_no_model_works(wmo, command):
    ran = wmo(*command.split())
    assert ran.status == 0, ran.err


def test_checking_a_judge_gets_as_far_as_the_missing_rewards(wmo):
    assert "reward" in wmo("judge", "check").err


def test_only_a_run_in_the_world_itself_needs_the_key(wmo, endpoint):
    Path("shop_env.py").write_text(TOOLLESS_ENV)
    endpoint.script = orders.agent
    run = ["run", "default", "--model", f"openai:gpt-4o@{endpoint.url}", "--json"]
    assert "OPENAI_API_KEY is not set" in wmo(*run).err
    ran = wmo(*run, "--env", "shop_env.py:Shop")
    assert ran.status == 0, ran.err
    assert ran.json["score"] == 1
    assert endpoint.requests[-1]["tools"][0]["function"]["name"] == "get_order"
