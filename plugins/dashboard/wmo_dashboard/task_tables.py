"""A candidate beside the baseline on tasks. No task is called won that the gate would not count."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean

from wmo_core import Json, Outcome, Proof, RunSummary, Task, conversations_of
from wmo_dashboard.outcomes import RunOutcomes
from wmo_dashboard.results import (
    Change,
    Result,
    Row,
    Table,
    TaskKey,
    by_task,
    losses_first,
    place_of_stage,
)

_LATER_PROOF = "test:"  # and then its challenger and its opponent
_ROUNDING = 1e-9
_MEANINGS = {
    "test": "Played in the proof. One task can flip by luck: only the verdict rules that out.",
    "validation": "Played in screening. These steered the search, so they flatter its choice.",
    "train": "Shown to proposers, so they prove nothing.",
}


class TaskTables:
    def __init__(self, run: RunSummary, plan: Json, outcomes: RunOutcomes) -> None:
        self._run, self._plan, self._outcomes = run, plan, outcomes

    def of(self, candidate: str, *, episodes: bool = True) -> list[Table]:
        """Without `episodes`, a call that the world could not answer goes unseen."""
        baseline = self._run.baseline.id
        theirs = {} if candidate == baseline else self._outcomes.of(baseline, episodes=episodes)
        tables = []
        for stored, outcomes in self._outcomes.of(candidate, episodes=episodes).items():
            if stage := self.stage_named(stored):
                before = by_task(theirs.get(stored, []))
                rows = [
                    _row(TaskKey(stage, task), before.get(task, []), tries)
                    for task, tries in by_task(outcomes).items()
                ]
                proof = self._run.proof
                if proof and proof.candidate == candidate and stage == self.proof_stage:
                    rows = self._as_the_proof_counted(rows, proof)
                meaning = _MEANINGS[stage.partition(" ")[0]]
                tables.append(Table(stage, baseline, meaning, losses_first(rows)))
        return sorted(tables, key=lambda table: place_of_stage(table.stage))

    def outcomes_at(self, candidate: str, key: TaskKey) -> list[Outcome]:
        found = []
        for stored, outcomes in self._outcomes.of(candidate).items():
            if self.stage_named(stored) == key.stage:
                found += [outcome for outcome in outcomes if outcome.task_id == key.task]
        return found

    def stage_named(self, stored: str) -> str:
        """A stage's name on the pages, or "" for one that only measured the noise."""
        if stored.startswith(_LATER_PROOF):
            return self._later_proofs.get(stored, "")
        return stored if stored in _MEANINGS else ""

    @cached_property
    def proof_stage(self) -> str:
        """The stage that the run's verdict rests on."""
        if not (proof := self._run.proof):
            return ""
        if proof.candidate not in self._plan.get("finalists", [])[1:]:
            return "test"
        return self.stage_named(f"{_LATER_PROOF}{proof.candidate}:{self._run.baseline.id}")

    @cached_property
    def _later_proofs(self) -> dict[str, str]:
        """Each played its two sides afresh, so it is shown apart: as "test 2" and so on."""
        stages = dict.fromkeys(saved.stage for saved in self._outcomes.every(episodes=False))
        later = [stage for stage in stages if stage.startswith(_LATER_PROOF)]
        return {stage: f"test {number}" for number, stage in enumerate(later, 2)}

    def _as_the_proof_counted(self, rows: list[Row], proof: Proof) -> list[Row]:
        """It counts a conversation by its worst turn, and no pass that came of doing less."""
        if proof.fixed is None:  # the first release kept no names of tasks
            return rows
        names = self._conversations
        counted: Mapping[str, set[str]] = {
            "won": {names.get(task, task) for task in proof.fixed_tasks},
            "lost": {names.get(task, task) for task in proof.broken_tasks},
        }
        settled = []
        for row in rows:
            name = names.get(row.key.task, row.key.task)
            is_left_out = row.change in counted and name not in counted[row.change]
            change = "not counted" if is_left_out else row.change
            settled.append(replace(row, change=change, counted_as=name))
        return settled

    @cached_property
    def _conversations(self) -> dict[str, str]:
        """For each turn of an audited conversation, the id of its first."""
        tasks = [
            Task(task_id=one["task_id"], instruction="", start=one["start"], judges=one["judges"])
            for one in self._plan["subject"]["tasks"]
            if one.get("judges")
        ]
        return {t.task_id: turns[0].task_id for turns in conversations_of(tasks) for t in turns}


def _row(key: TaskKey, theirs: Sequence[Outcome], own: Sequence[Outcome]) -> Row:
    """Tries are paired as the gate pairs them, so one side's extra try changes nothing."""
    if not theirs:
        return Row(key, None, _result(own), "")
    tries = min(len(theirs), len(own))
    theirs, own = theirs[:tries], own[:tries]
    return Row(key, _result(theirs), _result(own), _change(theirs, own))


def _result(tries: Sequence[Outcome]) -> Result:
    """A candidate's own error is a 0, and the infrastructure's is no score."""
    scores = [outcome.score or 0.0 for outcome in tries if outcome.owner != "infrastructure"]
    return Result(tries, fmean(scores) if scores else None)


def _change(theirs: Sequence[Outcome], own: Sequence[Outcome]) -> Change:
    """A win must stand with all doubt going against it, and a loss with all going for it."""
    pairs = zip(theirs, own, strict=True)
    judged = [pair for pair in pairs if any(one.owner != "infrastructure" for one in pair)]
    if not judged:
        return "in doubt"
    theirs, own = zip(*judged, strict=True)
    if _mean(own, in_doubt=0) - _mean(theirs, in_doubt=1) > _ROUNDING:
        return "won"
    if _mean(theirs, in_doubt=0) - _mean(own, in_doubt=1) > _ROUNDING:
        return "lost"
    return "in doubt" if any(outcome.in_doubt for outcome in (*theirs, *own)) else "tied"


def _mean(tries: Sequence[Outcome], *, in_doubt: float) -> float:
    return fmean(in_doubt if outcome.in_doubt else outcome.score or 0.0 for outcome in tries)
