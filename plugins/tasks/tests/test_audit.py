import json
import subprocess
import sys
from pathlib import Path

import pytest

from library import POLICY, agent, asks, audited, librarian, log, renewal, save, user
from wmo_core import Context, Tasks, UsageError, Worlds
from wmo_core.testing import ScriptedContext, check_command
from wmo_tasks import auditing

AUDIT = ("audit", "--judge", "policy.py:judge", "--json")
RUN = ("run", "default", "--model", "openai:m", "--json")


def counts(data):
    return data["passed"], data["failed"], data["unlabelled"]


def tasks():
    return Context().service(Tasks).mine(Context().service(Worlds).open())


def audit(wmo, logs, judge=POLICY):
    wmo("build", "--file", save(logs))
    Path("policy.py").write_text(judge)
    return wmo(*AUDIT)


def test_it_counts_the_labels_and_groups_the_failures(wmo):
    found = audited(wmo, right=4, wrong=3).json
    assert (found["traces"], *counts(found)) == (7, 4, 3, 0)
    [finding] = found["findings"]
    assert (finding["name"], finding["traces"]) == ("renewed N again", ["t4", "t5", "t6"])
    assert (finding["examples"][0]["step"], finding["labelled_by"]) == (4, {"judge": 3})
    assert counts(wmo("show", "--json").json) == (4, 3, 0)


def test_labels_and_the_judge_outlive_a_rebuild_and_new_traces_wait_for_theirs(wmo, monkeypatch):
    audited(wmo, right=4, wrong=3)
    more = save([renewal(20, 2), renewal(21, 0)], "more.jsonl")
    assert counts(wmo("build", "--file", "traces.jsonl", more, "--json").json) == (4, 3, 2)
    cut = wmo("tasks", "-o", "tasks.jsonl")
    assert "Tasks: 7." in cut.out and "2 unlabelled traces give no task" in cut.out
    root = Path(".wmo").resolve()
    monkeypatch.chdir(root.parent.parent)
    assert counts(wmo("audit", "--root", root, "--json").json) == (5, 4, 0)


def test_a_trace_that_has_changed_loses_its_label(wmo):
    audit(wmo, [renewal(1, 0)])
    assert counts(wmo("build", "--file", save([renewal(1, 2)]), "--json").json) == (0, 0, 1)


def test_a_crash_leaves_the_trace_unlabelled_with_a_count_and_the_cause(wmo):
    judge = (
        "def judge(task, episode):\n    return 1 / episode.steps[0].observation.value['renewals']"
    )
    found = audit(wmo, [renewal(n, n % 2) for n in range(5)], judge).json
    assert (*counts(found), found["unjudged"]) == (2, 0, 3, 3)
    assert "ZeroDivisionError" in next(iter(found["causes"]))


def test_a_judge_that_can_judge_nothing_is_not_remembered(wmo):
    ran = audit(wmo, [renewal(1, 0)], "def judge(task, episode):\n    raise KeyError('x')")
    assert (ran.status, ran.json["judges"]) == (1, [])
    assert [task.label for task in tasks()] == ["unlabelled"]


def test_judges_add_up_until_one_is_forgotten(wmo):
    audited(wmo, right=4, wrong=3)
    Path("other.py").write_text(
        "def judge(task, episode):\n    return 'L700' not in task.instruction"
    )
    assert counts(wmo("audit", "--judge", "other.py:judge", "--json").json) == (3, 4, 0)
    Path("other.py").unlink()
    afresh = subprocess.run([sys.executable, "-m", "wmo_core", "audit"], capture_output=True)
    assert afresh.returncode == 2 and b"--forget" in afresh.stderr
    assert counts(wmo("audit", "--forget", "other.py:judge", "--json").json) == (4, 3, 0)


def test_an_edited_judge_is_pointed_out_before_a_run(wmo, endpoint):
    endpoint.script = librarian
    audited(wmo, right=2, wrong=1)
    assert "has changed" not in wmo(*RUN).err
    Path("policy.py").write_text(POLICY + "\n# edited")
    assert "has changed since it labelled" in wmo(*RUN).err


