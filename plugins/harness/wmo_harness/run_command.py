"""`wmo run`: play an agent on tasks, and score it."""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import cast

from wmo_core import (
    Audits,
    Benchmark,
    BudgetError,
    Candidate,
    CandidateError,
    Context,
    Harnesses,
    InfrastructureError,
    Meter,
    Outcome,
    Report,
    Task,
    TaskSet,
    UsageError,
    WmoError,
    placeholders_in,
    positive,
    tools_of,
    write_whole,
)
from wmo_harness.benchmark import WorldBenchmark
from wmo_harness.folders import checked
from wmo_harness.scores import Tally, describe_tally, tally

FORMAT = 1
TRIES = 3
ERRORS_IN_A_ROW = 8


class RunCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("agent", metavar="AGENT", help="a harness folder, a prompt, NAME[@REF], or default")
        add("world", metavar="WORLD", nargs="?", help="leave it out if there is only one")
        add("--tasks", type=Path, metavar="FILE", help="default: cut from the world's traces")
        add("--model", metavar="SPEC", help="the agent's model, such as openai:gpt-5")
        add("--user-model", metavar="SPEC", help="who plays the user (default: --model)")
        add(
            "--judge",
            action="append",
            metavar="SPEC",
            help="repeat it, and the lowest score counts",
        )
        add("--env", metavar="FILE.py:NAME", help="a real environment; MODULE:NAME works too")
        add("--k", type=positive(int), default=1, metavar="N", help="episodes for each task (1)")
        add("--concurrency", type=positive(int), metavar="N", help="episodes at once (16)")
        add("--backend", metavar="SPEC", help="dask:ADDRESS plays them on a cluster")
        add("--timeout", type=positive(float), metavar="SECONDS", help="for one episode")
        add("--max-usd", type=positive(float), metavar="X", help="stop before spending more")
        add("-o", "--out", type=Path, metavar="FILE", help="write each outcome and its episode")
        add(
            "--allow-unsandboxed",
            action="store_true",
            default=None,
            help="run a harness's code even where there is no sandbox",
        )

    def run(self, args: Namespace) -> Report:
        context = self._context
        if args.out and args.tasks and args.out.resolve() == args.tasks.resolve():
            raise UsageError(f"-o would replace the tasks in {args.tasks}. Choose another file.")
        context.service(Meter).open_account(None, max_usd=args.max_usd)
        task_set = self._task_set(args)
        flags = {**vars(args), "no_world": task_set.world is None}
        benchmark = cast(WorldBenchmark, context.create(Benchmark, "world", **flags))
        candidate = self._candidate(args.agent, benchmark)
        tasks = task_set.for_prompt(candidate.files["SYSTEM.md"]).tasks
        self._warn_of_unused_variables(args.agent, candidate, tasks)
        outcomes: list[Outcome] = []
        halt: BaseException | None = None
        with ExitStack() as stack:
            stack.callback(benchmark.close)
            out = stack.enter_context(write_whole(args.out)) if args.out else None
            try:
                with closing(_retried(benchmark, candidate, tasks * args.k)) as final:
                    for outcome in final:
                        outcomes.append(outcome)
                        if out:
                            line = {"format": FORMAT, **outcome.model_dump(mode="json")}
                            out.write(json.dumps(line) + "\n")
                        self._show(outcomes, len(tasks) * args.k)
            except (WmoError, KeyboardInterrupt) as error:
                if not outcomes:
                    raise
                halt = error  # the file keeps what was paid for
        if halt and not isinstance(halt, BudgetError | InfrastructureError):
            raise halt
        result = tally(tasks, outcomes, benchmark.player.bills, str(halt) if halt else None)
        result.measures, result.playable = task_set.measures, task_set.playable
        return self._report(result, outcomes)

    def _candidate(self, agent: str, benchmark: WorldBenchmark) -> Candidate:
        files = self._context.service(Harnesses).files(agent, benchmark.player.world)
        offered = benchmark.player.stage.tools
        try:
            listed = tools_of(checked(self._context, files), offered)
        except CandidateError as error:
            raise UsageError(f"in the harness {agent}, {error}") from error
        if not listed and not benchmark.player.world and benchmark.player.is_real:
            self._context.log.warning(
                "the agent has no tools. Give the environment a `tools` list."
            )
        if offered and not any(tool in offered for tool in listed):
            self._context.log.warning(
                f"{agent} lists none of this environment's tools. "
                "Remove `tools` from its config.toml to get them all."
            )
        return Candidate("", files)

    def _task_set(self, args: Namespace) -> TaskSet:
        settings = self._context.settings
        options = settings.options("benchmark", "world", WorldBenchmark.Options, vars(args))
        assert isinstance(options, WorldBenchmark.Options)
        return self._context.service(Audits).task_set(
            options.world,
            args.tasks,
            judges=options.judge,
            real=bool(options.env),
            needs_world=args.agent == "default",
        )

    def _warn_of_unused_variables(
        self, agent: str, candidate: Candidate, tasks: Sequence[Task]
    ) -> None:
        names = list(dict.fromkeys(name for task in tasks for name in task.variables))
        used = placeholders_in(candidate.files["SYSTEM.md"], names)
        if unused := [f"{{{{{name}}}}}" for name in names if name not in used]:
            self._context.say(
                f"warning: the prompt of {agent} has no {', '.join(unused)}, so the agent is "
                "not told what the recorded one was. See them with: wmo harness show default"
            )

    def _show(self, outcomes: Sequence[Outcome], wanted: int) -> None:
        done = len(outcomes)
        tenth = wanted >= 100 and done * 10 // wanted > (done - 1) * 10 // wanted
        self._context.say(f"Played {done:,} of {wanted:,} episodes", passing=not tenth)

    def _report(self, result: Tally, outcomes: Sequence[Outcome]) -> Report:
        errors = Counter(outcome.error for outcome in outcomes if outcome.error).most_common(3)
        if result.stopped:
            self._context.say(f"error: stopped early: {result.stopped}")
        elif result.score is None:
            self._context.say(f"error: every episode failed, so there is no score: {errors[0][0]}")
        else:
            for error, count in errors:
                self._context.say(f"warning: {count:,} of {len(outcomes):,} episodes: {error}")
        failed = bool(result.stopped) or result.score is None
        return Report(result.model_dump(mode="json"), describe_tally(result), int(failed))


def _retried(
    benchmark: WorldBenchmark, candidate: Candidate, tasks: list[Task]
) -> Generator[Outcome, None, None]:
    """The last outcome of each task, which is played again while the infrastructure fails it."""
    by_id = {task.task_id: task for task in tasks}
    in_a_row = 0
    for tries_left in reversed(range(TRIES)):
        again: list[Outcome] = []
        try:
            with closing(benchmark.run(candidate, tasks)) as outcomes:
                for outcome in outcomes:
                    if outcome.retry and tries_left:
                        again.append(outcome)
                    else:
                        yield outcome
                    in_a_row = in_a_row + 1 if outcome.owner == "infrastructure" else 0
                    # Only on the first pass: later ones hold nothing but tasks that failed before.
                    if in_a_row >= ERRORS_IN_A_ROW and tries_left == TRIES - 1:
                        raise InfrastructureError(
                            f"{in_a_row} episodes in a row failed: {outcome.error}"
                        )
        except WmoError:
            yield from again
            raise
        if not (tasks := [by_id[outcome.task_id] for outcome in again]):
            return
