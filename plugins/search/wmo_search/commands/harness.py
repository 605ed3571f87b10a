"""`wmo optimize harness`: describe an agent, its world and its tasks to the search."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import cast

from wmo_core import (
    Candidates,
    Context,
    Harnesses,
    Report,
    Search,
    Subject,
    Tasks,
    UsageError,
    World,
    Worlds,
)
from wmo_search import flags
from wmo_search.service import SearchService


class OptimizeHarness:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._search = cast(SearchService, context.service(Search))

    def configure(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("agent", metavar="AGENT", help="a harness folder, a saved NAME[@REF], or default")
        add("world", metavar="WORLD", nargs="?", help="leave it out if there is only one")
        add_task_flags(parser)
        add("--holdout", type=Path, metavar="FILE", help="tasks to use as the test split")
        add("--seed", metavar="AGENT", help="start from this harness, and save under AGENT")
        self._search.configure(parser)

    def run(self, args: Namespace) -> Report:
        context, harnesses = self._context, self._context.service(Harnesses)
        if not args.model:
            raise UsageError("the agent needs a model. Add --model, such as openai:gpt-5.")
        world = context.service(Worlds).open(args.world)
        subject = harness_subject(
            context, harnesses.files(args.seed or args.agent, world), world, args
        )
        subject.save_as = harnesses.saved_name(args.agent) or _new_name(args.agent, world)
        holdout = context.service(Tasks).load(args.holdout) if args.holdout else []
        return self._search.optimize(subject, args, holdout)


def add_task_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", metavar="SPEC", help="the agent's model, such as openai:gpt-5")
    add("--tasks", type=Path, metavar="FILE", help="default: cut from the world's traces")
    add("--judge", action="append", metavar="SPEC", help="repeat it, and the lowest score counts")
    add("--user-model", metavar="SPEC", help="who plays the user (default: --model)")
    add("--judge-model", metavar="SPEC", help="the judges' model (default: --model)")
    add("--benchmark", metavar="SPEC", help="a benchmark to use in place of the world's")
    flags.add(parser, "tasks", flags.OF_TASKS)


def harness_subject(
    context: Context, files: Mapping[str, str], world: World, args: Namespace
) -> Subject:
    service = context.service(Tasks)
    tasks = service.load(args.tasks) if args.tasks else service.mine(world)
    if not tasks:
        raise UsageError(f"no trace of {world.name} gives a task. Give some with --tasks FILE.")
    models = {"agent": args.model, "user": args.user_model, "judge": args.judge_model}
    return Subject(
        kind="harness",
        baseline=context.service(Candidates).commit(None, files, "The baseline").id,
        benchmark=flags.anchored(args.benchmark or "world"),
        options={
            "world": world.name,
            "model": args.model,
            "user_model": args.user_model,
            "judge": args.judge and [flags.anchored(spec) for spec in args.judge],
        },
        models={role: spec for role, spec in models.items() if spec},
        tasks=tasks,
        tools=list(world.tools),
    )


def _new_name(agent: str, world: World) -> str:
    """A champion is saved under its folder's name, or the recorded agent's under its world's."""
    name = world.name if agent == "default" else Path(agent).resolve().name
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", name).strip("._-")
    return "agent" if name in ("", "default") else name