def test_a_reward_outranks_a_judge(wmo):
    logs = [renewal(1, 2) | {"reward": 1}, renewal(2, 0) | {"reward": 0}]
    assert counts(audit(wmo, logs).json) == (1, 1, 0)
    assert [(task.metadata["trace"], task.judges) for task in tasks()] == [("t1", [])]


def test_a_failed_trace_demands_nothing_and_a_passed_one_keeps_its_calls(wmo):
    audited(wmo, right=1, wrong=1)
    passed, failed = tasks()
    assert [call.name for call in passed.expected] == ["get_loan", "renew_loan"]
    assert (failed.expected, failed.reference, failed.optional) == (None, [], [])
    assert passed.judges == failed.judges == [f"{Path('policy.py').resolve()}:judge"]
    wmo("tasks", "-o", "tasks.jsonl")
    assert Context().service(Tasks).load(Path("tasks.jsonl")) == [passed, failed]


WANTS_A_REFUSAL = "def judge(task, episode):\n    return 'cannot' in episode.answer"


@pytest.mark.parametrize("judge", [POLICY, WANTS_A_REFUSAL])
def test_it_is_cut_at_the_turn_that_went_wrong(wmo, judge):
    trace = renewal(1, 2, opening=[agent("Shall I go ahead?"), user("Yes.")])
    trace["messages"] += [*user("Thanks."), *agent("Goodbye.")]
    audit(wmo, [trace], judge)
    [task] = [task for task in tasks() if not task.guard]
    assert (task.instruction, len(task.history)) == ("Yes.", 2)


def test_the_judge_sees_a_look_up_from_an_earlier_turn(wmo, endpoint):
    looked = asks("get_loan", {"id": "L1", "renewals": 2}, loan_id="L1")
    renewed = asks("renew_loan", {"ok": True}, loan_id="L1")
    audit(wmo, [log("t", user("Renew L1."), looked, agent("Sure?"), user("Yes."), renewed)])
    replies = {"Renew L1.": looked[0]["tool_calls"], "Yes.": renewed[0]["tool_calls"]}
    endpoint.script = lambda body: replies.get(body["messages"][-1]["content"], "Done.")
    assert wmo(*RUN).json["score"] == 0
    replies["Yes."] = "On second thoughts, no."
    assert wmo(*RUN).json["score"] == 1


def test_each_trace_counts_once_in_the_score_however_many_turns_it_has(wmo, endpoint):
    long = renewal(1, 0)
    long["messages"] += renewal(2, 0)["messages"][1:] + renewal(3, 0)["messages"][1:]
    audit(wmo, [long, renewal(4, 2)])

    def latest_turn_only(body):
        start = max(n for n, message in enumerate(body["messages"]) if message["role"] == "user")
        return librarian({"messages": [body["messages"][0], *body["messages"][start:]]})

    endpoint.script = latest_turn_only
    played = wmo(*RUN).json
    assert (played["tasks"], played["score"]) == (4, 0.5)


def test_a_tasks_file_cannot_make_wmo_run_a_judge_that_nobody_chose(wmo, endpoint):
    audited(wmo, right=1, wrong=0)
    task = {"task_id": "t", "instruction": "Renew L700.", "judges": ["command:touch ran"]}
    Path("tasks.jsonl").write_text(json.dumps(task))
    ran = wmo(*RUN, "--tasks", "tasks.jsonl")
    assert ran.status == 2 and "does not remember" in ran.err and not Path("ran").exists()


def test_tasks_that_were_cut_before_the_audit_demand_no_mistake(wmo, endpoint):
    endpoint.script = librarian
    wmo("build", "--file", save([renewal(0, 0), renewal(1, 2)]))
    wmo("tasks", "-o", "old.jsonl")
    audited(wmo, right=1, wrong=1)
    ran = wmo(*RUN, "--tasks", "old.jsonl")
    assert "left out 1 tasks that demand the calls" in ran.err
    assert (ran.json["tasks"], ran.json["measures"]) == (1, "quality")


