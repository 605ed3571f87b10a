"""`wmo judge check`: does a judge say what the real environment said?"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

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
    trace: str
    reward: float | None
    successful: bool
    score: float | None
    reason: str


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
        several = len(specs) > 1
        judge = (
            context.create(Judge, "all", judges=specs) if several else context.create(Judge, *specs)
        )
        cases = self._cases(args.name, args.tasks)

        def compare(index: int) -> tuple[int, Comparison]:
            trace, task, successful = cases[index]
            verdict = Verdict.of(judge, task, episode_of(trace))
            facts = {"trace": trace.trace_id, "reward": trace.reward, "successful": successful}
            return index, Comparison.model_validate(facts | verdict.model_dump())

        results: dict[int, Comparison] = {}
        with closing(as_finished(compare, range(len(cases)), args.concurrency)) as finished:
            for index, result in finished:
                results[index] = result
                context.say(f"Judged {len(results):,} of {len(cases):,} traces", passing=True)
        return report([results[index] for index in sorted(results)])

    def _cases(self, name: str | None, path: Path | None) -> list[tuple[Trace, Task, bool]]:
        world, tasks = self._context.service(Worlds).open(name), self._context.service(Tasks)
        cases = list(tasks.rewarded(world))
        if not cases:
            raise UsageError(
                f'no trace of the world "{world.name}" has a reward to compare a judge with. '
                "Build a world from traces that do."
            )
        if path is None:
            return cases
        own = {task.task_id: task for task in tasks.load(path)}
        chosen = []
        for trace, mined, successful in cases:
            if (
                task := own.get(trace.trace_id)
                or own.get(trace.group or "")
                or own.get(mined.task_id)
            ):
                task = task.with_defaults(
                    harmless=mined.harmless, free_text=mined.free_text, unordered=mined.unordered
                )
                chosen.append((trace, task, successful))
        if not chosen:
            raise UsageError(
                f"no task in {path} is about a trace with a reward. "
                f'Give each the id of its trace as its task_id, such as "{cases[0][0].trace_id}".'
            )
        return chosen


def episode_of(trace: Trace) -> Episode:
    said = [m.content for m in trace.messages if m.role == "assistant" and m.content]
    return Episode(messages=trace.messages, steps=trace.steps, answer=said[-1] if said else "")


def report(results: Sequence[Comparison]) -> Report:
    """A judge passes a trace by giving it a full score."""
    unjudged = [result for result in results if result.score is None]
    wrong = [r for r in results if r.score is not None and (r.score == 1) != r.successful]
    agree = len(results) - len(unjudged) - len(wrong)
    lenient = sum(not result.successful for result in wrong)
    data = {
        "traces": len(results),
        "agree": agree,
        "false_passes": lenient,
        "false_fails": len(wrong) - lenient,
        "disagreements": [result.model_dump() for result in wrong],
        "unjudged": [result.model_dump() for result in unjudged],
    }
    lines = [
        f"The judge agrees with the reward on {agree:,} of {len(results):,} traces. "
        f"False passes: {lenient:,}. False fails: {len(wrong) - lenient:,}."
    ]
    lines += [
        f"  {r.trace}: reward {r.reward:g}, judged {r.score:g}: {' '.join(r.reason.split())}"
        for r in wrong[:SHOWN]
    ]
    if len(wrong) > SHOWN:
        lines.append(f"  and {len(wrong) - SHOWN:,} more, which --json lists.")
    if unjudged:
        first = unjudged[0]
        lines.append(f"It could not judge {len(unjudged):,}, such as {first.trace}: {first.reason}")
    return Report(data, "\n".join(lines), exit_status=int(len(unjudged) == len(results)))
