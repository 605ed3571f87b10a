"""However a command ends before its work is done, its exit status is not 0."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from orders import record_traces
from repositories import committed, git, write

WMO = [sys.executable, "-m", "wmo_core"]
COMPARE = ["compare", "HEAD~", "HEAD", "--deterministic", "--fail-on-regression"]
WORSE = [*COMPARE, "--benchmark", "cat score.json"]
BETTER = [*WORSE, "--metric", "min"]
COMMAND = """
    import sys

    class Mine:
        def __init__(self, context): self.context = context
        def configure(self, parser): pass
        def run(self, args):
            {}

    @hookimpl
    def wmo_commands(): return [Component("mine", "acme_one:Mine")]
"""


@pytest.fixture
def commits():
    committed({"score.json": '{"score": 2}'})
    write({"score.json": '{"score": 1}'})
    git("commit", "-qam", "Lower")


@pytest.fixture
def command(install, monkeypatch):
    """`command(LINE…)` installs `wmo mine`, for child processes too."""

    def add(*lines):
        site = install("one", COMMAND.format("\n            ".join(lines)))
        monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}:{site}")

    return add


@pytest.fixture
def world(wmo, endpoint):
    record_traces(6)
    assert wmo("build", "--file", "traces.jsonl").status == 0


def redirected(words, redirection=""):
    line = ["sh", "-c", f'exec "$@" {redirection}', "sh", *WMO, *words]
    return subprocess.run(line, capture_output=True, text=True)


def unread(words, **keywords):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        line = [*WMO, *words]
        return subprocess.run(line, stdout=closed, stderr=subprocess.PIPE, text=True, **keywords)


def test_a_judge_that_prints_to_a_closed_pipe_still_judges(wmo, world):
    write({"mine.py": "def loud(task, episode):\n    print('seen', flush=True)\n    return 1\n"})
    assert unread(["audit", "--judge", "mine.py:loud"]).returncode == 0
    assert wmo("audit", "--json").json["passed"] == 6


def test_a_command_that_prints_to_a_closed_pipe_and_then_fails_has_failed(command):
    command("print('checking', flush=True)", "return Report({}, 'Bad.', 1)")
    assert unread(["mine"]).returncode == 1


def test_a_command_that_only_prints_to_a_closed_pipe_ends_quietly(command):
    command("for row in range(5_000): print(row)", "return Report({})")
    done = unread(["mine"])
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("stream", ["sys.stdout", "open('/dev/stdout', 'w')"])
def test_an_endless_stream_to_a_closed_pipe_is_stopped_quietly(command, stream):
    command(f"out = {stream}", "while True: print('more', file=out)")
    done = unread(["mine"], timeout=120)
    assert (done.returncode, done.stderr) == (141, "")


def test_play_keeps_a_bad_lines_status_when_nobody_reads(world):
    assert unread(["play"], input=":tools\n").returncode == 0
    assert unread(["play"], input=":tools\n:wrong\n").returncode == 2


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_a_report_that_cannot_be_written_is_a_failure(commits, redirection):
    for words in (BETTER, ["compare", "--help"]):
        done = redirected(words, redirection)
        assert done.returncode == 1 and "cannot write to stdout" in done.stderr
        assert "Traceback" not in done.stderr


def test_data_that_cannot_be_streamed_is_a_failure():
    record_traces(3)
    words = ["ingest", "traces.jsonl", "-o", "/dev/stdout"]
    assert redirected(words, ">/dev/full").returncode == 1


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_progress_that_cannot_be_written_changes_no_verdict(commits, redirection):
    assert redirected(WORSE, redirection).returncode == 1
    done = redirected([*BETTER, "--json"], redirection)
    assert done.returncode == 0 and json.loads(done.stdout)["improved"]


def waiting_comparison(*before, **streams):
    """A comparison whose benchmark has started, and waits for the file `go`."""
    here = Path.cwd()
    benchmark = f"touch {here}/started; until [ -e {here}/go ]; do sleep 0.05; done; cat score.json"
    words = [*before, *WMO, *COMPARE, "--metric", "min", "--benchmark", benchmark]
    child = subprocess.Popen(words, **streams)
    while not Path("started").exists():
        assert child.poll() is None
        time.sleep(0.05)
    return child


def test_a_closed_terminal_saves_the_run_and_stops_it(wmo, commits):
    ours, theirs = pty.openpty()
    with_default_signals = ["env", "--default-signal=HUP"]
    child = waiting_comparison(*with_default_signals, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    os.close(ours)
    child.send_signal(signal.SIGHUP)
    status = child.wait()
    write({"go": ""})
    assert status == 130
    assert "all finished work saved" in wmo("runs", "show", "latest").out
    assert wmo("runs", "resume", "latest", "--json").json["improved"]


def test_ctrl_c_leaves_no_temporary_folder(command):
    command(
        "import tempfile",
        "self.scratch = tempfile.TemporaryDirectory()",
        "sys.kept = self",
        "print(self.scratch.name, flush=True)",
        "raise KeyboardInterrupt",
    )
    done = redirected(["mine"])
    assert done.returncode == 130 and done.stdout and not Path(done.stdout.strip()).exists()


def test_under_nohup_a_closed_terminal_stops_nothing(commits):
    child = waiting_comparison("nohup", stdout=subprocess.DEVNULL)
    child.send_signal(signal.SIGHUP)
    write({"go": ""})
    assert child.wait() == 0


EXITING = """
import sys