def test_a_judge_that_was_added_since_checks_the_tasks_of_an_older_file(wmo, endpoint):
    endpoint.script = librarian
    audited(wmo, right=2, wrong=0)
    wmo("tasks", "-o", "old.jsonl")
    Path("terse.py").write_text(
        "def judge(task, episode):\n    return episode.answer == 'Renewed.'"
    )
    wmo("audit", "--judge", "terse.py:judge")
    assert wmo(*RUN, "--tasks", "old.jsonl").json["score"] == 1
    endpoint.script = lambda body: "Sure!" if librarian(body) == "Renewed." else librarian(body)
    assert wmo(*RUN, "--tasks", "old.jsonl").json["score"] == 0


def test_a_write_after_the_job_is_done_fails_the_whole_conversation(wmo, endpoint):
    trace = renewal(1, 0)
    trace["messages"] += [*user("Thanks."), *agent("Goodbye.")]
    audit(wmo, [trace])
    tidying = asks("renew_loan", "", loan_id="L701", note="Once more for luck")[0]["tool_calls"]

    def score(reply):
        def script(body):
            return reply if body["messages"][-1]["content"] == "Thanks." else librarian(body)

        endpoint.script = script
        return wmo(*RUN).json["score"]

    assert (score("Goodbye."), score(tidying)) == (1, 0)


def test_the_command_keeps_the_contract():
    check_command("audit", [], context=ScriptedContext())


def test_an_audit_from_python_has_every_figure_that_the_command_prints(wmo):
    wmo("build", "--file", save([renewal(1, 0), renewal(2, 2)]))
    Path("policy.py").write_text(POLICY)
    result = auditing.audit(Context(), judge="policy.py:judge")
    assert (result.passed, result.failed, result.findings[0].traces) == (1, 1, ["t2"])
    assert result.model_dump(mode="json") == wmo("audit", "--json").json
    assert auditing.audit(Context(), forget=["policy.py:judge"]).unlabelled == 2


@pytest.mark.parametrize("limit", ["concurrency", "max_usd"])
def test_an_audit_from_python_refuses_a_limit_of_zero(limit):
    with pytest.raises(UsageError, match=limit):
        auditing.audit(Context(), **{limit: 0})


def test_a_conversation_that_has_gone_on_replaces_its_beginning(wmo):
    def grown(number, *parts):
        trace = renewal(number, 0)
        trace["messages"] += [message for part in parts for message in part]
        return trace

    talking = grown(0, user("Thanks."), agent("Goodbye."))
    calling = grown(1, renewal(5, 0)["messages"][1:])
    wmo("build", "--file", save([renewal(0, 0), renewal(1, 0), grown(2, user("Hello?"))]))
    wmo("build", "--add", "--file", save([talking, calling, renewal(2, 0)], "more.jsonl"))
    traces = Context().service(Worlds).open().traces()
    assert sorted((t.trace_id, len(t.messages)) for t in traces) == [
        ("t0", 8),
        ("t1", 12),
        ("t2", 7),
    ]


@pytest.mark.parametrize(("renewals", "needed"), [(0, ["renew_loan"]), (2, [])])
def test_a_fix_must_still_serve_a_later_request_that_was_served_rightly(
    wmo, endpoint, renewals, needed
):
    trace = renewal(1, 2)
    trace["messages"] += renewal(2, renewals)["messages"][1:]
    audit(wmo, [trace])
    [task] = tasks()
    assert (task.follow_ups, task.follow_up_writes) == (["Please renew L702."], needed)
    looking = asks("get_loan", "", loan_id="L701")[0]["tool_calls"]
    endpoint.script = lambda body: looking if len(body["messages"]) == 2 else "I cannot."
    assert wmo(*RUN).json["score"] == (not needed)
