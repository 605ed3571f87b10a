"""What a search may claim on tasks that were cut from traces."""

from pathlib import Path

import pytest

from library import BLIND, COUNT, IDLE, LOOK_ONLY, MOODY, POLICY, audited, librarian, renewal, save

MODEL = ("--model", "openai:m")


@pytest.fixture(autouse=True)
def scripted(endpoint):
    endpoint.script = librarian


def folder_with(wmo, line):
    name = f"agent-{len(list(Path().glob('agent-*')))}"
    wmo("harness", "export", "default", name)
    with Path(name, "SYSTEM.md").open("a") as prompt:
        prompt.write(line)
    return name


def compare(wmo, line, *flags):
    return wmo("compare", "default", folder_with(wmo, line), *MODEL, *flags, "--json").json


def search(wmo, command, *flags):
    proposer = "--proposer", command, "--max-candidates", 1
    return wmo("optimize", "harness", "default", *MODEL, *proposer, *flags)


@pytest.mark.parametrize("flags", [(), ("--judge", "policy.py:judge")])
def test_where_most_traces_failed_only_the_real_fix_is_proven(wmo, flags):
    audited(wmo, right=9, wrong=45)
    for line in (IDLE, LOOK_ONLY, MOODY, BLIND):
        assert not compare(wmo, line, *flags)["improved"], line
    fixed = compare(wmo, COUNT, *flags, "--concurrency", 64)
    assert fixed["improved"] and fixed["proof"]["gain"] == pytest.approx(45 / 54)
    assert "It fixed 45 of the tasks that the baseline failed, and broke 0." in fixed["result"]


def test_with_no_passed_trace_nothing_shows_that_doing_less_is_right(wmo):
    audited(wmo, right=0, wrong=20)
    found = compare(wmo, LOOK_ONLY)
    assert not found["improved"] and "came of doing less" in found["result"]


def test_a_judge_given_to_an_unaudited_world_is_not_won_by_doing_nothing(wmo):
    wmo("build", "--file", save(renewal(n, 2 * (n > 4)) for n in range(30)))
    Path("policy.py").write_text(POLICY)
    found = compare(wmo, IDLE, "--judge", "policy.py:judge")
    assert not found["improved"] and "wmo audit" in found["result"]


def test_a_few_failed_traces_are_enough_for_a_proof(wmo):
    audited(wmo, right=30, wrong=10)
    found = search(wmo, f"command:echo '{COUNT}' >> SYSTEM.md", "--json").json
    assert found["improved"] and found["proof"]["fixed"] >= 6


def test_with_no_labels_a_proof_is_of_agreement_and_never_says_better(wmo):
    wmo("build", "--file", save(renewal(n, 0) for n in range(20)))
    idle = folder_with(wmo, IDLE)
    proposer = "--proposer", "command:sed -i 's/Use no tool.//' SYSTEM.md", "--max-candidates", 1
    ran = wmo("optimize", "harness", idle, *MODEL, *proposer)
    shown = wmo("runs", "show", "latest")
    for text in (ran.out + ran.err, shown.out, wmo("compare", idle, "default", *MODEL).out):
        assert "Proven" in text and "agreement with the recorded agent" in text
        assert "wmo audit" in text and "better" not in text
    summary = wmo("runs", "show", "latest", "--json").json
    assert (summary["improved"], summary["measures"]) == (True, "agreement")


def test_a_proposal_that_drops_a_placeholder_is_rejected(wmo):
    audited(wmo, right=6, wrong=6)
    found = search(wmo, "command:sed -i 's/{{today}}/2026-03-01/' SYSTEM.md", "--json").json
    assert found["candidates"][1]["status"] == "rejected"
    assert "drops the placeholder {{today}}" in found["candidates"][1]["reason"]


def test_no_worked_example_comes_from_a_failed_turn(wmo):
    audited(wmo, right=10, wrong=20)
    found = search(wmo, "examples", "--json").json
    diff = wmo("runs", "diff", "latest", found["candidates"][1]["id"]).out
    assert "renew_loan" in diff and not any(f"L{number}" in diff for number in range(710, 730))
