"""A tasks file: one task a line, as JSON."""

import json
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from pathlib import Path

from wmo_core import Json, Task, UsageError, parse, read_text, write_whole

FORMAT = 1
EXAMPLE = '{"task_id": "t1", "instruction": "…", "gold": ["…"]}'


def read_tasks(path: Path, warn: Callable[[str], object]) -> list[Task]:
    tasks: list[Task] = []
    lines: dict[str, int] = {}
    foreign: Json = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        # Joining files that each begin with a byte-order mark leaves marks inside the result.
        if not (line := line.lstrip("\ufeff").strip()):
            continue
        where = f"{path} line {number}"
        fields = _fields(line, where)
        own = {name: fields.pop(name) for name in _users_own(fields)}
        task = parse(Task, fields, where)
        task.metadata = own | task.metadata
        foreign |= own
        if (first := lines.setdefault(task.task_id, number)) != number:
            raise UsageError(
                f'{where}: the task_id "{task.task_id}" is also on line {first}. '
                "Give each task its own."
            )
        tasks.append(task)
    if not tasks:
        raise UsageError(f"{path} holds no tasks. Write one a line, such as {EXAMPLE}.")
    if foreign:
        warn(f"{path}: not fields of a task, so kept as its metadata: {', '.join(foreign)}")
    return tasks


def write_tasks(path: Path, tasks: Iterable[Task]) -> None:
    with write_whole(path) as file:
        for task in tasks:
            fields = {"format": FORMAT, **task.model_dump(mode="json", exclude_defaults=True)}
            file.write(json.dumps(fields) + "\n")


def _fields(line: str, where: str) -> Json:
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
    return fields


def _users_own(fields: Json) -> list[str]:
    """Unknown fields, which world-model-optimizer's files may hold. A misspelling is not one."""
    unused = set(Task.model_fields) - set(fields)
    return [
        name
        for name in fields
        if name not in Task.model_fields
        and not get_close_matches(name.lower(), unused, cutoff=0.75)
    ]
