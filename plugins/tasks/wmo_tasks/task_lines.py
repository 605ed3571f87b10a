"""Make tasks of JSON lines that spell out a task's fields. Other keys become its metadata."""

import json
from difflib import get_close_matches

from pydantic import ValidationError

from wmo_core import Json, Task, UsageError, parse
from wmo_tasks import questions
from wmo_tasks.histories import Histories
from wmo_tasks.rows import Row

FORMAT = 1

# These keys always mean a task's field. Its other fields were added later, so a user's file may
# already use their names for something else.
RESERVED_KEYS = {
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


def task_of(row: Row, histories: Histories) -> tuple[Task, list[str]]:
    """The line's task, and the keys that were kept as its metadata."""
    fields = _task_fields(row)
    if isinstance(fields.get("history"), dict) and "file" in fields["history"]:
        fields["history"] = histories.named_by(fields["history"], row.where)
    custom = {key: fields.pop(key) for key in _custom_keys(fields)}
    task = parse(Task, fields, row.where)
    if "trace" not in task.metadata:  # a judge that is older than a field looks for it there
        later_fields = {key: value for key, value in fields.items() if key not in RESERVED_KEYS}
        task.metadata = later_fields | task.metadata
    task.metadata = custom | task.metadata
    return task, list(custom)


def plain_answer_key(fields: Json) -> str | None:
    """The key that holds text or numbers, as in `"expected": "Paris"`, where a task has objects."""
    key = "expected" if "expected" in fields else "reference"
    value = fields.get(key)
    values = value if isinstance(value, list) else [value]
    if values and all(isinstance(each, str | int | float) for each in values):
        return key
    return None


def is_more_than_a_question(fields: Json) -> bool:
    """Whether an instruction comes with more than a question and its answer can express."""
    if "instruction" not in fields:
        return False
    expected = fields.get("expected")
    if isinstance(expected, list) and all(isinstance(call, dict) for call in expected):
        return True
    return bool(fields.keys() & {"gold", "history", "optional", "harmless", "conversation"})


def _task_fields(row: Row) -> Json:
    """The line's fields, with a plain answer moved to `outputs`."""
    fields = dict(row.fields)
    version = fields.pop("format", FORMAT)
    if version != FORMAT:
        raise UsageError(
            f"{row.where} is in format {version!r:.20}, and this wmo reads format {FORMAT}. "
            "Upgrade wmo, or run wmo tasks again."
        )
    if key := plain_answer_key(fields):
        if "outputs" in fields:
            raise UsageError(
                f'{row.where}: "{key}" and "outputs" could each be the answer. Remove one.'
            )
        fields[key] = Task.model_fields[key].get_default()
        fields["instruction"] = questions.question(row, "instruction")
        fields["outputs"] = questions.answers(row, key)
    return fields


def _custom_keys(fields: Json) -> list[str]:
    """The keys that are the user's own, which world-model-optimizer's files may hold.

    A misspelt field, such as "gould", is not among them, so that it is reported as an error.
    """
    absent = RESERVED_KEYS - set(fields)
    custom = []
    for key in fields:
        if key in RESERVED_KEYS:
            continue
        if key in Task.model_fields:
            if not _means_the_tasks_field(key, fields):
                custom.append(key)
        elif not get_close_matches(key.lower(), absent, cutoff=0.75):
            custom.append(key)
    return custom


def _means_the_tasks_field(key: str, fields: Json) -> bool:
    """Whether the value is one that the task's field takes: `"label": "billing"` is not."""
    value = fields[key]
    try:
        line = json.dumps({"task_id": "t", "instruction": "", key: value}, default=str)
        Task.model_validate_json(line, strict=True)
    except ValidationError:
        return False
    metadata = fields.get("metadata")
    was_cut_from_a_trace = isinstance(metadata, dict) and "trace" in metadata
    if key in ("label", "guard", "by_person"):
        return was_cut_from_a_trace
    if key == "start":
        return was_cut_from_a_trace or isinstance(value, str)
    return True
