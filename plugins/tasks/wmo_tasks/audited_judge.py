"""Judge a task that was cut from an audited trace."""

import threading
from collections.abc import Iterator, Sequence

from wmo_core import Context, Episode, Judge, Task, UsageError, Verdict, World
from wmo_tasks.auditing import load_judge
from wmo_tasks.labels import anchored, read_labels
from wmo_tasks.whole import played_so_far, with_steps_first


class AuditedJudge:
    """The lowest score of the task's own checks, the audit's judges and the user's `others`."""

    def __init__(self, context: Context, world: World | None, others: Sequence[str]) -> None:
        self._context = context
        self._remembered = list(read_labels(world).judges) if world else []
        self._others = [anchored(spec) for spec in others if spec != "auto"]
        self._lock = threading.Lock()
        self._loaded: dict[str, Judge] = {}

    def judge(self, task: Task, episode: Episode) -> Verdict:
        if task.must_act and not episode.steps:
            return Verdict(score=0.0, reason="it made no call, and this request needs some")
        if not episode.steps and not episode.answer.strip():
            return Verdict(score=0.0, reason="it said nothing, and did nothing")
        verdicts = []
        for verdict in self._verdicts(task, episode):
            if verdict.score == 0:  # that settles it, so later judges are not paid for
                return verdict
            verdicts.append(verdict)
        scores = [verdict.score for verdict in verdicts if verdict.score is not None]
        reason = "; ".join(verdict.reason for verdict in verdicts if verdict.reason)
        return Verdict(score=min(scores) if len(scores) == len(verdicts) else None, reason=reason)

    def _verdicts(self, task: Task, episode: Episode) -> Iterator[Verdict]:
        for spec in task.judges:
            verdict = Verdict.of(self._audits(spec), *played_so_far(task, episode))
            yield verdict
            if verdict.score and (informed := _had_it_looked(self._audits(spec), task, episode)):
                yield informed
        if task.expected is not None or task.outputs or task.gold:
            yield Verdict.of(self._load("auto"), task, episode)
        for spec in self._others:
            if spec not in task.judges:
                yield Verdict.of(self._load(spec), task, episode)

    def _audits(self, spec: str) -> Judge:
        """A tasks file is data, so a judge that only the file names is never run."""
        trusted = [*self._remembered, *self._others]
        if spec in trusted:
            return self._load(spec)
        file_and_name = spec.rpartition("/")[2]
        if moved := [known for known in trusted if known.endswith(f"/{file_and_name}")]:
            return self._load(moved[0])
        raise UsageError(
            f"the tasks are judged by {spec}, which their world does not remember. "
            "Run wmo tasks again, or give that judge with --judge."
        )

    def _load(self, spec: str) -> Judge:
        with self._lock:
            if spec not in self._loaded:
                self._loaded[spec] = load_judge(self._context, spec)
            return self._loaded[spec]


def _had_it_looked(judge: Judge, task: Task, episode: Episode) -> Verdict | None:
    """The verdict on a write that was made blind, once the judge sees what the trace had read.

    A judge can tell that a refund was late only from the order. There is no such verdict if the
    judge objects to those look-ups themselves.
    """
    made = {step.action.key() for step in episode.steps if not step.observation.failed}
    skipped = [step for step in task.lookups if step.action.key() not in made]
    wrote = any(step.action.name not in (task.harmless or []) for step in episode.steps)
    if not (skipped and wrote):
        return None
    informed = Verdict.of(judge, *played_so_far(task, with_steps_first(skipped, episode)))
    if informed.score in (None, 1):
        return None
    only_looking = Episode(messages=[m for m in episode.messages[:1] if m.role == "user"])
    if Verdict.of(judge, *played_so_far(task, with_steps_first(skipped, only_looking))).score != 1:
        return None
    return Verdict(score=informed.score, reason=f"{informed.reason} (it did not look first)")
