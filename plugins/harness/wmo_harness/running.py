"""Play an agent on tasks and score it: what `wmo run` does, as a function."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from wmo_core import (
    AgentOptions,
    Agents,
    Audits,
    Bill,
    Candidate,
    CandidateError,
    Context,
    Harnesses,
    Meter,
    OwnAgent,
    Task,
    TaskSet,
    UsageError,
    WmoError,
    is_own_agent,
    placeholders_in,
    tools_of,
)
from wmo_harness.benchmark import WorldBenchmark
from wmo_harness.folders import checked
from wmo_harness.judge_model import judge_model_beside
from wmo_harness.out_file import out_file
from wmo_harness.player import Player
from wmo_harness.playthrough import Playthrough
from wmo_harness.resuming import Start, digest, finish, slots_of, starting
from wmo_harness.saved_runs import CannotSaveError, RunIdentity, Slot
from wmo_harness.scores import Scorecard, scorecard, total


def run(
    context: Context,
    agent: str | Path,
    world: str | Path | None = None,
    *,
    tasks: str | Path | None = None,
    finding: str | None = None,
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
    resume: bool = False,
    own: AgentOptions | None = None,
    how_to_resume: str = "the same call, and resume=True",
) -> Scorecard:
    """Play `k` episodes of each task, and score them. The keywords are `wmo run`'s flags.

    What is not given comes from `[benchmark.world]` in `wmo.toml`. If the budget runs out or the
    infrastructure keeps failing, the result holds the episodes so far, and `stopped` says why.
    Whenever episodes are left to play, a line on stderr says so, and ends with `how_to_resume`.
    """
    agent = str(agent)
    tasks_file = Path(tasks) if tasks else None
    out_path = Path(out) if out else None
    _check_arguments(k, max_usd, tasks_file, out_path)
    if finding == "":
        raise UsageError("--finding is empty. Give a name that wmo audit lists.")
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
    get_tasks = partial(
        context.service(Audits).task_set,
        options.world,
        tasks_file,
        judges=options.judge,
        real=bool(options.env),
        needs_world=agent == "default",
        finding=finding,
    )
    judge_model = judge_model_beside(context, options.model)
    task_set = get_tasks(judge_model=judge_model)
    options.no_world = task_set.world is None
    own = own or AgentOptions()
    if re.fullmatch(r"\w+(\.\w+)+:\w+", agent) and not is_own_agent(agent):
        module, _, name = agent.partition(":")
        raise UsageError(f"name the agent by its file, as in {module.replace('.', '/')}.py:{name}.")
    if is_own_agent(agent):
        withheld = [path for path in (tasks_file, out_path) if path]
        options.agent, candidate = context.service(Agents).in_working_tree(agent, own, withheld)
    elif own.model_fields_set:
        raise UsageError(
            "--python, --live, --delegate and --link are for an agent of your own, "
            f"and {agent} is a harness. Write FILE.py:NAME."
        )
    own_model = None
    with closing(WorldBenchmark(context, options)) as benchmark:
        if options.agent:
            own_model = _survey(context, options.agent, candidate, task_set, benchmark.player)
            fingerprints = _project_fingerprints(candidate)
        else:
            candidate = _candidate(context, agent, benchmark.player)
            prompt = candidate.files["SYSTEM.md"]
            task_set = task_set.for_prompt(prompt)
            _warn_of_unused_variables(context, agent, prompt, task_set.tasks)
            fingerprints = _harness_fingerprints(agent, candidate, out_path)

        subject = [os.path.relpath(path) for path in (agent, tasks_file) if path]
        if task_set.finding:  # so that going on with it drops no outcome of a run of other tasks
            subject.append(f"the finding {task_set.finding}")
        flags = [options.world, options.model, options.user_model, options.judge, options.env]
        identity = RunIdentity(
            subject=digest(subject),
            command=digest([subject, flags, k, out_path]),
            fingerprints=fingerprints | benchmark.fingerprints(),
        )
        wanted = slots_of(task_set.tasks, k)
        job = _Job(context, benchmark, candidate, task_set, wanted, max_usd, how_to_resume)
        card = job.run(identity, out_path, resume=resume)
    if card.unchecked_judge and own_model and not judge_model:  # it was not known in time
        with suppress(UsageError):  # the world may have gone since, and the score is paid for
            card.judge_check = get_tasks(real=True, judge_model=own_model).judge_check
            card.unchecked_judge = card.judge_check is None
    return card


@dataclass(frozen=True)
class _Job:
    """A run whose agent and tasks are ready: all that is left is to play, save and score it."""

    context: Context
    benchmark: WorldBenchmark
    candidate: Candidate
    task_set: TaskSet
    wanted: Mapping[Slot, Task]
    max_usd: float | None
    how_to_resume: str

    def run(self, identity: RunIdentity, out: Path | None, *, resume: bool) -> Scorecard:
        playthrough = None
        try:
            with (
                out_file(out) as add_outcome,
                starting(self.context, identity, self.wanted, resume=resume) as start,
            ):
                playthrough = Playthrough(self.context, start, self.wanted, add_outcome)
                card = self._play_and_score(playthrough, start)
        except (WmoError, KeyboardInterrupt):
            if playthrough and not start.saved.is_empty:
                self._say_how_to_go_on(playthrough)
            raise
        if _has_more_to_play(card):
            self._say_how_to_go_on(playthrough)
        return card

    def _play_and_score(self, playthrough: Playthrough, start: Start) -> Scorecard:
        # The meter lets no fallback stand in on an account that has a name, so outcomes from
        # before are never joined by another model's.
        account = start.saved.name if start.outcomes else None
        meter = self.context.service(Meter)
        meter.open_account(account, max_usd=self.max_usd, spent=start.bill.usd or 0)
        card = None
        try:
            playthrough.play(self.benchmark, replace(self.candidate, id=start.saved.name))
            bill = self._bill(start)
            card = scorecard(self.task_set, playthrough.outcomes, bill, playthrough.stopped)
            return card
        finally:
            with suppress(CannotSaveError):  # a resume works from the outcomes and receipts alone
                if card and not card.failed:
                    finish(self.context, start.saved, card.bill)
                else:
                    start.saved.save_state(bill=self._bill(start), finished=False)

    def _bill(self, start: Start) -> Bill:
        """All that the run has cost, with any episode that was cut short or played again."""
        return total([start.bill, *self.benchmark.player.bills])

    def _say_how_to_go_on(self, playthrough: Playthrough) -> None:
        step = "Raise --max-usd, and go on" if playthrough.is_out_of_budget else "Go on"
        self.context.say(f"What was played is saved. {step} with: {self.how_to_resume}")


def _has_more_to_play(card: Scorecard) -> bool:
    """Whether a resume would play anything."""
    if card.stopped:
        return True
    if card.failed:
        return card.infrastructure_errors > 0
    return any(outcome.retry for outcome in card.outcomes)


def _harness_fingerprints(agent: str, candidate: Candidate, out: Path | None) -> dict[str, str]:
    """A digest of each file, less the run's own output if that is written among them."""
    fingerprints = {}
    for path, text in candidate.files.items():
        if out is None or Path(agent, path).resolve() != out.resolve():
            fingerprints[f"the harness's {path}"] = digest(text)
    return fingerprints


def _project_fingerprints(project: Candidate) -> dict[str, str]:
    """A log changes all the time, as when it is this very command's."""
    paths = [path for path in project.files if not path.endswith((".log", ".out"))]
    return {f"the agent's {path}": digest(ascii(project.files[path])) for path in paths}


def _survey(
    context: Context, agent: OwnAgent, project: Candidate, tasks: TaskSet, player: Player
) -> str | None:
    """Stop unless the agent can be played. Give its own model: the user's and judges' default."""
    found = context.service(Agents).survey(agent, project, tasks.tasks, player.environments.tools)
    if found.model:
        try:
            context.model(None, role="agent")
        except UsageError:
            context.service(Meter).assign("agent", found.model)
            context.model(None, role="agent")  # a missing key should not wait for an episode
    return found.model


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
