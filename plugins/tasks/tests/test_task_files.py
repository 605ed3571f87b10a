import json
from pathlib import Path

import pytest

from wmo_core import Context, Task, Tasks, UsageError

LINE = '{"task_id": "t1", "instruction": "Zoë", "gold": ["done"]}'


def load(text, encoding="utf-8"):
    Path("tasks.jsonl").write_bytes(text.encode(encoding))
    return Context().service(Tasks).load(Path("tasks.jsonl"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_world_model_optimizer_loads_however_it_was_saved(encoding):
    text = f'\r\n{LINE}\r\n  \r\n{{"task_id": 2, "instruction": "b"}}'
    assert load(text, encoding) == [
        Task(task_id="t1", instruction="Zoë", gold=["done"]),
        Task(task_id="2", instruction="b"),
    ]


def test_a_users_own_field_is_kept_as_metadata_with_a_warning(capsys):
    [task] = load('{"task_id": "a", "instruction": "b", "domain": "shop"}')
    assert task.metadata == {"domain": "shop"}
    assert "domain" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "holds no tasks"),
        (f"{LINE}\n\n{LINE}", 'line 3: the task_id "t1" is also on line 1'),
        (LINE.replace("gold", "gould"), 'line 1: unknown field "gould". Did you mean "gold"'),
        (LINE[:-5], "line 1 is not valid JSON"),
        (f"[{LINE}]", "line 1 is not a JSON object"),
        ('{"task_id": "a"}', '"instruction" is missing'),
        (LINE.replace('["done"]', '"done"'), "gold is 'done'"),
        (LINE.replace("{", '{"format": 2, '), "is in format 2"),
    ],
)
def test_a_bad_file_is_an_error_that_names_the_line(text, message):
    with pytest.raises(UsageError, match=message):
        load(text)


def test_a_key_that_became_a_field_is_still_in_the_metadata():
    line = {"task_id": "t", "instruction": "Hi", "variables": {"a": "b"}, "start": "home"}
    Path("own.jsonl").write_text(json.dumps(line))
    [task] = Context().service(Tasks).load(Path("own.jsonl"))
    assert task.metadata == {"variables": {"a": "b"}, "start": "home"}
    assert task.variables == {"a": "b"}
