"""Play an agent on tasks and score it: what `wmo run` does, as a function."""

import json
import math
from collections.abc import Generator, Sequence
from contextlib import closing, nullcontext
from pathlib import Path

from wmo_core import (
    Audits,
    BudgetError,
    Candidate,
    CandidateError,
    Context,
    Harnesses,
    InfrastructureError,
    Meter,
    Outcome,
    Task,
    UsageError,
    WmoError,
    placeholders_in,
    tools_of,
    write_whole,
)
from wmo_harness.benchmark import WorldBenchmark
from wmo_harness.folders import checked
from wmo_harness.player import Player
from wmo_harness.scores import Scorecard, scorecard

FORMAT = 1
TRIES = 3
ERRORS_IN_A_ROW = 8


def run(
    context: Context,
    agent: str | Path,
    world: str | Path | None = None,
    *,
    tasks: str | Path | None = None,
    model: str | None = None,
    user_model: str | None = None,
    judge: str | Sequence[str] = (),
    env: str | None = None,
    k: int = 1,
    concurrency: int | None = None,
    backend: str | None = None,
    timeout: float | None = None,
    max_usd: float | None = None,
    out: str | Path | None = None,
    allow_unsandboxed: bool | None = None,
) -> Scorecard:
    """Play `k` episodes of each task, and score them. The keywords are `wmo run`'s flags.

    What is not given comes from `[benchmark.world]` in `wmo.toml`. If the budget runs out or the
    infrastructure keeps failing, the result holds the episodes so far, and `stopped` says why.
    """
    agent = str(agent)
    tasks_file = Path(tasks) if tasks else None
    out_file = Path(out) if out else None
    _check_arguments(k, max_usd, tasks_file, out_file)
    judges = [judge] if isinstance(judge, str) else list(judge)
    given = {
        "world": str(world) if world else None,
        "model": model,
        "user_model": user_model,
        "judge": judges or None,
        "env": env,
        "concurrency": concurrency,
        "backend": backend,
        "timeout": timeout,
        "allow_unsandboxed": allow_unsandboxed,
    }
    options = context.settings.options("benchmark", "world", WorldBenchmark.Options, given)

    context.service(Meter).open_account(None, max_usd=max_usd)
    task_set = context.service(Audits).task_set(
        options.world,
        tasks_file,
        judges=options.judge,
        real=bool(options.env),
        needs_world=agent == "default",
    )
    options.no_world = task_set.world is None
    with closing(WorldBenchmark(context, options)) as benchmark:
        candidate = _candidate(context, agent, benchmark.player)
        prompt = candidate.files["SYSTEM.md"]
        task_set = task_set.for_prompt(prompt)
        _warn_of_unused_variables(context, agent, prompt, task_set.tasks)
        recording = _Recording(context, out_file, wanted=len(task_set.tasks) * k)
        recording.collect(_with_retries(benchmark, candidate, task_set.tasks * k))
    return scorecard(task_set, recording.outcomes, benchmark.player.bills, recording.stopped)


def _check_arguments(k: int, max_usd: float | None, tasks: Path | None, out: Path | None) -> None:
    if not isinstance(k, int) or k < 1:
        raise UsageError(f"k is {k}. Give a whole number above zero.")
    if max_usd is not None and not 0 < max_usd < math.inf:
        raise UsageError(f"max_usd is {max_usd}. Give a number above zero.")
    if out and tasks and out.resolve() == tasks.resolve():
        raise UsageError(f"-o would replace the tasks in {tasks}. Choose another file.")


def _candidate(context: Context, agent: str, player: Player) -> Candidate:
    """The agent's checked files, with a warning if it will have none of the tools."""
    files = context.service(Harnesses).files(agent, player.world)
    offered = player.environments.tools
    try:
        listed = tools_of(checked(context, files), offered)
    except CandidateError as error:
        raise UsageError(f"in the harness {agent}, {error}") from error
    if not listed and not player.world and player.environments.is_real:
        context.log.warning("the agent has no tools. Give the environment a `tools` list.")
    if offered and not any(tool in offered for tool in listed):
        context.log.warning(
            f"{agent} lists none of this environment's tools. "
            "Remove `tools` from its config.toml to get them all."
        )
    return Candidate("", files)


