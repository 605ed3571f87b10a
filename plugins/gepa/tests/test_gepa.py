"""The model is a script unless a test says otherwise, so no score here is about agents."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drafting import BETTER_LOOP, LOOP, PROPOSER, asked, fates, proposing, repository, shop
from wmo_core import (
    Candidate,
    CandidateError,
    CandidateRecord,
    ChatReply,
    Message,
    Outcome,
    Proposer,
)
from wmo_core.testing import ScriptedContext, check_proposer, sample_evidence
from wmo_gepa.parts import parts_of


def fenced(text, fence="```"):
    return f"Hypothesis: It will look orders up.\n{fence}text\n{text}\n{fence}"


def propose(files, *lines, options=None, **evidence):
    context = ScriptedContext(*lines)
    proposer = context.create(Proposer, "gepa", **(options or {}))
    evidence = replace(sample_evidence(context), **evidence)
    return list(proposer.propose(Candidate("a", files), evidence)), context.provider.requests


def test_keeps_the_contract():
    check_proposer("gepa")


def test_it_rewrites_a_kind_of_subject_that_a_plugin_added():
    (proposal,), _ = propose({"query.sql": "SELECT 1"}, fenced("SELECT 2"), subject="query")
    assert proposal.changes == {"query.sql": "SELECT 2"}


def test_a_rewritten_prompt_is_promoted_having_seen_three_failures(wmo, endpoint):
    proposing(endpoint, lambda body: fenced("Always look the order up."))
    run = wmo(*shop(wmo), "--proposer", "gepa", *PROPOSER).json

    assert run["improved"]
    assert run["candidates"][1]["hypothesis"] == "It will look orders up."
    (request,) = asked(endpoint)  # the child fails nothing, so nothing more is asked
    assert request["messages"][0]["content"].count("Where is my order") == 3


def test_a_parent_that_fails_nothing_is_still_rewritten_to_be_cheaper(wmo, endpoint):
    proposing(endpoint, lambda body: fenced("Always look."))
    words = shop(wmo, {"SYSTEM.md": "Always look the order up. " * 9})
    wmo(*words, "--proposer", "gepa", "--objective", "cost", "--max-candidates", 1, *PROPOSER)

    assert "cheaper to run" in asked(endpoint)[0]["messages"][0]["content"]


def test_parts_take_turns_until_a_change_to_the_loop_is_promoted(wmo, endpoint):
    def script(body):
        about_code = "from runtime.py" in body["messages"][0]["content"]
        return fenced(BETTER_LOOP if about_code else "Be kind.")

    proposing(endpoint, script)
    words = shop(wmo, {"runtime.py": LOOP}, traces=24)
    run = wmo(*words, "--proposer", "gepa", "--max-candidates", 2, *PROPOSER).json

    assert [status for status, _ in fates(run)] == ["dropped", "champion"]
    assert "+import re" in wmo("runs", "diff", "latest").out
    assert "dropped: It will look" in asked(endpoint)[1]["messages"][0]["content"]


def test_it_is_the_default_for_a_repository_and_outlives_bad_replies(wmo, endpoint):
    replies = iter(["I cannot.", fenced("SIZE = ("), fenced(""), fenced("SIZE = 7")])
    proposing(endpoint, lambda body: next(replies))
    run = wmo(*repository(), "--max-candidates", 4, "--batch", 4, *PROPOSER).json

    assert (run["improved"], run["champion"]["score"]) == (True, 7)
    reasons = [reason for status, reason in fates(run) if status == "rejected"]
    for why in ("no fenced", "not parse", "empty"):
        assert sum(why in reason for reason in reasons) == 1


def test_a_protected_file_among_the_targets_is_never_offered(wmo, endpoint):
    proposing(endpoint, lambda body: fenced("SIZE = 7"))
    words = repository({"locked.py": "A = 1\n"})
    flags = ("--target", ".", "--protect", "locked.py", "--max-candidates", 2)
    wmo(*words, *flags, *PROPOSER)

    assert ["from size.py" in body["messages"][0]["content"] for body in asked(endpoint)] == [
        True
    ] * 2


def test_with_no_model_it_names_the_flag(wmo):
    ran = wmo(*repository(), "--proposer", "gepa")

    assert ran.status == 2 and "Add --proposer-model" in ran.err


def test_a_real_small_model_does_not_break_the_run(wmo, small_model, monkeypatch):
    monkeypatch.setenv("WMO_PROVIDER_LOCAL_MAX_OUTPUT_TOKENS", "16")
    model = ("--proposer-model", f"local:{small_model}")
    ran = wmo(*repository(), "--max-candidates", 1, *model, "--json")

    assert (ran.status, ran.json["status"], len(ran.json["candidates"])) == (0, "finished", 2)
    assert ran.json["bill"]["output_tokens"] > 0


def test_the_file_keeps_its_front_matter_line_ends_and_inner_fences():
    skill = "---\r\nname: a\r\ndescription: b\r\n---\r\nOld <side_info> $x\r\n"
    reply = fenced("New:\n```sh\nls\n```", "````")
    proposals, requests = propose({"SYSTEM.md": "Hi", "skills/a.md": skill}, reply, wanted=2)

    assert proposals[1].changes == {
        "skills/a.md": skill.replace("Old <side_info> $x", "New:\r\n```sh\r\nls\r\n```")
    }
    assert "Old <side_info> $x" in requests[1].messages[0].content


def test_a_reply_that_was_cut_off_is_refused():
    context = ScriptedContext()
    half = Message(role="assistant", content="```\nHalf of a")
    context.provider.chat = lambda request: ChatReply(message=half, finish="length")
    parent = Candidate("a", {"SYSTEM.md": "Hi"})
    (refusal,) = context.create(Proposer, "gepa").propose(parent, sample_evidence(context))

    assert isinstance(refusal, CandidateError) and "cut off" in str(refusal)


def test_one_part_of_a_long_file_is_rewritten():
    code = "".join(f"def f{n}():\n    return {n}\n\n\n" for n in range(10))
    reply, options = fenced("def f0():\n    return -1"), {"part_characters": 100}
    (proposal,), _ = propose({"a.py": code}, reply, options=options, subject="repo")

    assert (
        proposal.changes["a.py"] == "def f0():\n    return -1\n\n\n" + code[code.index("def f3") :]
    )


@given(st.text("ab \n", max_size=200), st.integers(5, 50))
def test_an_unchanged_part_gives_back_the_file(text, most):
    for part in parts_of("a.txt", text, most):
        assert len(part.text) <= most
        assert part.file_with(part.text, text) == text


@pytest.mark.parametrize(("metric", "worst"), [("max", 10.0), ("min", 12.0)])
def test_a_repositorys_worst_tasks_are_shown(metric, worst):
    outcomes = [Outcome(task_id=f"t{n}", score=10.0 + (n > 1) + (n > 7)) for n in range(10)]
    evidence = {"subject": "repo", "metric": metric, "outcomes": outcomes}
    _, (request,) = propose({"a.py": "x = 1"}, "", options={"failures": 1}, **evidence)

    assert f"score {worst}" in request.messages[0].content


def family(scores):
    base = {"SYSTEM.md": "Help.\n", "gone.txt": "x"}
    trees = {
        "base": base,
        "a": {**base, "SYSTEM.md": "Help. Look.\n"},
        "b": {"SYSTEM.md": "Help. Cancel.\n", "rules.txt": "Rules"},
    }
    earlier = [CandidateRecord(id="base", status="baseline")]
    earlier += [CandidateRecord(id=name, parent="base", status="promising") for name in "ab"]
    rivals = {name: Candidate(name, files) for name, files in trees.items()}
    return trees["a"], {"earlier": earlier, "rivals": rivals, "scores": scores}


def test_candidates_that_win_different_tasks_are_merged_once():
    files, evidence = family({"a": {"x": 1, "y": 0}, "b": {"x": 0, "y": 1}})
    (merge, rewrite), requests = propose(files, fenced("Look. Cancel."), wanted=2, **evidence)

    assert merge.changes == {"SYSTEM.md": "Look. Cancel.\n", "gone.txt": None, "rules.txt": "Rules"}
    assert "Help. Look." in requests[0].messages[0].content
    assert "Help. Cancel." in requests[0].messages[0].content
    assert "Merged with b" in merge.hypothesis and "Merged" not in rewrite.hypothesis


def test_a_candidate_that_wins_nothing_new_is_not_merged():
    files, evidence = family({"a": {"x": 1, "y": 0}, "b": {"x": 0, "y": 0}})
    (proposal,), _ = propose(files, fenced("New."), **evidence)

    assert proposal.changes == {"SYSTEM.md": "New.\n"}


def test_a_merge_of_two_halves_of_a_repository_becomes_the_champion(wmo, endpoint):
    def script(body):
        return fenced("A = 2" if "from a.py" in body["messages"][0]["content"] else "B = 2")

    proposing(endpoint, script)
    score = "{'score': A + B, 'tasks': {'first': A, 'second': B}}"
    bench = f"import json\nfrom a import A\nfrom b import B\nprint(json.dumps({score}))\n"
    words = repository({"a.py": "A = 1\n", "b.py": "B = 1\n", "bench.py": bench})
    flags = ("--target", "a.py", "b.py", "--batch", 2, "--max-candidates", 3)
    run = wmo(*words, *flags, *PROPOSER).json

    assert (run["champion"]["score"], len(asked(endpoint))) == (4, 2)
    assert "Merged with" in run["candidates"][3]["hypothesis"]
