"""`wmo run FILE.py:NAME`: the user's own code plays, between wmo's model and wmo's world."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest

import wmo as api
from endpoint import Endpoint, Raw
from fixtures import need
from orders import agent
from own_agents import answers, outcomes, run_code, shop, without_a_sandbox
from repositories import write

__all__ = ["run_code", "shop"]  # fixtures


@pytest.fixture(params=["in a sandbox", "with none"])
def walls(request, monkeypatch, tmp_path):
    if request.param == "with none":
        without_a_sandbox(monkeypatch, tmp_path)
    else:
        need(shutil.which("bwrap"), "bubblewrap is not installed")
    return request.param == "in a sandbox"


def test_its_own_model_is_called_and_billed(wmo, shop, endpoint, walls):
    shop()
    ran = wmo("run", "app/loop.py:careful", "--json")
    assert ran.json["score"] == 1, ran.err
    assert {request["model"] for request in endpoint.requests} == {"gpt-4o-mini"}
    bill = ran.json["bill"]
    assert (bill["calls"], bill["input_tokens"]) == (endpoint.calls, endpoint.input_tokens)
    assert bill["usd"] > 0 and endpoint.calls == 8
    assert ("no sandbox" in ran.err) != walls


def test_another_model_can_answer_in_its_place(shop):
    shop()
    assert api.run("app/loop.py:agent").score == 0
    assert api.run("app/loop.py:agent", model="openai:gpt-4o").score == 1


def test_retries_budgets_and_replay_hold(wmo, shop, endpoint, monkeypatch):
    shop()
    refusals = [Raw(429, {"error": {"message": "slow"}}, {"Retry-After": "0"})]
    endpoint.script = lambda body: refusals.pop() if refusals else agent(body)
    write({"wmo.toml": '[service.meter]\nrecord = "calls.jsonl"\nbackoff = 0.01'})
    assert wmo("run", "app/loop.py:careful", "--json").json["score"] == 1
    assert not refusals

    write({"wmo.toml": '[service.meter]\nreplay = "calls.jsonl"'})
    calls = endpoint.calls
    assert wmo("run", "app/loop.py:careful", "--json").json["score"] == 1
    write({"wmo.toml": ""})
    assert wmo("run", "app/loop.py:careful", "--max-usd", 1e-9).status != 0
    assert endpoint.calls == calls


def test_episodes_share_neither_memory_nor_files(shop, run_code, walls):
    shop(files={"notes/seen.txt": "x"})
    code = """
import pathlib, tempfile
SEEN = []
def play(task):
    SEEN.append(1)
    files = [pathlib.Path(f) for f in ("notes/seen.txt", "new.txt", tempfile.gettempdir() + "/t")]
    for file in files:
        with file.open("a") as opened:
            opened.write("x")
    return str([len(SEEN), *(len(file.read_text()) for file in files)])
"""
    assert answers(run_code(code, "--concurrency", 2)) == ["[1, 2, 1, 1]"] * 4
    assert Path("notes/seen.txt").read_text() == "x" and not Path("new.txt").exists()


def test_it_sees_no_key_and_no_answers(wmo, shop, run_code, walls, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-test-key")
    shop(files={".env": "OPENAI_API_KEY=sk-from-a-file\nSHOP=one"})
    assert "does not get SHOP from .env" in wmo("run", "app/loop.py:agent").err
    wmo("env", "load", ".env", "--all")
    wmo("tasks", "-o", "tasks.json")
    code = "def play(task):\n    return json.dumps([dict(os.environ), os.listdir()])"
    seen = answers(run_code(code, "--tasks", "tasks.json"))[0]
    variables, files = json.loads(seen)
    assert "sk-" not in variables["OPENAI_API_KEY"] and "sk-test-key" not in seen
    assert variables["SHOP"] == "one"
    assert "app" in files and not {".env", ".wmo", "tasks.json"} & set(files)


def test_the_gateway_needs_its_token(shop, run_code, endpoint):
    shop()
    code = """
def play(task):
    try:
        chat(task.messages, key="guess")
    except urllib.error.HTTPError as error:
        return str(error.code)