def _warn_of_unused_variables(
    context: Context, agent: str, prompt: str, tasks: Sequence[Task]
) -> None:
    variables: dict[str, str] = {}
    for task in tasks:
        variables |= task.variables
    used = placeholders_in(prompt, list(variables))
    if unused := ["{{" + name + "}}" for name in variables if name not in used]:
        context.say(
            f"warning: the prompt of {agent} has no {', '.join(unused)}, so the agent is "
            "not told what the recorded one was. See them with: wmo harness show default"
        )


def _with_retries(
    benchmark: WorldBenchmark, candidate: Candidate, tasks: list[Task]
) -> Generator[Outcome, None, None]:
    """The last outcome of each task, which is played again while the infrastructure fails it."""
    by_id = {task.task_id: task for task in tasks}
    for attempt in range(1, TRIES + 1):
        outcomes = benchmark.run(candidate, tasks)
        if attempt == 1:  # later passes hold only tasks that have failed, so streaks are expected
            outcomes = _until_an_outage(outcomes)
        to_retry: list[Outcome] = []
        try:
            with closing(outcomes):
                for outcome in outcomes:
                    if outcome.retry and attempt < TRIES:
                        to_retry.append(outcome)
                    else:
                        yield outcome
        except WmoError:
            yield from to_retry  # there will be no other try, so these errors stand
            raise
        if not to_retry:
            return
        tasks = [by_id[outcome.task_id] for outcome in to_retry]


def _until_an_outage(outcomes: Generator[Outcome, None, None]) -> Generator[Outcome, None, None]:
    """Pass the outcomes on, and give up once the infrastructure has failed many in a row."""
    in_a_row = 0
    with closing(outcomes):
        for outcome in outcomes:
            yield outcome
            in_a_row = in_a_row + 1 if outcome.owner == "infrastructure" else 0
            if in_a_row >= ERRORS_IN_A_ROW:
                raise InfrastructureError(f"{in_a_row} episodes in a row failed: {outcome.error}")


class _Recording:
    """The outcomes of a run so far. They also go to the file `out`, if there is one."""

    def __init__(self, context: Context, out: Path | None, *, wanted: int) -> None:
        self.outcomes: list[Outcome] = []
        self.stopped: str | None = None
        self._context, self._out, self._wanted = context, out, wanted

    def collect(self, outcomes: Generator[Outcome, None, None]) -> None:
        """Take every outcome. If an error or Ctrl-C comes, the file keeps what was paid for."""
        halt: BaseException | None = None
        with write_whole(self._out) if self._out else nullcontext() as file:
            try:
                with closing(outcomes):
                    for outcome in outcomes:
                        self.outcomes.append(outcome)
                        if file:
                            line = {"format": FORMAT, **outcome.model_dump(mode="json")}
                            file.write(json.dumps(line) + "\n")
                        self._show_progress()
            except (WmoError, KeyboardInterrupt) as error:
                if not self.outcomes:
                    raise
                halt = error  # raising it here would make `write_whole` discard the file
        if isinstance(halt, BudgetError | InfrastructureError):
            self.stopped = str(halt)
        elif halt:
            raise halt

    def _show_progress(self) -> None:
        """In a long run, the line stays on the screen at each tenth of the way."""
        done, wanted = len(self.outcomes), self._wanted
        reached_a_tenth = done * 10 // wanted > (done - 1) * 10 // wanted
        stays = wanted >= 100 and reached_a_tenth
        self._context.say(f"Played {done:,} of {wanted:,} episodes", passing=not stays)
