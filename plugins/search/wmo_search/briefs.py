"""The evidence in words: the goal, each failure, and the brief that joins them."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from statistics import fmean
from string import Template

from wmo_core import Episode, Evidence, Outcome, SearchOptions, Subject, Task
from wmo_search.records import headline

MOST_FAILURES = 50
FAILURES_IN_A_BRIEF, ATTEMPTS_IN_A_BRIEF = 6, 12
_GOAL = Template(files("wmo_search").joinpath("goal.md").read_text(encoding="utf-8"))
_BRIEF = Template(files("wmo_search").joinpath("brief.md").read_text(encoding="utf-8"))
_AIM = Template(
    ' Do so by mending this finding of an audit: "$finding". The tasks that list it show the '
    "mistake. The others guard what already works: break none, but a gain there alone is not kept."
)


@dataclass(frozen=True)
class Failure:
    """An outcome to learn from. Where a benchmark is run whole, it has no `task` of ours."""

    outcome: Outcome
    task: Task | None = None

    def account(self, width: int) -> str:
        """The task, each step with the rung that answered, and the verdict.

        `width` is the length of a line, and the number of lines grows with it.
        """
        outcome = self.outcome
        result = f"error: {outcome.error}" if outcome.error else f"score {outcome.score:g}"
        lines = [f"## {headline(outcome.task_id)} ({headline(result, width)})"]
        if self.task:
            lines += _task_lines(self.task, width)
        if outcome.episode:
            lines += _episode_lines(outcome.episode, width)
        if outcome.criteria:
            lines.append(f"Criteria: {headline(_lowest_first(outcome.criteria), 2 * width)}")
        if outcome.reason:
            lines.append(f"Why: {outcome.reason[: 4 * width]}")
        return "\n".join(lines)


def failures(evidence: Evidence) -> list[Failure]:
    """Unbounded scores have no full marks, so a whole benchmark's tasks go worst first."""
    if evidence.tasks:
        tasks = {task.task_id: task for task in evidence.tasks}
        return [Failure(one, tasks[one.task_id]) for one in evidence.failures[:MOST_FAILURES]]

    def merit(outcome: Outcome) -> float:
        score = outcome.score or 0
        return -score if (outcome.metric or evidence.metric) == "min" else score

    return [Failure(one) for one in sorted(evidence.outcomes, key=merit)[:MOST_FAILURES]]


def goal(subject: Subject, options: SearchOptions, rules: Sequence[str]) -> str:
    """What is wanted, and within which limits. `rules` are those of the subject's kind."""
    if options.objective == "cost":
        aim = f"Make this {subject.kind} cheaper to run, without lowering its score."
    elif subject.metric == "max":
        aim = f"Raise the score of this {subject.kind}."
    else:
        aim = f"Lower the score of this {subject.kind}."
    if subject.finding and options.objective == "score":
        aim += _AIM.substitute(finding=headline(subject.finding, 400))
    limits = []
    if subject.targets:
        limits.append(f"Only these paths may change: {headline(', '.join(subject.targets), 1000)}")
    if subject.protected:
        limits.append(f"These may not: {headline(', '.join(subject.protected), 1000)}")
    text = _GOAL.substitute(
        aim=f"{aim} {subject.goal}".strip(), limits="\n".join([*limits, *rules])
    )
    return text.strip()


def brief(evidence: Evidence, failures: Sequence[Failure]) -> str:
    attempts = [
        f"- {one.id}, {one.status}: {headline(one.hypothesis, 300)} ({headline(one.reason, 300)})"
        for one in evidence.earlier[1:][-ATTEMPTS_IN_A_BRIEF:]
    ]
    accounts = [failure.account(width=400) for failure in failures[:FAILURES_IN_A_BRIEF]]
    if means := _mean_criteria(evidence.outcomes):
        overview = headline(_lowest_first(means), 2000)
        accounts.insert(0, f"Its mean for each of the judge's criteria, from 0 to 1: {overview}")
    return _BRIEF.substitute(
        goal=evidence.goal,
        failures="\n\n".join(accounts) or "It failed none of the tasks that it played.",
        earlier="\n".join(attempts) or "None.",
    )


def _mean_criteria(outcomes: Sequence[Outcome]) -> dict[str, float]:
    scores = defaultdict(list)
    for outcome in outcomes:
        for name, score in outcome.criteria.items():
            scores[name].append(score)
    return {name: fmean(given) for name, given in scores.items()}


def _lowest_first(criteria: Mapping[str, float]) -> str:
    names = sorted(criteria, key=criteria.__getitem__)
    return "; ".join(f"{name} {criteria[name]:.3g}" for name in names)


def _task_lines(task: Task, width: int) -> list[str]:
    lines = []
    if task.findings:
        lines.append(f"Findings: {headline('; '.join(task.findings), width)}")
    if task.variables:
        values = json.dumps(task.variables, ensure_ascii=False)
        lines.append(f"Variables: {headline(values, width)}")
    most_messages = width // 200
    for message in task.history[-most_messages:]:
        if message.content:
            lines.append(f"Earlier, {message.role}: {headline(message.content, width)}")
    return [*lines, f"Task: {headline(task.instruction, 2 * width)}"]


def _episode_lines(episode: Episode, width: int) -> list[str]:
    lines = []
    most_steps = width // 40
    for step in episode.steps[:most_steps]:
        call = f"{step.action.name} {json.dumps(step.action.arguments, ensure_ascii=False)}"
        source = step.observation.metadata.get("source", "real")
        lines.append(f"Call: {headline(call, width)}")
        lines.append(f"Result ({source}): {headline(step.observation.content, width)}")
    return [*lines, f"Answer: {headline(episode.answer, width)}"]