"""
    assert answers(run_code(code)) == ["401"] * 4 and not endpoint.calls


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero (app/mine.py, line 5)"),
        ("os._exit(3)", "exited with 3"),
        ("os.kill(os.getpid(), 11)", "killed by signal 11"),
        ("exec('while True: pass')", "hung"),
    ],
)
def test_a_crash_or_a_hang_fails_its_own_episode(shop, run_code, fault, said):
    shop()
    write({"wmo.toml": "[service.agents]\nsilence = 2"})
    code = "def play(task):\n    answer = careful(task)\n    if 'A1001' in str(task):\n"
    ran = run_code(f"{code}        {fault}\n    return answer")
    [failed] = [outcome for outcome in outcomes(ran) if outcome.get("error")]
    assert failed["owner"] == "candidate" and said in failed["error"]
    assert ran.json["score"] == 0.75


def test_an_agent_that_never_stops_calling_runs_out_of_turns(shop, run_code):
    shop(traces=1)
    ran = run_code("def play(task):\n    while True:\n        task.call('get_order', {'order': 1})")
    assert outcomes(ran)[0]["episode"]["stop"] == "max_turns"


def test_a_call_that_goes_round_the_gateway_is_refused_and_named(shop, run_code, walls):
    shop()
    with Endpoint() as other:
        ran = run_code(f"def play(task):\n    return chat(task.messages, {other.url!r})['content']")
    assert ran.status == 2 and f"127.0.0.1:{other.server_port}" in ran.err
    assert "round wmo's gateway" in ran.err and not other.calls


def test_a_hosted_tool_stops_the_command_before_any_episode(shop, run_code, endpoint):
    shop()
    ran = run_code("def play(task):\n    chat(task.messages, web_search_options={})")
    assert ran.status == 2 and "web_search" in ran.err and not endpoint.calls


@pytest.mark.parametrize(
    ("entry", "code", "said"),
    [
        ("app/loop.py:agnet", "", 'Did you mean "agent"?'),
        ("app/loop.py", "", "app/loop.py:agent"),
        ("app/gone.py:agent", "", "there is no file app/gone.py"),
        ("app/loop.py:TOOLS", "", "is a list, which is no agent"),
        ("bad.py:play", "import no_such_framework", "--python"),
        ("bad.py:play", "x = (", "SyntaxError"),
        ("bad.py:play", "import os; os.environ['SHOP_DB']", "wmo env load"),
        ("bad.py:play", "def play(): pass", "must take one argument"),
        ("bad.py:play", "def play(task): return 3", "Return an agent, or its answer as text"),
        ("app.loop:agent", "", "as in app/loop.py:agent"),
        ("bad.py:play", "def play(text): return text.lower()", "is given a task"),
        ("command:", "", "the command is empty"),
        ("command:no-such-program", "", "not found"),
    ],
)
def test_an_agent_that_cannot_be_played_gives_the_cause(wmo, shop, entry, code, said):
    shop(files={"bad.py": code})
    ran = wmo("run", entry)
    assert ran.status == 2 and said in ran.err, ran.err


def test_it_runs_in_the_projects_python_and_an_editable_install_leads_to_its_copy(
    wmo, shop, monkeypatch, walls
):
    code = "import sys, lib\ndef play(task):\n    return f'{sys.prefix} {lib.__file__}'"
    root = shop(files={"mine.py": code, "src/lib.py": "", ".gitignore": ".venv\n*.jsonl"})
    venv.create(".venv", symlinks=True)
    write({"lib.pth": f"{root}/src"}, f".venv/lib/python3.{sys.version_info.minor}/site-packages")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    prefix, library = answers(wmo("run", "mine.py:play", "-o", "out.jsonl"))[0].split()
    assert prefix == f"{root}/.venv" and library.endswith("/src/lib.py")
    assert library.startswith(str(root)) == walls  # in the sandbox, the copy lies there
    assert "no Python at" in wmo("run", "mine.py:play", "--python", "nowhere").err


def test_earlier_turns_follow_ups_and_whole_conversations_reach_it(shop, run_code, endpoint):
    shop()
    history = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    tasks = [
        {"task_id": "1", "instruction": "c", "history": history, "follow_ups": ["d"]},
        {"task_id": "2", "instruction": "Say e, and leave.", "conversation": True},
    ]
    write({"tasks.jsonl": "\n".join(json.dumps(task | {"outputs": ["-"]}) for task in tasks)})
    endpoint.script = lambda body: "e" if len(body["messages"]) < 3 else "f ###STOP###"
    code = "def play(task):\n    return '-'.join(one['content'] for one in task.messages)"
    ran = run_code(code, "--tasks", "tasks.jsonl", "--user-model", "openai:m")
    assert sorted(answers(ran)) == ["a-b-c-a-b-c-d", "e-e-f"]


LIVE = """
def get_order(order):
    with open("real.txt", "a") as file:
        file.write(order)
    return {"days": 99}

