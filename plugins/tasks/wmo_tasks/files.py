"""A tasks file: one task a line, as JSON."""

import json
from collections.abc import Iterable
from pathlib import Path

from wmo_core import Task, UsageError, parse, read_text, write_whole

FORMAT = 1
EXAMPLE = '{"task_id": "t1", "instruction": "…", "gold": ["…"]}'


def read_tasks(path: Path) -> list[Task]:
    tasks: list[Task] = []
    lines: dict[str, int] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        # Joining files that each begin with a byte-order mark leaves marks inside the result.
        if not (line := line.lstrip("\ufeff").strip()):
            continue
        task = _task(line, f"{path} line {number}")
        if (first := lines.setdefault(task.task_id, number)) != number:
            raise UsageError(
                f'{path} line {number}: the task_id "{task.task_id}" is also on line {first}. '
                "Give each task its own."
            )
        tasks.append(task)
    if not tasks:
        raise UsageError(f"{path} holds no tasks. Write one a line, such as {EXAMPLE}.")
    return tasks


def write_tasks(path: Path, tasks: Iterable[Task]) -> None:
    with write_whole(path) as file:
        for task in tasks:
            fields = {"format": FORMAT, **task.model_dump(mode="json", exclude_defaults=True)}
            file.write(json.dumps(fields) + "\n")


def _task(line: str, where: str) -> Task:
    shape = f"Write one task a line, such as {EXAMPLE}."
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too large")
        raise UsageError(f"{where} is not valid JSON ({cause}). {shape}") from error
    if not isinstance(fields, dict):
        raise UsageError(f"{where} is not a JSON object. {shape}")
    if (version := fields.pop("format", FORMAT)) != FORMAT:
        raise UsageError(
            f"{where} is in format {version!r:.20}, and this wmo reads format {FORMAT}. "
            "Upgrade wmo, or run wmo tasks again."
        )
    return parse(Task, fields, where)