class AtTheStart:
    def __init__(self): sys.exit(0)

class Env:
    tools = []
    def reset(self, *given, **named): sys.exit(0)
    def step(self, action): sys.exit(0)
    def close(self): pass

class Benchmark:
    def run(self, candidate, tasks): sys.exit(0)

def judge(task, episode): sys.exit(0)
"""
RUN = ["run", "default", "--model", "openai:m"]
SEARCH = ["optimize", "harness", "default", "--model", "openai:m"]


@pytest.mark.parametrize(
    "words",
    [
        ["audit", "--judge", "at_import.py:judge"],
        ["audit", "--judge", "mine.py:AtTheStart"],
        ["audit", "--judge", "mine.py:judge"],
        [*RUN, "--judge", "mine.py:judge"],
        [*RUN, "--env", "mine.py:AtTheStart"],
        [*RUN, "--env", "mine.py:Env"],
        [*RUN, "--env", "mine.py:Env", "--timeout", "60"],
        [*SEARCH, "--proposer", "mine.py:AtTheStart"],
        [*SEARCH, "--benchmark", "mine.py:Benchmark"],
    ],
    ids=" ".join,
)
def test_an_exit_in_the_users_code_is_a_failure(wmo, world, words):
    write({"mine.py": EXITING, "at_import.py": "raise SystemExit(0)"})
    ran = wmo(*words)
    assert ran.status in (1, 2) and "exit" in (ran.out + ran.err).lower()


def test_an_exit_in_code_that_a_command_calls_is_named(command):
    write({"mine.py": EXITING})
    command("from wmo_core import Judge", "self.context.create(Judge, 'mine.py:AtTheStart')")
    done = redirected(["mine"])
    assert done.returncode == 1 and "mine.py line 5 called exit(0)" in done.stderr


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("sys.exit()", 0),
        ("sys.exit(3)", 3),
        ("sys.exit('No.')", 1),
        ("return Report({}, '', 256)", 1),
    ],
)
def test_a_command_may_choose_its_own_status(command, line, status):
    command(line)
    assert redirected(["mine"]).returncode == status


def test_an_audit_fails_if_one_of_its_judges_scores_nothing(wmo, world):
    write({"mine.py": "def sound(task, episode): return 1\ndef broken(task, episode): 1 / 0"})
    ran = wmo("audit", "--judge", "mine.py:sound", "--judge", "mine.py:broken")
    assert ran.status == 1 and "mine.py:broken scored no trace" in ran.err
