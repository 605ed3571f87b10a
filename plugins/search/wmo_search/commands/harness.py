"""`wmo optimize harness`: describe an agent, its world and its tasks to the search."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

from wmo_core import (
    Audits,
    Candidates,
    Context,
    Harnesses,
    Report,
    Search,
    Subject,
    TaskSet,
    UsageError,
    World,
)
from wmo_search import flags
from wmo_search.service import SearchService


class OptimizeHarness:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._search = cast(SearchService, context.service(Search))

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("agent", metavar="AGENT", help="a harness folder, a prompt, NAME[@REF], or default")
        add("world", metavar="WORLD", nargs="?", help="leave it out if there is only one")
        add_task_flags(parser)
        add("--holdout", type=Path, metavar="FILE", help="tasks to use as the test split")
        add("--seed", metavar="AGENT", help="start from this harness, and save under AGENT")
        self._search.configure(parser)

    def run(self, args: Namespace) -> Report:
        context, harnesses = self._context, self._context.service(Harnesses)
        if not args.model:
            raise UsageError("the agent needs a model. Add --model, such as openai:gpt-5.")
        start = args.seed or args.agent
        played = task_set(context, args, args.tasks, [start])
        files = harnesses.files(start, played.world)
        subject = harness_subject(context, files, played, args)
        subject.save_as = harnesses.saved_name(args.agent) or _new_name(args.agent, played.world)
        holdout = []
        if args.holdout:
            args.world = played.world.name if played.world else None
            held_out = task_set(context, args, args.holdout, [start])
            holdout = held_out.for_prompt(files["SYSTEM.md"]).tasks
        return self._search.optimize(subject, args, holdout)


def add_task_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", metavar="SPEC", help="the agent's model, such as openai:gpt-5")
    add("--tasks", type=Path, metavar="FILE", help="default: cut from the world's traces")
    add("--judge", action="append", metavar="SPEC", help="repeat it, and the lowest score counts")
    add("--user-model", metavar="SPEC", help="who plays the user (default: --model)")
    add("--judge-model", metavar="SPEC", help="the judges' model (default: --model)")
    add("--env", metavar="FILE.py:NAME", help="a real environment; MODULE:NAME works too")
    add("--benchmark", metavar="SPEC", help="a benchmark to use in place of the world's")
    flags.add(parser, "tasks", flags.OF_TASKS)


def task_set(
    context: Context, args: Namespace, file: Path | None, agents: Sequence[str]
) -> TaskSet:
    """The tasks in the file, or else the world's, as these agents are to play them."""
    judges, env = args.judge or [], args.env
    if not args.benchmark:  # the benchmark's settings may name either too
        model = context.registry.find("benchmark", "world").load().Options
        options = context.settings.options("benchmark", "world", model, vars(args))
        judges, env = getattr(options, "judge", judges), getattr(options, "env", env)
    return context.service(Audits).task_set(
        args.world,
        file,
        judges=judges,
        real=bool(env or args.benchmark),
        needs_world="default" in agents,
    )


def harness_subject(
    context: Context, files: Mapping[str, str], played: TaskSet, args: Namespace
) -> Subject:
    world = played.world
    models = {"agent": args.model, "user": args.user_model, "judge": args.judge_model}
    return Subject(
        kind="harness",
        baseline=context.service(Candidates).commit(None, files, "The baseline").id,
        benchmark=flags.anchored(args.benchmark or "world"),
        options={
            "world": world.name if world else None,
            "no_world": world is None,
            "env": args.env and flags.anchored(args.env),
            "model": args.model,
            "user_model": args.user_model,
            "judge": args.judge and [flags.anchored(spec) for spec in args.judge],
        },
        models={role: spec for role, spec in models.items() if spec},
        tasks=played.for_prompt(files["SYSTEM.md"]).tasks,
        tools=list(world.tools) if world else [],
        own_checks=played.own_checks,
    )


def _new_name(agent: str, world: World | None) -> str:
    """A champion is saved under its folder's or file's name, or else under its world's."""
    path = Path(agent).resolve()
    name = path.stem if path.is_file() else path.name
    name = world.name if world and agent == "default" else name
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", name).strip("._-")
    return "agent" if name in ("", "default") else name
