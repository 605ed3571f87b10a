"""Aiming a run at a finding, and what a verdict says of each finding."""

import pytest

from simulation import UNKNOWN, Lab, PassFail, edits, effect
from wmo_core import JudgeCheck, Ledger, Optimizer, Outcome, Receipt, SearchOptions, UsageError

EDITED = {"edits": "1 1\n"}
LATE, RUDE = "late refund", "rude reply"


def lab_of(root, script, *, late, passed, rude=0):
    """`script(edited, kind, number)` gives a score, or an outcome's fields."""
    kinds = [LATE] * late + [RUDE] * rude + ["passed"] * passed
    world = PassFail(0, len(kinds))
    for task, kind in zip(world.tasks, kinds, strict=True):
        task.label, task.findings = ("passed", []) if kind == "passed" else ("failed", [kind])
        task.outputs = [task.task_id]

    def play(candidate, task):
        number = int(task.task_id.rpartition("-")[2])
        result = script(bool(effect(candidate)), kinds[number], number)
        fields = result if isinstance(result, dict) else {"score": result}
        return Outcome(task_id=task.task_id, **fields)

    world.play = play
    return Lab(root, world, {"edits": edits(1)})


def mends(edited, kind, number):
    return kind == "passed" or (edited and kind == LATE)


def aimed(lab):
    return lab.subject(finding=LATE)


def rows(run):
    return [(one.name, one.tasks, one.before, one.after) for one in run.proof.findings]


def parts(lab, run):
    """How many of each split's tasks have a finding, and how many have none."""
    failed = {task.task_id for task in lab.world.tasks if task.findings}
    counts = {}
    for name, groups in lab.context().service(Ledger).plan(run.run)["split"].items():
        ids = {task_id for group in groups for task_id in group}
        counts[name] = len(ids & failed), len(ids - failed)
    return counts


def test_a_verdict_gives_each_finding_and_the_guards_before_and_after(tmp_path):
    run = lab_of(tmp_path, mends, late=10, rude=4, passed=6).prove(EDITED)
    assert run.improved and run.finding is None
    assert rows(run) == [(LATE, 10, 0, 1), (RUDE, 4, 0, 0), ("passed traces", 6, 1, 1)]
    assert [one.guard for one in run.proof.findings] == [False, False, True]
    assert run.result.splitlines()[1:] == [
        'Finding "late refund": from 0% to 100% on 10 tasks.',
        'Finding "rude reply": from 0% to 0% on 4 tasks.',
        "Passed traces, which guard the rest: from 100% to 100% on 6 tasks.",
    ]


def test_an_aimed_verdict_names_broken_guards_and_what_was_not_played(tmp_path):
    def script(edited, kind, number):
        return mends(edited, kind, number) and not (edited and number == 19)

    lab = lab_of(tmp_path, script, late=12, passed=8)
    run = lab.prove(EDITED, aimed(lab))
    assert (run.verdict, run.finding) == ("better", LATE)
    assert 'both in all and on those of the finding "late refund"' in run.result
    assert "Caution: it broke 1 guarding task (task-19)" in run.result
    assert "Other findings' tasks were not played" in run.result


@pytest.mark.parametrize(
    ("mended", "cause", "said"),
    [
        (0, "elsewhere", 'no gain on the finding "late refund": its lead comes from other tasks'),
        (2, "luck", 'proven in all, but not on the finding "late refund"'),
    ],
)
def test_a_gain_from_elsewhere_proves_nothing_of_the_finding(tmp_path, mended, cause, said):
    def script(edited, kind, number):
        return edited and (kind == "passed" or number < mended)

    lab = lab_of(tmp_path, script, late=8, passed=16)
    assert lab.prove(EDITED).improved
    run = lab.prove(EDITED, aimed(lab), required="better")
    assert (run.improved, run.meets_requirement, run.proof.cause) == (False, False, cause)
    assert said in run.result and "Proven" not in run.result


def test_a_mended_finding_does_not_outweigh_broken_guards(tmp_path):
    lab = lab_of(tmp_path, lambda edited, kind, _: edited == (kind == LATE), late=8, passed=8)
    run = lab.prove(EDITED, aimed(lab))
    assert not run.improved and "it broke 8 guarding tasks" in run.result


def test_a_pass_that_is_in_doubt_mends_nothing(tmp_path):
    def script(edited, kind, number):
        if edited and number < 6:
            return {"score": 1, "episode": UNKNOWN}
        return mends(edited, kind, number)

    run = lab_of(tmp_path, script, late=8, passed=2).prove(EDITED, k=2)
    assert rows(run)[0] == (LATE, 8, 0, 0.25)
    assert "from 0% to 25% on 8 tasks; doubt over 6 counts against it" in run.result


