"""A tasks file: one task a line, as JSON, or else questions and their answers."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from pydantic import ValidationError

from wmo_core import Json, Task, UsageError, parse, read_text, write_whole
from wmo_tasks import questions
from wmo_tasks.rows import MARK, Row, data_above, find_header, json_array, json_lines, table

FORMAT = 1
EXAMPLE = '{"task_id": "t1", "instruction": "…", "gold": ["…"]}'
LINES_FIX = f"Write one task a line, such as {EXAMPLE}."
ARRAY_FIX = 'Write an array of objects, such as [{"question": "…", "expected": "…"}].'

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"}
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
TABLE_SUFFIXES = {".csv", ".tsv"}

# Any other field of a task came later, so a file may already use its name for something else.
FIRST_FIELDS = {
    "task_id",
    "instruction",
    "gold",
    "group",
    "history",
    "expected",
    "optional",
    "harmless",
    "outputs",
    "reference",
    "conversation",
    "metadata",
}


@dataclass(frozen=True)
class TasksFile:
    """What a file holds. `holds_questions` is true if every task is a question and its answer."""

    tasks: list[Task]
    holds_questions: bool


def read_tasks(path: Path, warn: Callable[[str], object]) -> list[Task]:
    return read_file(path, warn).tasks


def holds_questions(path: Path) -> bool:
    """Whether the file holds only questions and answers. A bad file is a `UsageError`."""
    return read_file(path, lambda message: None).holds_questions


def read_file(path: Path, warn: Callable[[str], object]) -> TasksFile:
    if path.suffix.lower() in WORKBOOKS:
        raise UsageError(f"{path} is a workbook, not text. Save its sheet as CSV UTF-8.")
    text = read_text(path).lstrip(MARK)
    if _is_table(path, text):
        file = _read_table(path, text, warn)
    elif text.lstrip().startswith("["):
        file = _read_array(path, text, warn)
    else:
        file = _read_lines(path, text, warn)
    if not file.tasks:
        raise UsageError(f"{path} holds no tasks. Write one a line, such as {EXAMPLE}.")
    return file


def write_tasks(path: Path, tasks: Iterable[Task]) -> None:
    with write_whole(path) as file:
        for task in tasks:
            fields = {"format": FORMAT, **task.model_dump(mode="json", exclude_defaults=True)}
            file.write(json.dumps(fields) + "\n")


def _is_table(path: Path, text: str) -> bool:
    """JSON is JSON under any name, but a table's title may begin with a bracket."""
    start = text.replace(MARK, "").lstrip()
    if not start or start.startswith("{"):
        return False
    if start.startswith("["):
        return path.suffix.lower() in TABLE_SUFFIXES
    return path.suffix.lower() not in JSON_SUFFIXES


def _read_table(path: Path, text: str, warn: Callable[[str], object]) -> TasksFile:
    header = find_header(text, questions.names_question_and_answer)
    if header is None:
        first = text.lstrip().partition("\n")[0]
        number = text.count("\n", 0, text.index(first)) + 1
        raise UsageError(
            f"{path} line {number}: neither {first!r:.60} nor a later line is a header that "
            'names a question and its answer. Begin the file with a line like "question,expected".'
        )
    rows = table(path, text, header)
    if not rows:
        raise UsageError(
            f"{path} holds no tasks under its header on line {header.line}. "
            "Add a row for each question."
        )
    if skipped := data_above(text, header):
        listed = ", ".join(map(str, skipped))
        warn(f"{path}: above the header on line {header.line}, so not read: line {listed}")
    return _read_questions(rows, f"{path} line {header.line}", warn)


def _read_array(path: Path, text: str, warn: Callable[[str], object]) -> TasksFile:
    rows = json_array(path, text, ARRAY_FIX)
    if not rows:
        return TasksFile([], holds_questions=False)
    if any(_needs_a_task_line(row.fields) for row in rows):
        raise UsageError(
            f"{path} line 1 is not a JSON object, and an array may hold only questions and "
            f"answers. {LINES_FIX}"
        )
    return _read_questions(rows, rows[0].where, warn)


def _read_lines(path: Path, text: str, warn: Callable[[str], object]) -> TasksFile:
    rows = json_lines(path, text, LINES_FIX)
    if not rows:
        return TasksFile([], holds_questions=False)
    if _are_task_lines(rows):
        return _read_task_lines(rows, warn)
    return _read_questions(rows, rows[0].where, warn)


def _are_task_lines(rows: list[Row]) -> bool:
    """Whether the lines are tasks, or were meant to be, so that errors speak of a task's fields."""
    for row in rows:
        if {"task_id", "instruction"} <= row.fields.keys() or _needs_a_task_line(row.fields):
            return True
    names = _names(rows)
    if questions.names_question_and_answer(names):
        return False
    return "task_id" in names or "instruction" in names


