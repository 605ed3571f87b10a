"""The model is a script unless a test says otherwise, so no score here is about agents."""

import json
import re
from dataclasses import replace

import pytest

from drafting import (
    BETTER_LOOP,
    PROPOSER,
    asked,
    fates,
    hash_of,
    in_turn,
    proposing,
    repository,
    shop,
)
from endpoint import Raw, call
from wmo_core import (
    Action,
    Candidate,
    CandidateError,
    Context,
    Episode,
    InfrastructureError,
    Observation,
    Outcome,
    Projects,
    Proposer,
    Step,
    ToolCall,
)
from wmo_core.testing import ScriptedContext, check_proposer, sample_evidence

META = ("--proposer", "meta-agent", *PROPOSER)
SUBMIT = [call("submit", answer="Done.")]
FIRST = "proposals/iteration-0001/proposal-01.json"


def delta(*ops, **preconditions):
    ops = [{"rationale": "It fails.", **op} for op in ops]
    return json.dumps(
        {"expected_effect": "It improves.", "preconditions": preconditions, "ops": ops}
    )


def edit(surface, old, new):
    return {"op": "replace", "surface_id": surface, "edits": [{"old": old, "new": new}]}


def add_loop(source=BETTER_LOOP):
    return delta({"op": "add", "surface_id": "code:runtime", "kind": "code", "content": source})


def writing(*texts):
    """Writes the texts to the last files that the request names."""

    def reply(messages):
        request = messages[1]["content"]
        paths = re.findall(r"^- (proposals/\S+json)", request, re.MULTILINE)[-len(texts) :]
        given = [text(request) if callable(text) else text for text in texts]
        return [call("write_file", path=p, content=t) for p, t in zip(paths, given, strict=True)]

    return reply


def tool(name, **arguments):
    return ToolCall(name=name, arguments=arguments)


def test_keeps_the_contract():
    context = ScriptedContext(tool("write_file", path=FIRST, content=add_loop()), "Done.")
    check_proposer("meta-agent", context=context)


def test_a_loop_written_from_the_evidence_is_promoted(wmo, endpoint):
    reads = [call("read_file", path=path) for path in ("evidence/failures/01.md", "parent", ".")]
    proposing(endpoint, in_turn(reads, writing(add_loop()), SUBMIT))
    run = wmo(*shop(wmo), *META).json

    assert run["improved"] and len(run["candidates"]) == 2
    assert "config.toml" not in (diff := wmo("runs", "diff", "latest").out) and "+import re" in diff
    last = asked(endpoint)[-1]
    failure, parent, top = (message["content"] for message in last["messages"][3:6])
    assert "Where is my order" in failure and "SYSTEM.md" in parent and "evidence/" in top
    assert [t["function"]["name"] for t in last["tools"]] == ["read_file", "write_file", "submit"]


def test_each_invalid_proposal_is_rejected_with_its_reason_after_one_repair_turn(wmo, endpoint):
    def on_prompt(old, new):
        return lambda request: delta(
            edit("prompt:core", old, new), **{"prompt:core": hash_of("prompt:core", request)}
        )

    outside = {"op": "add", "surface_id": "code:x", "kind": "code", "path": "../x", "content": ""}
    bad = {
        "stale precondition": delta(edit("prompt:core", "You", "I"), **{"prompt:core": "0"}),
        "matches more than once": on_prompt("help", "aid"),
        "never matches": on_prompt("Thou", "I"),
        "not valid JSON": '{"ops": [',
        "bad file name": delta(outside),
        "does not compile": add_loop("def run(kit:"),
    }
    good = on_prompt("You help.", "Always look the order up.")

    def script(body):
        repairing = "your repair turn" in body["messages"][1]["content"]
        return in_turn(writing(*[good] * (not repairing), *bad.values()), SUBMIT)(body)

    proposing(endpoint, script)
    words = shop(wmo, {"SYSTEM.md": "You help. Do help."})
    run = wmo(*words, *META, "--batch", 7, "--max-candidates", 7).json

    assert run["improved"]
    assert len(asked(endpoint)) == 4
    for why, (status, reason) in zip(bad, fates(run)[1:], strict=True):
        assert status == "rejected" and why in reason
        assert why in asked(endpoint)[2]["messages"][1]["content"]


def test_a_repaired_edit_to_a_repository_is_promoted_and_notes_last(wmo, endpoint):
    def script(body):
        request = body["messages"][1]["content"]
        if "iteration-0002" in request:
            return in_turn([call("read_file", path="notes.md")], "No idea.")(body)
        if "outside the targets" in request:
            known = {"size.py": hash_of("size.py", request)}
            return in_turn(writing(delta(edit("size.py", "= 1\n", "= 7\n"), **known)), SUBMIT)(body)
        note = [call("write_file", path="notes.md", content="Size matters.")]
        return in_turn(writing(delta(edit("bench.py", "size.SIZE", "99"))), note, SUBMIT)(body)

    proposing(endpoint, script)
    run = wmo(*repository({"size.py": "SIZE = 1\r\n"}), *META, "--max-candidates", 2).json

    assert (run["improved"], run["champion"]["score"]) == (True, 7)
    assert fates(run)[1][0] == "rejected" and "never written" in fates(run)[1][1]
    assert asked(endpoint)[-1]["messages"][-1]["content"] == "Size matters."