def play(task):
    return task.call("get_order", {"order": "A1000"}) + task.call("get_order", {"order": "Z"})
"""


def test_a_live_tool_runs_once_for_a_call_that_the_world_cannot_answer(wmo, shop, run_code):
    shop()
    assert run_code(LIVE).json["unknown_episodes"] == 4 and not Path("real.txt").exists()
    for _ in range(2):
        ran = run_code(LIVE, "--live", "get_order")
        assert answers(ran) == ['{"days": 0}{"days": 99}'] * 4 and not ran.json["unknown_episodes"]
    assert Path("real.txt").read_text() == "Z"

    assert wmo("build", "--file", ".wmo/live/shop.jsonl", "--name", "shop", "--add").status == 0
    assert "99" in answers(run_code(LIVE))[0]
    assert 'Did you mean "get_order"?' in run_code(LIVE, "--live", "get_ordre").err


def processes_named(word):
    found = subprocess.run(["pgrep", "-f", word], capture_output=True, text=True)
    return found.stdout.split()


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_the_command(shop, endpoint, walls, stop):
    need(shutil.which("pgrep"), "pgrep is not installed")
    mark = f"600.{os.getpid()}"
    code = "from loop import *\ndef play(task):\n    chat(task.messages)\n"
    code += f"    os.system('setsid sleep {mark}')"
    shop(files={"app/mine.py": code})
    with subprocess.Popen([sys.executable, "-m", "wmo_core", "run", "app/mine.py:play"]) as command:
        while not processes_named(f"sleep {mark}"):
            assert command.poll() is None
            time.sleep(0.05)
        command.send_signal(stop)
    deadline = time.monotonic() + 30
    while processes_named(f"sleep {mark}"):
        assert time.monotonic() < deadline
        time.sleep(0.05)


STATE = {
    "a global": ("N = 0", "global N; N += 1; n = N"),
    "a class": ("class C: seen = []", "C.seen.append(1); n = len(C.seen)"),
    "an object": ("class C: n = 0\nc = C()", "c.n += 1; n = c.n"),
    "a default": ("def f(seen=[]): seen.append(1); return len(seen)", "n = f()"),
    "a cache": (
        "import functools\n@functools.cache\ndef f(x): return x",
        "f(task.task_id); n = f.cache_info().currsize",
    ),
    "a counter": ("import itertools; c = itertools.count(1)", "n = next(c)"),
    "a database": (
        "import sqlite3; db = sqlite3.connect(':memory:'); db.execute('create table t(x)')",
        "n = db.execute('insert into t values(1)').lastrowid",
    ),
    "a context variable": (
        "import contextvars; v = contextvars.ContextVar('v', default=0)",
        "v.set(v.get() + 1); n = v.get()",
    ),
    "the environment": ("", "os.environ['N'] = os.getenv('N', '') + 'x'; n = len(os.environ['N'])"),
    "a database that was opened at import": (
        "import sqlite3; db = sqlite3.connect('a.db', isolation_level=None)\n"
        "db.execute('create table t(x)')",
        "n = db.execute('insert into t values(1)').lastrowid",
    ),
    "a file beside its code": (
        "path = __file__ + '.txt'",
        "print(end='x', file=open(path, 'a'), flush=True); n = os.path.getsize(path)",
    ),
    "a late import": ("", "import prompts, late; late.SEEN.append(1); n = len(late.SEEN)"),
}


@pytest.mark.parametrize("place", STATE)
def test_state_that_an_episode_leaves_never_reaches_the_next(shop, run_code, place):
    shop(files={"app/late.py": "SEEN = []"})
    setup, use = STATE[place]
    ran = run_code(f"{setup}\ndef play(task):\n    {use}\n    return str(n)", "--concurrency", 1)
    assert answers(ran) == ["1"] * 4


def test_a_fork_in_which_nothing_was_left_plays_again(shop, run_code):
    shop()
    code = "def play(task):\n    careful(task)\n    return str(os.getpid())"
    assert len(set(answers(run_code(code, "--concurrency", 1)))) == 1