def _needs_a_task_line(fields: Json) -> bool:
    """Whether an instruction comes with more than a question and its answer can express."""
    if "instruction" not in fields:
        return False
    if "expected" in fields and _is_object_list(fields["expected"]):
        return True
    return bool(fields.keys() & {"gold", "history", "optional", "harmless", "conversation"})


def _is_object_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _names(rows: list[Row]) -> list[str]:
    names: Json = {}
    for row in rows:
        names |= row.fields
    return list(names)


def _read_questions(rows: list[Row], where: str, warn: Callable[[str], object]) -> TasksFile:
    tasks = questions.question_tasks(rows, _names(rows), where)
    _check_ids(rows, tasks)
    foreign: Json = {}
    for task in tasks:
        foreign |= task.metadata
    _warn_of_foreign(rows[0].path, foreign, warn)
    return TasksFile(tasks, holds_questions=True)


def _read_task_lines(rows: list[Row], warn: Callable[[str], object]) -> TasksFile:
    tasks = []
    asked = []
    foreign: Json = {}
    for row in rows:
        fields = _task_fields(row)
        own = {name: fields.pop(name) for name in _users_own(fields)}
        task = parse(Task, fields, row.where)
        task.metadata = own | task.metadata
        foreign |= own
        tasks.append(task)
        if _answer_field(row.fields):
            asked.append(task)
    _check_ids(rows, tasks)
    if asked:
        _check_answered(rows, tasks)
        questions.group_repeats(asked)
    _warn_of_foreign(rows[0].path, foreign, warn)
    return TasksFile(tasks, holds_questions=len(asked) == len(tasks))


def _task_fields(row: Row) -> Json:
    """The line's fields, with a plain answer moved to `outputs`."""
    fields = dict(row.fields)
    if (version := fields.pop("format", FORMAT)) != FORMAT:
        raise UsageError(
            f"{row.where} is in format {version!r:.20}, and this wmo reads format {FORMAT}. "
            "Upgrade wmo, or run wmo tasks again."
        )
    if name := _answer_field(fields):
        if "outputs" in fields:
            raise UsageError(
                f'{row.where}: "{name}" and "outputs" could each be the answer. Remove one.'
            )
        fields[name] = Task.model_fields[name].get_default()
        fields["instruction"] = questions.question(row, "instruction")
        fields["outputs"] = questions.answers(row, name)
    return fields


def _answer_field(fields: Json) -> str | None:
    """The field that holds a plain answer where a task has a list of calls or of messages."""
    name = "expected" if "expected" in fields else "reference"
    value = fields.get(name)
    values = value if isinstance(value, list) else [value]
    if values and all(isinstance(each, str | int | float) for each in values):
        return name
    return None


def _users_own(fields: Json) -> list[str]:
    """Unknown fields, which world-model-optimizer's files may hold. A misspelling is not one."""
    unused = FIRST_FIELDS - set(fields)
    own = []
    for name in fields:
        if name in FIRST_FIELDS or _is_later_field(name, fields):
            continue
        if name in Task.model_fields or not get_close_matches(name.lower(), unused, cutoff=0.75):
            own.append(name)
    return own


def _is_later_field(name: str, fields: Json) -> bool:
    """Whether the line means the task's field of this name: `"label": "billing"` does not."""
    if name not in Task.model_fields:
        return False
    value = fields[name]
    try:
        line = json.dumps({"task_id": "t", "instruction": "", name: value}, default=str)
        Task.model_validate_json(line, strict=True)
    except ValidationError:
        return False
    metadata = fields.get("metadata")
    has_trace = isinstance(metadata, dict) and "trace" in metadata
    if name == "label":
        return has_trace
    if name == "start":
        return has_trace or isinstance(value, str)
    return True


def _check_ids(rows: list[Row], tasks: list[Task]) -> None:
    lines: dict[str, int] = {}
    for row, task in zip(rows, tasks, strict=True):
        if task.task_id in lines:
            raise UsageError(
                f'{row.where}: the task_id "{task.task_id}" is also on line {lines[task.task_id]}. '
                "Give each task its own."
            )
        lines[task.task_id] = row.line


def _check_answered(rows: list[Row], tasks: list[Task]) -> None:
    """Among questions, a line with nothing to judge it by has lost its answer."""
    for row, task in zip(rows, tasks, strict=True):
        if task.expected is None and not task.outputs and not task.gold:
            raise UsageError(
                f'{row.where} has no answer in "expected". Fill it in, or remove the row.'
            )


def _warn_of_foreign(path: Path, foreign: Json, warn: Callable[[str], object]) -> None:
    if foreign:
        warn(f"{path}: not fields of a task, so kept as its metadata: {', '.join(foreign)}")
