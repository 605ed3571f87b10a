from pathlib import Path

import pytest

from wmo.evals.tasks import TaskSpec, load_tasks

LINE = '{"task_id": "a", "instruction": "b", "gold": ["c"]}\n'


def test_load_tasks_gives_task_specs():
    Path("tasks.jsonl").write_text(LINE)
    assert load_tasks("tasks.jsonl") == [TaskSpec(task_id="a", instruction="b", gold=["c"])]


@pytest.mark.parametrize("text", ["", LINE * 2])
def test_an_empty_file_or_a_repeated_id_is_a_value_error(text):
    Path("tasks.jsonl").write_text(text)
    with pytest.raises(ValueError, match=r"tasks\.jsonl"):
        load_tasks("tasks.jsonl")


def test_a_missing_file_is_not_found():
    with pytest.raises(FileNotFoundError):
        load_tasks("absent.jsonl")
