"""`wmo tasks`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from wmo_core import Context, Report, Worlds
from wmo_tasks.files import write_tasks
from wmo_tasks.mining import mine_turns


class TasksCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument("--name", help="the world, if there are several")
        parser.add_argument("--mode", choices=["turn"], default="turn")
        parser.add_argument("--min-reward", type=float, metavar="X")
        parser.add_argument("-o", "--out", type=Path, required=True, metavar="TASKS.jsonl")

    def run(self, args: Namespace) -> Report:
        world = self._context.service(Worlds).open(args.name)
        tasks = mine_turns(world, args.min_reward)
        write_tasks(args.out, tasks)
        groups = len({task.group for task in tasks})
        text = f"Wrote {len(tasks):,} tasks in {groups:,} groups to {args.out}."
        return Report({"tasks": len(tasks), "groups": groups}, text)