def test_a_conversation_counts_once_with_its_worst_turn(tmp_path):
    lab = lab_of(tmp_path, lambda edited, _, n: edited and n != 0, late=8, passed=0)
    for number, task in enumerate(lab.world.tasks):
        task.start = task.group = f"trace-{number // 2}"
        task.gold, task.label = ["It keeps the deadline."], "failed"
    run = lab.prove(EDITED)
    assert rows(run) == [(LATE, 4, 0, 0.75)]
    assert "no passed trace was in the proof" in run.result


@pytest.mark.parametrize(
    ("late", "passed", "options"),
    [(7, 1, {}), (7, 150, {}), (20, 300, {"max_tasks": 20})],
)
def test_every_split_gets_enough_of_the_finding(tmp_path, late, passed, options):
    lab = lab_of(tmp_path, mends, late=late, passed=passed)
    run = lab.optimize(aimed(lab), **options)
    counts = parts(lab, run)
    assert counts["test"][0] >= 5 and counts["train"][0] and counts["validation"][0]
    assert sum(map(sum, counts.values())) == options.get("max_tasks", late + passed)
    assert run.improved


def test_a_comparison_of_a_few_tasks_keeps_the_findings_and_some_guards(tmp_path):
    lab = lab_of(tmp_path, mends, late=8, passed=200)
    run = lab.prove(EDITED, aimed(lab), max_tasks=12)
    assert run.improved and parts(lab, run)["test"] == (6, 6)


def test_a_proposer_is_told_the_finding_and_shown_its_failures_among_many_guards(tmp_path):
    lab, seen = lab_of(tmp_path, lambda _, kind, n: kind != LATE and n % 2, late=7, passed=200), []
    lab.proposers = {"spy": lambda parent, evidence: seen.append(evidence)}
    lab.optimize(aimed(lab))
    assert 'mending this finding of an audit: "late refund"' in seen[0].goal
    assert "Findings: late refund" in seen[0].brief


def test_screening_drops_a_candidate_that_gains_only_on_the_guards(tmp_path):
    lab = lab_of(tmp_path, lambda edited, kind, _: edited and kind != LATE, late=12, passed=12)
    run = lab.optimize(aimed(lab))
    assert run.candidates[1].status == "dropped" and run.proof is None
    assert "no better on the finding" in run.candidates[1].reason


def test_too_few_tasks_of_the_finding_are_told_before_any_is_played(tmp_path):
    lab = lab_of(tmp_path, lambda edited, *_: edited, late=4, passed=24)
    options = SearchOptions(proposer=["edits"])
    assert not lab.context().service(Optimizer).estimate(aimed(lab), options).provable
    assert 'too few tasks of the finding "late refund"' in lab.said[0] and not lab.played
    searched, compared = lab.optimize(aimed(lab)), lab.prove({"edits": "2 1\n"}, aimed(lab))
    for run in (searched, compared):
        assert not run.improved and "too few tasks of the finding" in run.result


def test_a_finding_that_no_task_has_is_refused(tmp_path):
    lab = lab_of(tmp_path, mends, late=0, passed=8)
    with pytest.raises(UsageError, match='no task has the finding "late refund"'):
        lab.prove(EDITED, aimed(lab))


@pytest.mark.parametrize(
    ("role", "check", "said"),
    [
        ("judge", None, "has not been checked. Label some traces in wmo dashboard"),
        (
            "judge",
            JudgeCheck(judge="llm", traces=20, agree=18, false_passes=2),
            "agreed with people's labels on 18 of 20 traces, and passed 2 that had failed.",
        ),
        ("agent", None, None),
    ],
)
def test_a_verdict_says_whether_its_model_judge_was_checked(tmp_path, role, check, said):
    lab = lab_of(tmp_path, mends, late=20, passed=10)
    stopped = lab.prove(EDITED, lab.subject(judge_check=check), max_rollouts=16, concurrency=1)
    assert stopped.status == "interrupted"
    lab.context().service(Ledger).save_receipt(Receipt(model="a:b", role=role, run=stopped.run))
    run = lab.resume(max_rollouts=100)
    assert (run.unchecked_judge, run.judge_check) == (role == "judge" and not check, check)
    assert said in run.result if said else "model judge" not in run.result


def test_no_worse_is_refused_where_a_side_holds_most_of_a_finding(tmp_path):
    lab = lab_of(tmp_path, lambda *_: 1, late=12, passed=48)
    for number, task in enumerate(lab.world.tasks):
        task.instruction = f"Refund order R{7001 + number}."

    def holding(number):
        return {"rules": " ".join(f"R{7001 + one}" for one in range(number))}

    assert lab.prove(holding(4), required="no-worse").verdict == "no worse"
    with pytest.raises(UsageError, match="too few to test these findings: late refund"):
        lab.prove(holding(10), required="no-worse")
