"""`wmo run` as a real process that is killed, hung up on, or left with no disk."""

import json
import os
import pty
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

import orders
from fixtures import need
from places import Cluster, until

TASKS, AT_ONCE = 30, 4
RUN = ["run", "default", "--model", "openai:gpt-4o", "--k", "2", "-o", "out.jsonl", "--json"]
WMO = [sys.executable, "-m", "wmo_core"]
EPISODES, CALLS = 2 * TASKS, 4 * TASKS


class Gate:
    """A model that answers so many calls, and then holds each later one until it is opened."""

    def __init__(self, calls):
        self.left, self.held = calls, 0
        self.opened, self.lock = threading.Event(), threading.Lock()

    def __call__(self, body):
        with self.lock:
            self.left -= 1
            is_held = self.left < 0
            self.held += is_held
        if is_held:
            self.opened.wait(60)
        return orders.agent(body)


@pytest.fixture(autouse=True)
def shop(clean_room, wmo, endpoint):
    endpoint.script = orders.agent
    orders.record_traces(TASKS)
    assert wmo("build", "--file", "traces.jsonl", "--name", "shop").status == 0


@pytest.fixture
def start(endpoint):
    """Start a run, and return it once every thread waits at the gate."""
    started = []

    def go(calls, *flags, **streams):
        gate = endpoint.script = Gate(calls)
        streams = streams or {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*WMO, *RUN, "--concurrency", str(AT_ONCE), *flags]
        process = subprocess.Popen(command, text=True, **streams)
        started.append((process, gate))
        until(lambda: gate.held == AT_ONCE, seconds=60)
        endpoint.script = orders.agent
        return process, gate

    yield go
    for process, gate in started:
        process.kill()
        process.communicate()
        gate.opened.set()


def assert_whole(ran, endpoint, *, stops):
    """Each stop may waste the first call of the episodes that were in flight, and no more."""
    assert (ran.status, ran.json["score"], ran.json["episodes"]) == (0, 1, EPISODES), ran.err
    assert CALLS <= ran.json["bill"]["calls"] == endpoint.calls <= CALLS + stops * AT_ONCE
    written = [json.loads(line)["task_id"] for line in Path("out.jsonl").read_text().splitlines()]
    assert list(Counter(written).values()) == [2] * TASKS
    assert not list(Path().glob(".out*"))


def test_after_each_kill_only_what_was_in_flight_is_repeated(start, wmo, endpoint):
    for calls, flags in [(3, []), (31, ["--resume"]), (41, ["--resume"])]:
        process, _ = start(calls, *flags)
        process.kill()
        process.wait()
    assert_whole(wmo(*RUN, "--resume"), endpoint, stops=3)


def test_a_run_that_was_killed_here_goes_on_in_a_cluster(start, wmo, endpoint, tmp_path_factory):
    process, _ = start(101)
    process.kill()
    process.wait()
    with ExitStack() as stack:
        cluster = Cluster(tmp_path_factory.mktemp("dask"), stack)
        cluster.add_workers(1)
        assert_whole(wmo(*RUN, "--backend", cluster.place.spec, "--resume"), endpoint, stops=1)
    assert_whole(wmo(*RUN, "--resume"), endpoint, stops=1)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_run_that_is_told_to_stop_says_how_to_go_on(start, wmo, endpoint, stop):
    process, _ = start(41)
    process.send_signal(stop)
    _, said = process.communicate(timeout=30)
    assert process.returncode == 130 and Path("out.jsonl").read_text()
    command = said.partition("Go on with: wmo ")[2].splitlines()[0]
    assert_whole(wmo(*shlex.split(command)), endpoint, stops=1)


def test_a_closed_terminal_loses_nothing(start, wmo, endpoint):
    window, terminal = pty.openpty()
    process, _ = start(41, stdout=terminal, stderr=terminal)
    os.close(terminal)
    os.close(window)
    process.send_signal(signal.SIGHUP)
    assert process.wait(30) != 0
    assert_whole(wmo(*RUN, "--resume"), endpoint, stops=1)


def test_two_runs_at_once_keep_apart(start, wmo, endpoint):
    process, gate = start(41)
    refused = wmo(*RUN, "--resume")
    assert refused.status == 2 and "another process" in refused.err
    second = wmo(*RUN)
    gate.opened.set()
    first = json.loads(process.communicate(timeout=60)[0])
    assert first["bill"]["calls"] == second.json["bill"]["calls"] == CALLS
    assert wmo(*RUN, "--resume").json["episodes"] == EPISODES and endpoint.calls == 2 * CALLS


def test_output_to_a_full_device_fails_and_the_outcomes_are_kept(wmo, endpoint):
    need(Path("/dev/full").exists(), "there is no /dev/full")
    ran = wmo(*RUN, "-o", "/dev/full", "--concurrency", AT_ONCE)
    assert ran.status == 1 and "cannot write /dev/full" in ran.err and endpoint.calls < CALLS
    assert_whole(wmo(*RUN, "--resume"), endpoint, stops=1)


def in_a_sandbox(mounts, script):
    """Run a shell script that sees other mounts. The tests may be root, whom no mode stops."""
    need(shutil.which("bwrap"), "bubblewrap is missing")
    command = ["bwrap", "--dev-bind", "/", "/", *mounts, "sh", "-c", script]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_read_only_root_fails_before_any_call(wmo, endpoint):
    root = str(Path(".wmo").resolve())
    done = in_a_sandbox(["--ro-bind", root, root], shlex.join([*WMO, *RUN]))
    assert done.returncode == 2 and "--root" in done.stderr and not endpoint.requests


@pytest.mark.parametrize("plugins", ["[]", '["store"]'], ids=["ledger", "no ledger"])
def test_a_full_disk_stops_the_run_at_once_and_keeps_what_was_saved(wmo, endpoint, plugins):
    Path("wmo.toml").write_text(f"plugins.disabled = {plugins}")
    room = 40_000 if "store" in plugins else 600_000
    used = sum(path.stat().st_blocks * 512 for path in Path(".wmo").rglob("*") if path.is_file())
    Path("small").mkdir()
    run = shlex.join([*WMO, *RUN, "--root", "small", "--concurrency", str(AT_ONCE)])
    done = in_a_sandbox(
        ["--size", str(used + room), "--tmpfs", str(Path("small").resolve())],
        f"cp -r .wmo/. small; {run}; status=$?; cp -r small/. .wmo; exit $status",
    )
    assert done.returncode == 1 and "space" in json.loads(done.stdout)["stopped"], done.stderr
    assert 0 < endpoint.calls < CALLS - 2 * AT_ONCE and "Go on with" in done.stderr
    ran = wmo(*RUN, "--resume")
    assert (ran.status, ran.json["episodes"], ran.json["errors"]) == (0, EPISODES, 0)
    assert endpoint.calls <= CALLS + 4 * AT_ONCE
