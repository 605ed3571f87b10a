"""Judges made of other judges."""

import threading
from collections.abc import Mapping
from statistics import fmean

from pydantic import BaseModel

from wmo_core import Context, Episode, Judge, Task, UsageError, Verdict


class AutoJudge:
    """Every judge that the task holds something for."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        # The llm judge is built when first needed, since most tasks need no model.
        self._judges = {name: context.create(Judge, name) for name in ("tool-calls", "match")}

    def judge(self, task: Task, episode: Episode) -> Verdict:
        names = []
        if task.expected is not None:
            names.append("tool-calls")  # which checks the outputs too
        elif task.outputs:
            names.append("match")
        if task.gold:
            names.append("llm")
        if not names:
            reason = 'the task has no "expected", "outputs" or "gold" to judge by'
            return Verdict(score=None, reason=reason)
        return lowest({name: self._judge(name) for name in names}, task, episode)

    def _judge(self, name: str) -> Judge:
        with self._lock:
            if name not in self._judges:
                self._judges[name] = self._context.create(Judge, name)
            return self._judges[name]


class AllJudge:
    """The lowest score of several judges."""

    class Options(BaseModel):
        judges: list[str] = []

    def __init__(self, context: Context) -> None:
        specs = context.arg.split(",") if context.arg else context.options.judges
        specs = [spec.strip() for spec in specs if spec.strip()]
        if not specs or context.name in specs:
            raise UsageError(
                f"the judge {context.name} needs other judges to combine. "
                f"Write {context.name}:tool-calls,llm, or list them under [judge.{context.name}]."
            )
        self._judges = {spec: context.create(Judge, spec) for spec in specs}

    def judge(self, task: Task, episode: Episode) -> Verdict:
        return lowest(self._judges, task, episode)


class MeanJudge(AllJudge):
    """The mean score of several judges."""

    def judge(self, task: Task, episode: Episode) -> Verdict:
        verdicts = {name: Verdict.of(judge, task, episode) for name, judge in self._judges.items()}
        scores = [verdict.score for verdict in verdicts.values() if verdict.score is not None]
        score = fmean(scores) if len(scores) == len(verdicts) else None
        criteria = Verdict.criteria_of(verdicts.values(), fmean)
        return Verdict(score=score, reason=_reasons(verdicts), criteria=criteria)


def lowest(judges: Mapping[str, Judge], task: Task, episode: Episode) -> Verdict:
    """The lowest score, if all give one. A zero settles it, so later judges are not paid for."""
    verdicts = {}
    for name, judge in judges.items():
        verdicts[name] = Verdict.of(judge, task, episode)
        if verdicts[name].score == 0:
            break
    scores = [verdict.score for verdict in verdicts.values() if verdict.score is not None]
    score = min(scores) if len(scores) == len(verdicts) or 0 in scores else None
    criteria = Verdict.criteria_of(verdicts.values())
    return Verdict(score=score, reason=_reasons(verdicts), criteria=criteria)


def _reasons(verdicts: Mapping[str, Verdict]) -> str:
    if len(verdicts) == 1:
        return next(iter(verdicts.values())).reason
    return "\n".join(f"{name}: {v.reason or v.score}" for name, v in verdicts.items())
