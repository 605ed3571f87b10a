"""What proposers are told of a subject and of earlier runs, and what they never are."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from simulation import Lab, PassFail, Timing, edits, effect
from wmo_core import (
    Action,
    Briefing,
    Component,
    Episode,
    Evidence,
    Observation,
    Outcome,
    Proposal,
    Step,
    SubjectKind,
    hookimpl,
)


class Shown:
    """A proposer that keeps its latest evidence, with the folder as it then was."""

    def __init__(self, then=lambda parent, evidence: None):
        self._then = then

    def propose(self, parent, evidence):
        paths = [path for path in evidence.folder.rglob("*") if path.is_file()]
        self.files = {str(path.relative_to(evidence.folder)): path.read_text() for path in paths}
        self.evidence, self.manifest = evidence, json.loads(self.files["manifest.json"])
        self.everything = "\n".join([repr(replace(evidence, check=None)), *self.files.values()])
        return self._then(parent, evidence)


def shown_in(lab, subject=None, then=None, **options):
    shown = Shown(then) if then else Shown()
    lab.proposers = {"shown": shown}
    assert lab.optimize(subject, **options).status == "finished"
    return shown


@pytest.fixture
def searched(tmp_path):
    """A root with one search, whose second candidate was proven."""
    lab = Lab(tmp_path, PassFail(0, chances=[0]), {"edits": edits(0, 1)})
    lab.first = lab.optimize(max_candidates=2)
    assert lab.first.improved
    return lab


def test_a_later_run_is_told_what_was_tried_and_nothing_of_the_proof(searched):
    (searched.root / "project.md").write_text("Refunds need a reason.")
    shown, champion = shown_in(searched), searched.first.candidates[2]
    background = shown.evidence.background
    assert background in shown.evidence.brief
    assert "Refunds need a reason." in background
    assert "dropped: edit 1 (no " in background
    assert f"promising: edit 2 ({champion.screening})" in background
    assert shown.files[f"earlier-runs/{searched.first.run}/{champion.id}.diff"] == "edits"
    assert champion.proof not in shown.everything
    assert "champion" not in shown.everything


def test_a_run_that_trained_on_one_of_todays_test_tasks_is_forgotten(searched):
    trained = shown_in(searched).evidence.tasks[0]
    renamed = trained.model_copy(update={"task_id": "other", "group": "other"})
    assert shown_in(searched, searched.subject(holdout=[renamed])).evidence.background == ""


def test_more_tasks_keep_the_memory_and_another_subject_has_none(searched):
    assert shown_in(searched, searched.subject(name="another")).evidence.background == ""
    searched.world = PassFail(0, 90, chances=[0])
    assert "edit 2" in shown_in(searched).evidence.background


def test_a_comparison_is_not_recalled(tmp_path):
    lab = Lab(tmp_path, Timing(0), {})
    assert lab.prove({"edits": "1 0.5\n"}).improved
    assert shown_in(lab).evidence.background == ""


def test_notes_and_attempts_that_quote_a_held_out_task_are_left_out(tmp_path):
    lab = Lab(tmp_path, PassFail(0), {})
    trained = shown_in(lab).evidence.tasks
    held = next(task.task_id for task in lab.world.tasks if task not in trained)
    (tmp_path / "project.md").write_text(f"Be brief.\n\nMind {held} above all.")
    lab.proposers = {"p": lambda parent, evidence: Proposal(f"For {held}.", {"notes": "a"})}
    lab.optimize(max_candidates=1)
    shown = shown_in(lab)
    assert "Be brief." in shown.evidence.background
    assert "above all" not in shown.everything
    assert f"For {held}" not in shown.everything


def test_an_agents_overview_has_its_rate_its_causes_and_a_pass(tmp_path):
    world = PassFail(0)
    call = Step(action=Action(kind="tool_call", name="look"), observation=Observation(content="ok"))

    def play(candidate, task):
        number = int(task.task_id.removeprefix("task-"))
        if number % 2:
            reason = f'missing refund(id="A{number}"); never said "{number}; sorry"'
            return Outcome(task_id=task.task_id, score=0, reason=reason)
        return Outcome(task_id=task.task_id, score=1, episode=Episode(steps=[call], answer="Done."))

    world.play = play
    evidence = shown_in(Lab(tmp_path, world, {})).evidence
    failed, overview = len(evidence.failures), evidence.overview
    assert f"It passed {12 - failed} (" in overview
    assert f"- {failed}: missing refund\n- {failed}: never said …\n" in overview
    assert "Call: look {}\nResult (real): ok\nAnswer: Done." in overview


def test_a_rare_cause_gets_a_place_in_the_brief_beside_a_common_one(tmp_path):
    world, played = PassFail(0), []

    def play(candidate, task):
        played.append(task)
        reason = "was rude" if len(played) == 12 else f"missing refund(id={len(played)})"
        return Outcome(task_id=task.task_id, score=0, reason=reason)

    world.play = play
    brief = shown_in(Lab(tmp_path, world, {})).evidence.brief
    assert (brief.count("Why: was rude"), brief.count("Why: missing refund")) == (1, 3)


def test_the_noise_leaves_out_the_runs_of_a_proof(tmp_path):
    shown = Shown(edits(0.5))
    lab = Lab(tmp_path, Timing(0), {"shown": shown})
    run = lab.optimize(max_candidates=1)
    assert "one run, so the noise is not yet known" in shown.evidence.overview
    lab.resume(max_candidates=2)
    stages = [stage for name, stage, _ in lab.outcomes(run) if name == run.champion.id]
    screened = sum(stage.startswith("screen") for stage in stages)
    assert 1 < screened < len(stages)
    assert f"the median of {screened} runs" in shown.evidence.overview
    assert "better than the baseline (" in shown.evidence.overview


def test_the_scores_of_tasks_leave_out_the_runs_of_a_proof(tmp_path):
    world, shown = Timing(0), Shown(edits(0.5))

    def play(candidate, task):
        is_a_proof = int(task.task_id.removeprefix("run-")) > 20
        parts = [Outcome(task_id="part", score=99 if is_a_proof else 1)]
        return Outcome(task_id=task.task_id, score=1 - effect(candidate), parts=parts)

    world.play = play
    lab = Lab(tmp_path, world, {"shown": shown})
    assert lab.optimize(max_candidates=1).improved
    lab.resume(max_candidates=2)
    assert list(shown.evidence.scores.values()) == [{"part": 1}] * 2


@pytest.mark.parametrize(
    ("metric", "scores", "unit", "failed", "worst"),
    [
        ("max", [1, 0.5], "", [0.5], 0.5),
        ("min", [0.2, 3], "", [], 3),
        ("min", [0.2, 0.4], "", [], 0.4),
        ("max", [900, 0.5], "", [], 0.5),
        ("max", [0.5], "MB/s", [], 0.5),
    ],
)
def test_below_one_is_a_failure_only_where_one_is_full_marks(metric, scores, unit, failed, worst):
    outcomes = [Outcome(task_id=str(score), score=score, unit=unit) for score in scores]
    evidence = Evidence(subject="query", metric=metric, outcomes=outcomes)
    assert [one.score for one in evidence.failures] == failed
    assert evidence.worst_first[0].score == worst
    assert not evidence.flawless


def test_the_manifest_says_when_tasks_were_left_out(tmp_path):
    world = PassFail(0)
    for task in world.tasks:
        task.metadata = {"padding": "x" * 30_000}
    shown = shown_in(Lab(tmp_path, world, {}))
    about = shown.manifest["files"]["tasks.jsonl"]
    assert (about["cut"], about["rows"], about["of"]) == (True, 3, len(shown.evidence.tasks))
    assert not shown.manifest["files"]["tools.jsonl"]["cut"]


class Described(SubjectKind):
    def briefing(self, subject, parent, options):
        links = {name: subject.repository / name for name in ("data", "models")}
        text = f"It knows {len(subject.tasks)} tasks."
        return Briefing(text, {"more.txt": "More."}, ["z.py", "gone.py"], links)

    def identity(self, subject):
        return {}

    @hookimpl
    def wmo_subjects(self):
        return [Component("prompt", f"{Path(__file__)}:Described")]


def test_a_kind_adds_to_the_evidence_but_never_the_file_of_the_tasks(tmp_path):
    lab = Lab(tmp_path / "root", PassFail(0), {}, plugins=[Described()])
    files = {f"locale/{n}.po": "" for n in range(200)} | {"data/t.jsonl": "HELD OUT", "z.py": ""}
    lab.baseline = lab.store.commit(lab.baseline, files, "")
    subject = lab.subject(
        repository=tmp_path, task_sources=[tmp_path / "data/t.jsonl"], protected=["rules"]
    )
    shown = shown_in(lab, subject)
    evidence = shown.evidence
    assert f"It knows {len(evidence.tasks)} tasks." in evidence.brief
    assert evidence.focus[:3] == ["z.py", "edits", "locale/0.po"]
    assert {"more.txt", "parent/z.py"} <= shown.files.keys()
    assert sum(name.startswith("parent/") for name in shown.files) == 200
    assert evidence.links == {"models": tmp_path / "models"}
    assert evidence.withheld == ["data/t.jsonl"]
    assert "data/t.jsonl" not in {*evidence.focus, *evidence.rivals[lab.baseline.id].files}
    assert "HELD OUT" not in "".join(shown.files.values())
