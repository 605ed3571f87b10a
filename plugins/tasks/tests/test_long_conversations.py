"""The turns of a long trace share its messages: in a tasks file, in memory and in the ledger."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from endpoint import call
from wmo_core import Context, Ledger, Tasks, Worlds

TURNS, FILLER = 60, "a line of a file\n" * 150


def trace(name, turns, tools=1):
    messages = []
    for turn in range(turns):
        asked = {"id": f"c{turn}", **call(f"read_{turn % tools}", path=f"{name}/{turn}.py")}
        messages += [
            {"role": "user", "content": f"Open {name}/{turn}.py."},
            {"role": "assistant", "tool_calls": [asked]},
            {"role": "tool", "tool_call_id": f"c{turn}", "content": f"{name} {turn} {FILLER}"},
        ]
    return json.dumps({"id": name, "messages": messages}) + "\n"


def cut(wmo, *traces):
    Path("traces.jsonl").write_text("".join(traces))
    assert wmo("build", "--file", "traces.jsonl", "--name", "code").status == 0
    said = wmo("tasks", "-o", "tasks.jsonl")
    return said, Path("tasks.jsonl").read_text().splitlines(keepends=True)


def load(path):
    return Context().service(Tasks).load(Path(path))


def test_a_long_history_is_written_once_and_any_line_loads_alone(wmo):
    said, lines = cut(wmo, trace("long", TURNS), trace("short", 3))
    written = sum(path.stat().st_size for path in Path().glob("tasks*"))
    assert written < 3 * Path("traces.jsonl").stat().st_size
    assert "tasks.histories.jsonl" in said.out
    assert isinstance(json.loads(lines[-1])["history"], list)

    context = Context()
    mined = context.service(Tasks).mine(context.service(Worlds).open())
    assert load("tasks.jsonl") == mined
    Path("one.jsonl").write_text(lines[TURNS - 1])
    assert load("one.jsonl") == [mined[TURNS - 1]]


def test_a_line_that_was_kept_still_loads_after_the_tasks_are_cut_again(wmo):
    _, lines = cut(wmo, trace("monday", TURNS))
    Path("kept.jsonl").write_text(lines[-1])
    cut(wmo, trace("tuesday", TURNS))
    [task] = load("kept.jsonl")
    assert task.history[0].content == "Open monday/0.py." and len(task.history) == 3 * (TURNS - 1)


@pytest.mark.parametrize(
    ("left", "error"), [(None, "which wmo tasks wrote beside"), ("", "its history is not in")]
)
def test_a_history_that_is_gone_is_an_error(wmo, left, error):
    cut(wmo, trace("long", TURNS))
    histories = Path("tasks.histories.jsonl")
    histories.unlink() if left is None else histories.write_text(left)
    ran = wmo("run", "default", "--tasks", "tasks.jsonl", "--model", "openai:m")
    assert ran.status == 2 and "tasks.jsonl line 2" in ran.err and error in ran.err


def test_a_run_keeps_each_message_once_and_gives_whole_tasks_back(wmo, endpoint):
    cut(wmo, trace("long", TURNS), *(trace(f"short{number}", 1) for number in range(9)))
    search = ("--proposer", "command:echo $WMO_SEED >> SYSTEM.md", "--max-tasks", 4)
    ran = wmo(
        "optimize", "harness", "default", "--model", "openai:m", *search, "--max-candidates", 1
    )
    assert ran.status == 0 and "29 more turns of long conversations were not tried" in ran.err

    plan = Context().service(Ledger).plan("latest")
    assert plan["format"] == 1 and "shared" not in plan
    histories = [[message.model_dump() for message in task.history] for task in load("tasks.jsonl")]
    assert [task["history"] for task in plan["subject"]["tasks"]] == histories
    with closing(sqlite3.connect(".wmo/ledger.sqlite")) as ledger:
        stored = len(ledger.serialize())  # its log also holds the pages that were written over
    assert stored < len(json.dumps(histories)) / 5
    assert wmo("runs", "resume", "latest", "--max-candidates", 2).status == 0


def test_many_tools_do_not_make_each_line_longer(wmo, endpoint):
    _, lines = cut(wmo, trace("t0", 40, tools=40))
    assert "read_39" not in lines[0]
    Path("first.jsonl").write_text(lines[0])
    calls = [call("read_1", path="t0/1.py"), call("read_0", path="t0/0.py")]
    endpoint.script = lambda body: calls if body["messages"][-1]["role"] == "user" else "Done."
    ran = wmo("run", "default", "--tasks", "first.jsonl", "--model", "openai:m", "--json")
    assert ran.json["score"] == 1
