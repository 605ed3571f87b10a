"""`wmo tasks`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from wmo_core import Context, Report, Worlds
from wmo_tasks.files import write_tasks
from wmo_tasks.mining import Mine
from wmo_tasks.service import TaskService


class TasksCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("--name", help="the world, if there are several")
        parser.add_argument(
            "--mode",
            choices=["turn", "episode"],
            default="turn",
            help="a task for each turn that calls tools (the default), or for each conversation",
        )
        parser.add_argument(
            "--min-reward",
            type=float,
            metavar="X",
            help="the least reward of a successful trace (1, or the best if that is higher)",
        )
        parser.add_argument("-o", "--out", type=Path, required=True, metavar="TASKS.jsonl")

    def run(self, args: Namespace) -> Report:
        options = self._context.settings.options(
            "service", "tasks", TaskService.Options, vars(args)
        )
        assert isinstance(options, TaskService.Options)
        mine = Mine(self._context.service(Worlds).open(args.name), options.min_reward)
        tasks = mine.turns() if args.mode == "turn" else mine.episodes()
        write_tasks(args.out, tasks)

        groups = len({task.group for task in tasks})
        successful = sum(map(mine.successful, mine.traces))
        required = {f"{c.name}.{a}" for t in tasks for c in t.expected or [] for a in c.arguments}
        free_text = sorted(required & set(mine.use.free_text))
        lines = [
            f"Wrote {args.out}. Tasks: {len(tasks):,}. Independent groups: {groups:,}. "
            f"Successful traces: {successful:,} of {len(mine.traces):,}."
        ]
        if free_text:
            lines += [
                "Some expected calls hold free text, which an agent will not repeat word for word.",
                "To judge them without it, put this in wmo.toml:",
                f"  [judge.tool-calls]\n  ignore = {json.dumps(free_text, ensure_ascii=False)}",
            ]
        data = {"tasks": len(tasks), "groups": groups, "free_text": free_text}
        return Report(data, "\n".join(lines))
