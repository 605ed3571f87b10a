"""`wmo tasks`."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from wmo_core import Context, Report, Task, Worlds
from wmo_tasks.files import write_tasks
from wmo_tasks.histories import histories_beside
from wmo_tasks.mining import Miner
from wmo_tasks.other_turns import limits_of_single_turns
from wmo_tasks.service import min_reward

LONGEST_LIST = 30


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
            help="the least reward of a passed trace (1, or the best if that is higher)",
        )
        parser.add_argument("-o", "--out", type=Path, required=True, metavar="TASKS.jsonl")

    def run(self, args: Namespace) -> Report:
        world = self._context.service(Worlds).open(args.name, model=False)
        miner = Miner(world, min_reward(self._context, args.min_reward))
        tasks = miner.turns() if args.mode == "turn" else miner.episodes()
        has_histories = write_tasks(args.out, [_without_long_lists(task) for task in tasks])

        groups = len({task.group for task in tasks})
        counts = miner.counts()
        free_text = sorted(_expected_arguments(tasks) & set(miner.info.free_text))
        lines = [
            f"Wrote {args.out}. Tasks: {len(tasks):,}. Independent groups: {groups:,}. "
            f"Traces: {counts}.",
            *miner.notes(),
        ]
        lines += [f"Caution: {one}" for one in limits_of_single_turns(tasks, miner.traces)]
        if has_histories:
            lines.append(
                f"Long histories are in {histories_beside(args.out)}. Keep it beside them."
            )
        if any(task.label == "unlabelled" for task in tasks):
            lines.append(
                "Tasks from unlabelled traces measure only agreement with the recorded agent, "
                "mistakes included. To get labels: wmo audit --judge FILE.py:NAME"
            )
        if free_text:
            lines.append(f"Free text, which an agent may word anew: {', '.join(free_text)}.")
        data = {"tasks": len(tasks), "groups": groups, "free_text": free_text, **asdict(counts)}
        return Report(data, "\n".join(lines))


def _without_long_lists(task: Task) -> Task:
    """Lists that grow with the world's tools are cut to the task's own, or left to the world."""
    changes: dict[str, list[str] | None] = {}
    if len(task.harmless or []) > LONGEST_LIST:
        changes["harmless"] = None
    for field in ("free_text", "unordered"):
        names = getattr(task, field) or []
        if len(names) > LONGEST_LIST:
            changes[field] = _of_its_own_tools(names, task)
    return task.model_copy(update=changes)


def _of_its_own_tools(arguments: list[str], task: Task) -> list[str]:
    """An argument is compared only with that of a call which the task names."""
    called = [call.name for call in (*(task.expected or []), *task.optional)]
    looked_up = [step.action.name for step in task.lookups]
    tools = tuple(f"{name}." for name in (*called, *looked_up))
    return [name for name in arguments if name.startswith(tools)]


def _expected_arguments(tasks: list[Task]) -> set[str]:
    """The arguments of the tasks' expected calls, as `TOOL.ARGUMENT`."""
    arguments = set()
    for task in tasks:
        for call in task.expected or []:
            arguments |= {f"{call.name}.{name}" for name in call.arguments}
    return arguments
