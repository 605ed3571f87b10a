"""People's labels: `wmo label`, and the tasks that follow from them."""

import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import wmo as api
from endpoint import call
from library import agent, asks, audited, librarian, log, renewal, save, user
from wmo_core import Context, Tasks, Worlds
from wmo_core.testing import check_command

RUN = ("run", "default", "--model", "openai:m", "--json")


def counts(data):
    return data["passed"], data["failed"], data["unlabelled"]


def tasks():
    return Context().service(Tasks).mine(Context().service(Worlds).open())


def label(wmo, *rows):
    Path("labels.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return wmo("label", "labels.jsonl", "--json")


def fail(trace, **fields):
    return {"trace": trace, "label": "fail", **fields}


def calls(found):
    return [(one.name, one.arguments) for one in found]


@pytest.fixture
def world(wmo):
    wmo("build", "--file", save([renewal(n, n) for n in range(3)]))


def test_a_persons_word_beats_a_reward_and_a_judge_and_outlives_a_rebuild(wmo):
    audited(wmo, right=1, wrong=1)
    logs = [renewal(0, 0), renewal(1, 2), renewal(2, 0) | {"reward": 1}]
    wmo("build", "--file", save(logs))
    ran = label(wmo, fail("t0"), {"trace": "t1", "label": "pass"}, fail("t2"))
    assert (ran.json["labelled"], ran.json["changed"], counts(ran.json)) == (3, 3, (1, 2, 0))
    wmo("build", "--file", save(reversed(logs), "renamed.jsonl"))
    found = wmo("audit", "--judge", "policy.py:judge", "--json").json
    assert (counts(found), found["labelled_by"]) == ((1, 2, 0), {"person": 3})
    assert counts(label(wmo, {"trace": "t2", "label": "clear"}).json) == (2, 1, 0)


def test_a_failure_outlasts_further_turns_and_no_label_passes_to_another_trace(wmo, world):
    label(wmo, fail("t0"), {"trace": "t1", "label": "pass"}, fail("t2"))
    logs = [renewal(0, 0), renewal(1, 1), renewal(2, 0)]
    for grown in logs[:2]:
        grown["messages"] += [*user("And another thing."), *agent("Yes?")]
    assert counts(wmo("build", "--file", save(logs), "--json").json) == (0, 1, 2)
    assert "2 labels by people are kept" in wmo("audit").out


def test_a_passed_trace_guards_its_calls_free_of_the_judge_that_failed_it(wmo, endpoint):
    endpoint.script = librarian
    audited(wmo, right=0, wrong=2)
    wmo("tasks", "-o", "old.jsonl")
    label(wmo, {"trace": "t0", "label": "pass"})
    passed, failed = tasks()
    assert (passed.label, passed.judges, len(passed.expected)) == ("passed", [], 2)
    assert (passed.findings, failed.findings) == ([], ["renewed N again"])
    assert wmo(*RUN).json["score"] == 0.5
    assert "left out 1 tasks of failures" in wmo(*RUN, "--tasks", "old.jsonl").err


def test_an_older_file_no_longer_demands_what_a_person_failed(wmo, endpoint):
    endpoint.script = librarian
    wmo("build", "--file", save([renewal(n, 0) | {"reward": 1} for n in range(2)]))
    wmo("tasks", "-o", "old.jsonl")
    label(wmo, fail("t0"))
    assert wmo(*RUN, "--tasks", "old.jsonl").json["tasks"] == 1


def test_a_note_names_a_finding_and_is_what_its_task_is_judged_by(wmo, world):
    ran = label(wmo, fail("t1", note="L701 was on hold"), fail("t2", note="L702 was on hold"))
    [finding] = wmo("audit", "--json").json["findings"]
    assert (finding["name"], finding["labelled_by"]) == ("N was on hold", {"person": 2})
    task = tasks()[1]
    assert (task.label, task.expected, task.must_act) == ("failed", None, True)
    assert task.gold[0].endswith("L701 was on hold") and "give no task" not in ran.out


def test_a_bare_failure_gives_no_task_and_says_so(wmo, world):
    Path("labels.csv").write_text("trace,label\nt2,fail")
    assert "1 failed traces give no task, such as t2" in wmo("label", "labels.csv").out
    assert [task.metadata["trace"] for task in tasks()] == ["t0", "t1"]


def test_no_write_as_the_right_calls_is_passed_by_declining_and_not_by_idling(wmo, world, endpoint):
    label(wmo, fail("t2", expected="none"))
    wmo("tasks", "-o", "all.jsonl")
    Path("one.jsonl").write_text(Path("all.jsonl").read_text().splitlines()[-1])

    def score(script):
        endpoint.script = script
        return wmo(*RUN, "--tasks", "one.jsonl").json["score"]

    def declining(body):
        return "No." if len(body["messages"]) > 2 else [call("get_loan", loan_id="L702")]

    assert (score(librarian), score(lambda body: "No."), score(declining)) == (0, 0, 1)


@pytest.fixture
def three_writes(wmo):
    """The second of three renewals should have been a hold."""
    parts = []
    for loan in ("L1", "L2", "L3"):
        parts += [user(f"Renew {loan}."), asks("renew_loan", {"ok": loan}, loan_id=loan)]
    holding = log("other", user("Hold L8."), asks("place_hold", {"ok": 8}, loan_id="L8", days=3))
    wmo("build", "--file", save([log("t", *parts), holding]))


HOLD = ("place_hold", {"loan_id": "L2", "days": 7})


@pytest.mark.parametrize(
    "expected",
    [
        'place_hold(loan_id="L2", days=7)',
        "place_hold(loan_id=“L2”, days=7)",
        "renew_loan(loan_id='L1'); place_hold(loan_id='L2', days=7)\nrenew_loan(loan_id='L3')",
        '[{"name": "place_hold", "arguments": {"loan_id": "L2", "days": 7}}]',
        [{"function": {"name": "place_hold", "arguments": '{"loan_id": "L2", "days": 7}'}}],
    ],
)
def test_the_right_calls_make_a_task_of_the_turn_that_they_replace(wmo, three_writes, expected):
    label(wmo, fail("t", expected=expected))
    task = tasks()[0]
    assert (task.instruction, calls(task.expected), task.label) == ("Renew L2.", [HOLD], "failed")
    wmo("tasks", "--mode", "episode", "-o", "whole.jsonl")
    whole = Context().service(Tasks).load(Path("whole.jsonl"))[-1]
    assert calls(whole.expected)[:2] == [("renew_loan", {"loan_id": "L1"}), HOLD]
    assert calls([*whole.expected[2:], *whole.optional]) == [("renew_loan", {"loan_id": "L3"})]


def test_a_person_can_point_at_the_step(wmo, three_writes):
    label(wmo, fail("t", expected="none", step=8))
    assert (tasks()[0].instruction, tasks()[0].expected) == ("Renew L3.", [])


CLEAN = 'trace,label,note\nt0,pass,\nt1,fail,"Café, twice"\n'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        "Trace ID\tLabel\tNotes\r\nt0\tPASS\t\r\nt1 \tFailed\tCafé, twice\r\n".encode("utf-16"),
        "sep=;\nOur review\n\nlabel;trace;note;who\npass;t0;;A\n;t2;;\nfail;t1;Café, twice;B\n;;;",
        json.dumps([{"trace": "t0", "label": "pass"}, fail("t1", note="Café, twice")]),
        CLEAN + "t0,pass,\n",
    ],
)
def test_a_file_as_spreadsheets_save_it_reads_like_a_clean_one(wmo, world, saved):
    Path("labels.txt").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    assert wmo("label", "labels.txt", "--json").json["labelled"] == 2
    found = wmo("audit", "--json").json
    assert (counts(found), found["findings"][0]["name"]) == ((1, 1, 1), "Café, twice")


