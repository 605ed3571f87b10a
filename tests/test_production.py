"""The main job on traces as production writes them: no rewards, many prompts, changing records."""

import json

import pytest

from production import CHECK_DATES, NEVER_ACT, ONLY_LOOK, POLICY, SupportAgent, adding

MODEL = ("--model", "openai:m", "--json")
# The sets are of one agent, so each is tried with one of the changes that mend nothing.
NO_FIXES = {"pydantic-ai": ONLY_LOOK, "openai-agents": NEVER_ACT, "langgraph": "Be kind."}


@pytest.fixture(params=["pydantic-ai", "openai-agents", "langgraph"])
def truth(request, wmo, shared, endpoint):
    """Builds the world of one set, and gives what really happened in each conversation."""
    folder = shared / "production"
    built = wmo("build", "--file", folder / f"{request.param}.otlp.jsonl.gz", "--json").json
    assert built["unlabelled"] == built["traces"] and built["passed"] == 0
    endpoint.script = SupportAgent()
    lines = (folder / f"{request.param}.truth.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def search(wmo, line):
    flags = "--proposer", adding(line), "--max-candidates", 1
    return wmo("optimize", "harness", "default", *flags, *MODEL).json


def test_an_agent_that_repeats_itself_in_new_words_agrees_with_itself(wmo, truth):
    played = wmo("run", "default", *MODEL).json
    assert played["measures"] == "agreement" and played["tasks"] == len(truth)
    assert played["score"] >= 0.97
    assert played["unknown_episodes"] <= 0.03 * played["episodes"]


def test_the_audit_finds_what_went_wrong_and_only_the_fix_is_proven(wmo, truth, request):
    audit = wmo("audit", "--judge", POLICY, "--json").json
    late = sum(row["kind"] == "refund_late" and not row["ok"] for row in truth)
    assert audit["failed"] == sum(not row["ok"] for row in truth)
    assert len(audit["findings"][0]["traces"]) == late

    played = wmo("run", "default", *MODEL).json
    assert played["score"] == pytest.approx(audit["passed"] / audit["traces"], abs=0.03)

    fixed = search(wmo, CHECK_DATES)
    assert fixed["improved"] and fixed["proof"]["fixed"] >= 5 and fixed["proof"]["broken"] == 0
    assert not search(wmo, NO_FIXES[request.node.callspec.id])["improved"]
