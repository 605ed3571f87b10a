import io
import os
import pty
import subprocess
import sys

import pytest

import lockers
from lockers import holding
from wmo_core import Context
from wmo_core.testing import check_command

EPISODE = (
    'get_locker {"id": "L1"}\nupdate_locker{"id": "L1", "item": "thé"}\n\nget_locker {"id": "L1"}\n'
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return lockers.build(tmp_path_factory.mktemp("root")).folder.parent.parent


@pytest.fixture
def play(wmo, root, monkeypatch):
    def run(lines, *flags):
        data = lines if isinstance(lines, bytes) else lines.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        return wmo("play", "--root", root, *flags)

    return run


def test_each_answer_is_shown_with_its_rung(play):
    shown = play(EPISODE + "fly\n:quit\nget_locker\n").out.splitlines()
    assert shown[0] == f"[recorded] {holding('L1', 'nothing')}"
    assert len(shown) == 4 and shown[3].startswith("[unknown, error]")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_script_plays_however_it_was_saved(play, encoding):
    session = play(EPISODE.replace("\n", "\r\n").encode(encoding), "--json", "--task", "Tea").json
    seen = lockers.Observation(**session["history"][-1]["observation"])
    assert (session["task"], len(session["history"]), seen.value["item"]) == ("Tea", 3, "thé")


def test_a_line_is_a_call_or_else_a_message(play):
    history = play("get_locker\nsay get_locker\nwhat is in L1?\n", "--json").json["history"]
    assert [(step["action"]["name"], step["action"]["content"]) for step in history] == [
        ("get_locker", None),
        (None, "get_locker"),
        (None, "what is in L1?"),
    ]


def test_undo_takes_a_write_back_and_reset_takes_all_back(play):
    ran = play(EPISODE + ':undo\n:undo\nget_locker {"id": "L1"}\n')
    assert ran.out.endswith(f"{holding('L1', 'nothing')}\n")
    assert play(EPISODE + ":reset\n:undo\n", "--json").json["history"] == []


@pytest.mark.parametrize("line", ["get_locker {id: 1}", "get_locker [1]", "get_locker L1", ":tols"])
def test_a_bad_line_is_named_and_the_rest_is_played(play, line):
    ran = play(f"{line}\n{EPISODE}", "--json")
    assert ran.status == 2 and "line 1" in ran.err and len(ran.json["history"]) == 3


def test_a_models_answer_cannot_steer_the_terminal(play, endpoint):
    endpoint.script = lambda body: "\x1b[2Jgone"
    assert play("say hi\n", "--model", "openai:any").out == "[model] \\x1b[2Jgone\n"


def test_at_a_terminal_the_tools_are_listed_and_a_slip_is_no_failure(root):
    ours, theirs = pty.openpty()
    os.write(ours, b'get_locker {\nget_locker {"id": "L2"}\n:quit\n')
    words = [sys.executable, "-m", "wmo_core", "play", "--root", root]
    done = subprocess.run(words, stdin=theirs, capture_output=True, text=True, timeout=120)
    os.close(ours), os.close(theirs)
    assert done.returncode == 0 and "update_locker  write  id, item" in done.stderr
    assert holding("L2", "nothing") in done.stdout


def test_list_shows_each_world_and_what_eval_found(wmo):
    assert wmo("list", "--json").json == [] and "wmo build" in wmo("list").out
    assert wmo("play").status == 2
    lockers.build()
    [world] = check_command("list", context=Context()).data
    assert [world[key] for key in ("name", "traces", "steps", "tools")] == ["lockers", 12, 36, 2]
    found = wmo("eval", "--json").json
    assert f"{found['answered']} of {found['steps']} answered" in wmo("list").out