def test_an_id_that_a_spreadsheet_took_for_a_number_is_still_found(wmo):
    wmo("build", "--file", save([renewal(1, 0) | {"id": "007"}, renewal(2, 0) | {"id": "12"}]))
    Path("labels.csv").write_text("trace,label\n7,pass\n12.0,fail")
    assert counts(wmo("label", "labels.csv", "--json").json) == (1, 1, 0)


@pytest.mark.parametrize(
    ("row", "error"),
    [
        ("t22,fail,", 'no trace "t22". Did you mean "t2"?'),
        ("1.23457E+15,fail,", "A spreadsheet has rounded"),
        ("t2,maybe,", 'unknown label "maybe"'),
        ("t2,,none", "no label"),
        ("t0,fail,", "line 2 says otherwise"),
        ("t2,fail,renew_lone(loan_id='L1')", 'Did you mean "renew_loan"?'),
        ("t2,fail,renew_loan(loan='L1')", 'no argument "loan". Did you mean "loan_id"?'),
        ("t2,fail,renew_loan(loan_id=7)", "is text. Put it in quotes"),
        ("t2,fail,just renew it", "cannot read the calls"),
        ("t2,fail,renew_loan(loan_id=open('x'))", "cannot read the calls"),
    ],
)
def test_a_wrong_row_is_named_and_changes_nothing(wmo, world, row, error):
    Path("labels.csv").write_text(f"trace,label,expected\nt0,pass,\n{row}\n")
    ran = wmo("label", "labels.csv")
    assert ran.status == 2 and "labels.csv line 3: " in ran.err and error in ran.err
    assert counts(wmo("audit", "--json").json) == (0, 0, 3)


