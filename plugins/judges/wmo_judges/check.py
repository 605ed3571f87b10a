"""`wmo judge check`: does a judge say what the real environment said?"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from wmo_core import (
    Context,
    Episode,
    Judge,
    Meter,
    Report,
    Task,
    Tasks,
    Trace,
    UsageError,
    Verdict,
    Worlds,
    as_finished,
    positive,
)

SHOWN = 20


class Comparison(BaseModel):
    """What the judge said of one trace, beside its recorded reward."""

    trace: str
    reward: float | None
    successful: bool
    score: float | None
    reason: str


class RewardedTrace(NamedTuple):
    """A trace with a reward, the task that it was given, and whether the reward is a pass."""

    trace: Trace
    task: Task
    successful: bool


class CheckCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("--name", help="the world, if there are several")
        parser.add_argument(
            "--judge", action="append", metavar="SPEC", help="auto by default; repeat to combine"
        )
        parser.add_argument("--model", metavar="SPEC", help="the model of a judge that needs one")
        parser.add_argument(
            "--tasks",
            type=Path,
            metavar="TASKS.jsonl",
            help="judge by these tasks, each with a trace's id or group as its task_id",
        )
        parser.add_argument("--concurrency", type=positive(int), default=4, metavar="N")
        parser.add_argument("--max-usd", type=positive(float), metavar="X")

    def run(self, args: Namespace) -> Report:
        context = self._context
        if args.model:
            context.service(Meter).assign("judge", args.model)
        if args.max_usd:
            context.service(Meter).open_account(None, max_usd=args.max_usd)
        specs = args.judge or ["auto"]
        if len(specs) == 1:
            judge = context.create(Judge, specs[0])
        else:
            judge = context.create(Judge, "all", judges=specs)
        cases = self._cases(args.name, args.tasks)

        def compare(index: int) -> tuple[int, Comparison]:
            return index, _compare(judge, cases[index])

        results: dict[int, Comparison] = {}
        with closing(as_finished(compare, range(len(cases)), args.concurrency)) as finished:
            for index, result in finished:
                results[index] = result
                context.say(f"Judged {len(results):,} of {len(cases):,} traces", passing=True)
        return report([results[index] for index in sorted(results)])

    def _cases(self, name: str | None, path: Path | None) -> list[RewardedTrace]:
        world = self._context.service(Worlds).open(name, model=False)
        tasks = self._context.service(Tasks)
        cases = [RewardedTrace(*case) for case in tasks.rewarded(world)]
        if not cases:
            raise UsageError(
                f'no trace of the world "{world.name}" has a reward to compare a judge with. '
                "Build a world from traces that do."
            )
        if path is None:
            return cases
        chosen = _with_the_users_tasks(cases, tasks.load(path))
        if not chosen:
            raise UsageError(
                f"no task in {path} is about a trace with a reward. Give each the id of its trace "
                f'as its task_id, such as "{cases[0].trace.trace_id}".'
            )
        return chosen


def _with_the_users_tasks(
    cases: Sequence[RewardedTrace], tasks: Sequence[Task]
) -> list[RewardedTrace]:
    """The traces that one of the tasks is about, each with that task in place of its own."""
    by_id = {task.task_id: task for task in tasks}
    chosen = []
    for trace, mined, successful in cases:
        task = by_id.get(trace.trace_id) or by_id.get(trace.group or "") or by_id.get(mined.task_id)
        if task is not None:
            task = task.with_defaults(
                harmless=mined.harmless, free_text=mined.free_text, unordered=mined.unordered
            )
            chosen.append(RewardedTrace(trace, task, successful))
    return chosen


def _compare(judge: Judge, case: RewardedTrace) -> Comparison:
    verdict = Verdict.of(judge, case.task, episode_of(case.trace))
    return Comparison(
        trace=case.trace.trace_id,
        reward=case.trace.reward,
        successful=case.successful,
        score=verdict.score,
        reason=verdict.reason,
    )


def episode_of(trace: Trace) -> Episode:
    said = [m.content for m in trace.messages if m.role == "assistant" and m.content]
    return Episode(messages=trace.messages, steps=trace.steps, answer=said[-1] if said else "")


def report(results: Sequence[Comparison]) -> Report:
    """A judge passes a trace by giving it a full score."""
    unjudged = [result for result in results if result.score is None]
    judged = [result for result in results if result.score is not None]
    wrong = [result for result in judged if (result.score == 1) != result.successful]
    agree = len(judged) - len(wrong)
    false_fails = len([result for result in wrong if result.successful])
    false_passes = len(wrong) - false_fails
    data = {
        "traces": len(results),
        "agree": agree,
        "false_passes": false_passes,
        "false_fails": false_fails,
        "disagreements": [result.model_dump() for result in wrong],
        "unjudged": [result.model_dump() for result in unjudged],
    }
    lines = [
        f"The judge agrees with the reward on {agree:,} of {len(results):,} traces. "
        f"False passes: {false_passes:,}. False fails: {false_fails:,}."
    ]
    for result in wrong[:SHOWN]:
        reason = " ".join(result.reason.split())
        lines.append(
            f"  {result.trace}: reward {result.reward:g}, judged {result.score:g}: {reason}"
        )
    if len(wrong) > SHOWN:
        lines.append(f"  and {len(wrong) - SHOWN:,} more, which --json lists.")
    if unjudged:
        first = unjudged[0]
        lines.append(f"It could not judge {len(unjudged):,}, such as {first.trace}: {first.reason}")
    return Report(data, "\n".join(lines), exit_status=0 if judged else 1)
