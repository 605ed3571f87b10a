"""A resume never answers for tasks, sides or settings other than those that the user now has."""

import json
import shutil
from pathlib import Path

import pytest

from repositories import committed, git, write
from stopped_runs import SEARCH, resume, shop, stopped, stored, what_changed

__all__ = ["resume", "shop", "stopped"]  # fixtures


def edit_tasks(change):
    tasks = [json.loads(line) for line in Path("tasks.jsonl").read_text().splitlines()]
    Path("tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in change(tasks)))


@pytest.mark.parametrize("flags", [(), ("--tasks", "tasks.jsonl")])
def test_labels_that_change_the_tasks_are_refused(wmo, stopped, resume, flags):
    wmo("tasks", "-o", "tasks.jsonl")
    stopped(*flags)
    write({"passes.py": "def check(task, episode):\n    return 1\n"})
    assert wmo("audit", "--judge", "passes.py:check").status == 0
    before = stored()

    ran = resume()

    assert ran.status == 2 and "now different" in ran.err and "Start a new run" in ran.err
    assert stored() == before


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda tasks: [tasks[0] | {"outputs": ["soon"]}, *tasks[1:]], "1 now different"),
        (lambda tasks: [tasks[0] | {"exempt": ["get_order.order"]}, *tasks[1:]], "1 now different"),
        (lambda tasks: tasks[1:], "1 gone"),
    ],
)
def test_a_task_that_was_edited_or_removed_is_refused_by_name(wmo, stopped, resume, change, said):
    wmo("tasks", "-o", "tasks.jsonl")
    first = json.loads(Path("tasks.jsonl").read_text().splitlines()[0])["task_id"]
    stopped("--tasks", "tasks.jsonl")
    edit_tasks(change)
    before = stored()

    ran = resume()

    assert ran.status == 2 and f"{said} ({first})" in ran.err
    assert stored() == before


def test_a_held_out_file_is_checked_too(wmo, stopped, resume):
    wmo("tasks", "-o", "tasks.jsonl")
    edit_tasks(lambda tasks: tasks[:10])
    stopped("--holdout", "tasks.jsonl")
    assert resume(rollouts=27).status == 0

    edit_tasks(lambda tasks: [tasks[0] | {"outputs": ["soon"]}, *tasks[1:]])
    assert "now different" in resume().err


def test_tasks_that_were_added_or_reordered_change_nothing(wmo, stopped, resume):
    wmo("tasks", "-o", "tasks.jsonl")
    stopped("--tasks", "tasks.jsonl")
    edit_tasks(lambda tasks: [tasks[0] | {"task_id": "new", "instruction": "Hi"}, *tasks[::-1]])

    ran = resume()

    assert "1 more task" in ran.err and not what_changed(ran) and ran.json["improved"]


def test_a_run_goes_on_without_its_tasks_file(wmo, stopped, resume):
    wmo("tasks", "-o", "tasks.jsonl")
    stopped("--tasks", "tasks.jsonl")
    Path("tasks.jsonl").unlink()

    ran = resume()

    assert "is no longer there" in ran.err and not what_changed(ran) and ran.json["improved"]


def test_questions_with_no_world_are_checked_too(wmo, endpoint, resume):
    endpoint.script = lambda body: "4"
    shutil.rmtree(".wmo")
    rows = [f"What is {n} and {n}?,{2 * n}\n" for n in range(30)]
    write({"default/SYSTEM.md": "Add.", "sums.csv": "".join(["question,answer\n", *rows])})
    words = [word if word != "default" else "./default" for word in SEARCH]
    wmo(*words, "--tasks", "sums.csv", "--max-rollouts", 26)

    write({"sums.csv": "".join(["question,answer\n", "What is 1 and 2?,3\n", *rows])})
    assert "1 more task" in resume(rollouts=27).err
    write({"sums.csv": "".join(["question,answer\n", "What is 0 and 0?,1\n", *rows[1:]])})
    assert resume().status == 2


def stopped_comparison(wmo, *flags):
    write({"a/SYSTEM.md": "Help.", "b/SYSTEM.md": "Help!"})
    wmo("compare", "a", "b", "--model", "openai:m", "--max-rollouts", 8, *flags)
    write({"b/SYSTEM.md": "Do nothing."})


def test_a_side_that_was_edited_cannot_meet_a_requirement(wmo, resume):
    stopped_comparison(wmo, "--require", "no-worse")
    ran = resume()
    assert ran.status == 2 and "b changed after this run began" in ran.err


def test_a_side_that_was_edited_is_named_in_the_verdict(wmo, resume):
    stopped_comparison(wmo)
    assert resume().status == 0
    assert "The verdict is about b as it was" in wmo("runs", "show", "latest").out


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (
            "[service.search]\nalpha = 0.01",
            "alpha under [service.search] was 0.05, and is now 0.01",
        ),
        ('[benchmark.world]\njudge = ["policy.py:check"]', "judge under [benchmark.world]"),
    ],
)
def test_a_changed_setting_that_decides_the_verdict_is_refused(stopped, resume, settings, named):
    stopped()
    before = stored()
    write({"wmo.toml": settings})
    ran = resume()
    assert ran.status == 2 and named in ran.err
    assert stored() == before


def test_a_moved_branch_and_a_changed_metric_are_refused(wmo, resume):
    committed({"score.json": '{"score": 1}'})
    git("tag", "old")
    git("commit", "-qm", "Nothing", "--allow-empty")
    flags = ("--benchmark", "cat score.json", "--require", "no-worse", "--max-rollouts", 2)
    assert wmo("compare", "old", "HEAD", *flags).status == 1

    write({"wmo.toml": '[benchmark.command]\nmetric = "min"'})
    assert "metric under [benchmark.command]" in resume().err

    write({"wmo.toml": "", "score.json": '{"score": 0}'})
    git("commit", "-qm", "Worse", "score.json")
    ran = resume()
    assert ran.status == 2 and "HEAD changed after this run began" in ran.err