def test_a_draft_survives_an_outage_and_the_run_resumes(wmo, endpoint, monkeypatch):
    monkeypatch.setenv("WMO_SERVICE_METER_ATTEMPTS", "1")
    proposing(endpoint, in_turn(writing(delta(edit("size.py", "= 1", "= 7"))), Raw(503, "down")))

    assert wmo(*repository(), *META, "--max-candidates", 2).json["status"] == "failed"
    assert wmo("runs", "resume", "latest", "--max-candidates", 1, "--json").json["improved"]
    assert len(asked(endpoint)) == 2


def test_a_real_small_model_does_not_break_the_run(wmo, small_model, monkeypatch):
    monkeypatch.setenv("WMO_PROVIDER_LOCAL_MAX_OUTPUT_TOKENS", "16")
    model = ("--proposer-model", f"local:{small_model}")
    ran = wmo(*repository(), "--proposer", "meta-agent", "--max-candidates", 1, *model, "--json")

    assert (ran.status, ran.json["status"], len(ran.json["candidates"])) == (0, "finished", 2)
    assert ran.json["bill"]["output_tokens"] > 0


def propose(files, *lines, **evidence):
    context = ScriptedContext(*lines)
    evidence = replace(sample_evidence(context), **evidence)
    proposals = context.create(Proposer, "meta-agent").propose(Candidate("a", files), evidence)
    return proposals, context.provider.requests


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (delta(edit("a.py", "1", "2"), **{"a.py": "0"}), "stale precondition"),
        (delta(edit("a.py", "x", "y")), "matches more than once"),
        (delta(edit("a.py", "z", "y")), "never matches"),
        (delta(edit("b.py", "z", "y")), "does not exist"),
        (delta(edit("a.py", "1", "2"), edit("./a.py", "1", "3")), "more than one op"),
        (delta({"op": "add", "surface_id": "../b", "content": ""}), "leaves the tree"),
        (delta({"op": "add", "surface_id": "a.py", "content": ""}), "already exists"),
        (delta(edit("a.py", "1", "2")).replace("It improves.", ""), "expected_effect"),
        ("[]", "the proposal"),
        ("{", "not valid JSON"),
    ],
)
def test_a_bad_change_to_a_repository_is_refused(text, why):
    write = tool("write_file", path=FIRST, content=text)
    (refusal,), _ = propose({"a.py": "x = x + 1"}, write, "Done.", subject="repo")

    assert isinstance(refusal, CandidateError) and why in str(refusal)


def test_a_draft_survives_a_transcript_that_grows_too_long():
    write = tool("write_file", path=FIRST, content=add_loop())
    (proposal,), _ = propose({"SYSTEM.md": "Hi"}, write, CandidateError("too long"))

    assert proposal.changes == {"runtime.py": BETTER_LOOP}


def test_it_is_told_which_failures_rest_on_simulated_steps():
    def failure(name, *rungs):
        seen = [Observation(content="", metadata={"source": rung}) for rung in rungs]
        steps = [Step(action=Action(kind="tool_call", name="f"), observation=o) for o in seen]
        return Outcome(task_id=name, score=0, episode=Episode(steps=steps))

    outcomes = [failure("sure", "recorded", "rule"), failure("shaky", "rule", "model", "unknown")]
    proposals, requests = propose({"SYSTEM.md": "Hi"}, InfrastructureError("x"), outcomes=outcomes)
    with pytest.raises(InfrastructureError):
        list(proposals)

    assert "- shaky: 1 model and 1 unknown of 3 steps" in requests[0].messages[1].content
    assert "- sure" not in requests[0].messages[1].content


def test_a_kind_of_subject_that_has_no_guide_of_its_own_gets_the_general_one():
    guide = Context().service(Projects).guide("recipe")
    assert "Some files" in guide and "manifest.json" in guide


def test_a_repositorys_request_lists_the_likeliest_files_and_counts_the_rest():
    files = {f"locale/{n}/shop.po": "" for n in range(40)} | {"b.py": "x\n", "a.py": ""}
    proposals, requests = propose(files, "No idea.", subject="repo", focus=list(files)[::-1])
    list(proposals)

    listed = re.findall(r'^(\S+) {"lines"', requests[0].messages[1].content, re.MULTILINE)
    assert listed == ["a.py", "b.py"]
    assert "Other files that may change: 40 .po." in requests[0].messages[1].content


def test_it_reads_a_linked_path_but_no_withheld_one_and_can_change_neither(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/words.txt").write_text("linked")
    reads = [tool("read_file", path=f"parent/{path}") for path in ("data/words.txt", "tasks.jsonl")]
    write = tool("write_file", path=FIRST, content=delta(edit("tasks.jsonl", "held", "x")))
    given = {"subject": "agent", "links": {"data": tmp_path / "data"}, "withheld": ["tasks.jsonl"]}
    files = {"a.py": "", "tasks.jsonl": "held out"}
    (refusal,), requests = propose(files, *reads, write, "Done.", **given)

    linked, withheld, _ = (m.content for m in requests[3].messages if m.role == "tool")
    assert linked == "linked" and "No such file" in withheld
    assert "tasks.jsonl cannot change" in str(refusal)
