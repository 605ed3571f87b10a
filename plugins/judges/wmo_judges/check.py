"""`wmo judge check`: does a judge say what people, or the real environment, said?"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from wmo_core import (
    Audits,
    CheckCase,
    Context,
    Episode,
    Judge,
    JudgeCheck,
    Meter,
    Report,
    Task,
    Tasks,
    Trace,
    UsageError,
    Verdict,
    WmoError,
    World,
    Worlds,
    as_finished,
    positive,
)
from wmo_judges.agreement import Agreement, Comparison

# What `wmo audit` calls the model that checks traces against its rules.
_THE_AUDITS_MODEL = "audit-rules"


class CheckCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("--name", help="the world, if there are several")
        parser.add_argument(
            "--judge",
            action="append",
            metavar="SPEC",
            help="the audit's, or else auto; repeat to combine",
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
        world = context.service(Worlds).open(args.name, model=False)
        cases = self._cases(world, args.tasks)
        specs = [spec for spec in args.judge or [] if spec != _THE_AUDITS_MODEL]
        if not specs and not args.tasks and cases[0].audited is not None:
            verdicts = [case.audited or Verdict(score=None) for case in cases]
        else:
            specs = specs or ["auto"]
            verdicts = self._judge(specs, cases, args.concurrency)

        name = ", ".join(specs) or "the audit's judges"
        agreement = Agreement(name, list(map(Comparison.of, cases, verdicts)))
        if check := agreement.check():
            self._keep(world, specs, args.model, check)
        return agreement.report()

    def _keep(
        self, world: World, specs: Sequence[str], model: str | None, check: JudgeCheck
    ) -> None:
        try:
            self._context.service(Audits).keep_check(world, specs, model, check)
        except WmoError as error:  # the figures are worth having from a world that is read-only
            self._context.say(f"warning: verdicts will not know of this check: {error}")

    def _judge(
        self, specs: Sequence[str], cases: Sequence[CheckCase], concurrency: int
    ) -> list[Verdict]:
        context = self._context
        if len(specs) == 1:
            judge = context.create(Judge, specs[0])
        else:
            judge = context.create(Judge, "all", judges=specs)

        def judge_one(index: int) -> tuple[int, Verdict]:
            return index, Verdict.of(judge, cases[index].task, cases[index].episode)

        verdicts: dict[int, Verdict] = {}
        with closing(as_finished(judge_one, range(len(cases)), concurrency)) as finished:
            for index, verdict in finished:
                verdicts[index] = verdict
                context.say(f"Judged {len(verdicts):,} of {len(cases):,} traces", passing=True)
        return [verdicts[index] for index in sorted(verdicts)]

    def _cases(self, world: World, path: Path | None) -> list[CheckCase]:
        tasks = self._context.service(Tasks)
        # A benchmark's trace is judged on the task that the benchmark set.
        set_tasks = {trace.start: task for trace, task, _ in tasks.rewarded(world)}
        cases = []
        for case in self._context.service(Audits).check_cases(world):
            if task := set_tasks.get(case.trace.start):
                case = replace(case, task=task, episode=episode_of(case.trace))
            cases.append(case)
        if not cases:
            raise UsageError(
                f'no trace of the world "{world.name}" has a reward or a person\'s label to '
                "compare a judge with. Label some in wmo dashboard, or with wmo label FILE."
            )
        if path is None:
            return cases
        chosen = _with_the_users_tasks(cases, tasks.load(path))
        if not chosen:
            raise UsageError(
                f"no task in {path} is about a trace with a reward or a person's label. Give each "
                f'the id of its trace as its task_id, such as "{cases[0].trace.trace_id}".'
            )
        return chosen


def _with_the_users_tasks(cases: Sequence[CheckCase], tasks: Sequence[Task]) -> list[CheckCase]:
    """The traces that one of the tasks is about, each with that task in place of its own."""
    by_id = {task.task_id: task for task in tasks}
    chosen = []
    for case in cases:
        trace, mined = case.trace, case.task
        task = by_id.get(trace.trace_id) or by_id.get(trace.group or "") or by_id.get(mined.task_id)
        if task is not None:
            task = task.with_defaults(
                harmless=mined.harmless, free_text=mined.free_text, unordered=mined.unordered
            )
            chosen.append(replace(case, task=task))
    return chosen


def episode_of(trace: Trace) -> Episode:
    said = [m.content for m in trace.messages if m.role == "assistant" and m.content]
    return Episode(messages=trace.messages, steps=trace.steps, answer=said[-1] if said else "")
