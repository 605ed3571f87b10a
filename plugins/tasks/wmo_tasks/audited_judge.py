"""Judge a task that was cut from an audited trace."""

import threading
from collections.abc import Iterator, Sequence

from wmo_core import Context, Episode, Judge, Step, Task, UsageError, Verdict, World, anchored
from wmo_tasks.label_store import read_labels
from wmo_tasks.remembered_judges import load_judge
from wmo_tasks.rules.judge import RulesJudge
from wmo_tasks.whole_conversation import played_so_far, users_opening, with_steps_first


class AuditedJudge:
    """The lowest score of the task's own checks, the audit's judges and the user's `others`."""

    def __init__(self, context: Context, world: World | None, others: Sequence[str]) -> None:
        self._context = context
        self._remembered = read_labels(world, judgements=False).judges if world else {}
        self._idle = {tool.name for tool in world.tools if tool.effect == "none"} if world else ()
        self._others = [anchored(spec) for spec in others if spec != "auto"]
        self._lock = threading.Lock()
        self._loaded: dict[str, Judge] = {}

    def judge(self, task: Task, episode: Episode) -> Verdict:
        if task.must_act and all(map(self._only_routes, episode.steps)):
            return Verdict(score=0.0, reason="it made no call, and this request needs some")
        if not episode.steps and not episode.answer.strip():
            return Verdict(score=0.0, reason="it said nothing, and did nothing")
        called = {step.action.name for step in episode.steps}
        if dropped := [name for name in task.follow_up_writes if name not in called]:
            reason = f"it never called {dropped[0]}, which a later request of the user's needs"
            return Verdict(score=0.0, reason=reason)
        verdicts = []
        for verdict in self._verdicts(task, episode):
            verdicts.append(verdict)
            if verdict.score == 0:  # that settles it, so later judges are not paid for
                criteria = Verdict.criteria_of(verdicts)
                return Verdict(score=0.0, reason=verdict.reason, criteria=criteria)
        scores = [verdict.score for verdict in verdicts if verdict.score is not None]
        return Verdict(
            score=min(scores) if len(scores) == len(verdicts) else None,
            reason="; ".join(verdict.reason for verdict in verdicts if verdict.reason),
            criteria=Verdict.criteria_of(verdicts),
        )

    def _only_routes(self, step: Step) -> bool:
        """Whether it is a hand-off or the like, which the agent's own framework carried out."""
        return step.action.name in self._idle and step.observation.metadata.get("source") == "agent"

    def _verdicts(self, task: Task, episode: Episode) -> Iterator[Verdict]:
        for spec in task.judges:
            judge = self._trusted_judge(spec)
            if isinstance(judge, RulesJudge):
                judge = judge.after(task.history)
            verdict = Verdict.of(judge, *played_so_far(task, episode))
            yield verdict
            if verdict.score:
                informed = _verdict_with_skipped_lookups(judge, task, episode)
                if informed is not None:
                    yield informed
        if task.expected is not None or task.outputs or task.gold:
            yield Verdict.of(self._load("auto"), task, episode)
        for spec in self._others:
            if spec not in task.judges:
                yield Verdict.of(self._load(spec), task, episode)

    def _trusted_judge(self, spec: str) -> Judge:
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
                self._loaded[spec] = load_judge(self._context, spec, self._remembered.get(spec))
            return self._loaded[spec]


def _verdict_with_skipped_lookups(judge: Judge, task: Task, episode: Episode) -> Verdict | None:
    """The failing verdict, if any, once the judge also sees the look-ups that the agent skipped.

    A judge can tell that a refund was late only from the order, so an agent that never read the
    order would pass. There is no such verdict if the judge objects to the look-ups themselves.
    """
    made = {step.action.key() for step in episode.steps if not step.observation.failed}
    skipped = [step for step in task.lookups if step.action.key() not in made]
    wrote = any(step.action.name not in (task.harmless or []) for step in episode.steps)
    if not (skipped and wrote):
        return None

    def after_the_lookups(played: Episode) -> Verdict:
        return Verdict.of(judge, *played_so_far(task, with_steps_first(skipped, played)))

    informed = after_the_lookups(episode)
    if informed.score in (None, 1):
        return None
    doing_nothing = Episode(messages=users_opening(episode))
    if after_the_lookups(doing_nothing).score != 1:
        return None
    return informed.model_copy(update={"reason": f"{informed.reason} (it did not look first)"})