def test_people_who_label_at_once_lose_nothing(wmo):
    wmo("build", "--file", save([renewal(n, 0) for n in range(4)]))
    jobs = []
    for n in range(3):
        Path(f"{n}.csv").write_text(f"trace,label,note\nt{n},fail,\nt3,fail,note of {n}")
        jobs.append(subprocess.Popen([sys.executable, "-m", "wmo_core", "label", f"{n}.csv"]))
    assert [job.wait() for job in jobs] == [0] * 3
    assert counts(wmo("audit", "--json").json) == (0, 4, 0)
    kept = Path(".wmo/models/default/labels.sqlite").read_bytes()
    assert all(f"note of {n}".encode() in kept for n in range(3))


def test_damaged_or_newer_labels_are_an_error_and_are_left_alone(wmo, world):
    label(wmo, fail("t0"))
    file = Path(".wmo/models/default/labels.sqlite")
    database = sqlite3.connect(file)
    database.execute("PRAGMA user_version = 99")
    database.close()
    assert "newer wmo" in label(wmo, fail("t1")).err
    file.write_text("not a database" * 100)
    assert "is damaged" in label(wmo, fail("t1")).err
    assert file.read_text() == "not a database" * 100


def test_a_judge_is_checked_against_people(wmo):
    audited(wmo, right=2, wrong=1)
    label(wmo, fail("t0"), {"trace": "t1", "label": "pass"}, fail("t2"))
    for flags in ([], ["--judge", "policy.py:judge"]):
        said = wmo("judge", "check", *flags).out
        assert "agrees with people's labels on 2 of 3" in said
        assert "t0: a person failed it, judged 1" in said


def test_a_finding_is_found_by_part_of_its_name_and_others_are_left_out(wmo, endpoint):
    endpoint.script = librarian
    audited(wmo, right=3, wrong=2)
    label(wmo, fail("t0", expected="none", note="renewed a held book"))
    assert wmo(*RUN, "--finding", "AGAIN").json["tasks"] == 4
    assert "several findings" in wmo(*RUN, "--finding", "renewed").err
    unknown = wmo(*RUN, "--finding", "late refund")
    assert unknown.status == 2 and "renewed a held book" in unknown.err


def test_labels_from_python(world):
    Path("labels.csv").write_text(CLEAN, encoding="utf-8")
    assert (api.label("labels.csv").changed, api.label("labels.csv").changed) == (2, 0)


def test_the_command_keeps_the_contract(world):
    Path("labels.csv").write_text(CLEAN, encoding="utf-8")
    check_command("label", ["labels.csv"], context=Context())


@pytest.fixture
def one_member(wmo):
    """Every write names the same member. A judge objects to the second."""
    parts = []
    for loan in ("L1", "L2", "L3"):
        renewing = asks("renew_loan", {"ok": loan}, member="M1", loan_id=loan)
        parts += [user(f"Renew {loan}."), renewing]
    others = [asks("place_hold", {"ok": 8}, member="M2", loan_id="L8")]
    others += [asks("flag_member", {"ok": 9}, member="M2")]
    wmo("build", "--file", save([log("t", *parts), log("other", user("Hold L8."), *others)]))
    Path("not.py").write_text(
        "def judge(task, episode):\n"
        "    made = [step.action.arguments.get('loan_id') for step in episode.steps]\n"
        "    return {'criteria': {f'renewed {one}': one not in made for one in ('L2', 'L3')}}"
    )


def failed_tasks():
    return [task for task in tasks() if task.label == "failed" and not task.guard]


@pytest.mark.parametrize("expected", ["flag_member(member='M1')", "none"])
def test_calls_that_could_replace_several_turns_are_never_put_on_a_guess(wmo, one_member, expected):
    label(wmo, fail("t", expected=expected))
    assert failed_tasks() == []
    wmo("audit", "--judge", "not.py:judge")
    assert [task.instruction for task in failed_tasks()] == ["Renew L2."]


def test_of_two_mistakes_a_task_demands_and_claims_only_the_first(wmo, one_member):
    wmo("audit", "--judge", "not.py:judge")
    holds = "place_hold(member='M1', loan_id='L3'); place_hold(member='M1', loan_id='L2')"
    label(wmo, fail("t", expected=holds))
    [task] = failed_tasks()
    assert [call.arguments["loan_id"] for call in task.expected] == ["L2"]
    assert task.findings == ["renewed L2"]


def test_a_note_of_one_very_long_word_is_a_finding_like_any_other(wmo, world):
    label(wmo, fail("t1", note="x" * 1_000_000))
    assert len(wmo("audit", "--json").json["findings"][0]["name"]) == 1_000_000
