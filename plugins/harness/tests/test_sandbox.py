import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fixtures import need
from wmo_core import CandidateError, Confinement, Context, Mount, Sandbox, UsageError

PYTHON = str(Path(sys.executable).resolve())
ECHO = "import sys\nfor line in sys.stdin: print(line.strip().upper(), flush=True)"


@pytest.fixture
def sandbox():
    need(shutil.which("bwrap"), "bubblewrap is missing")
    return Context().service(Sandbox)


@pytest.fixture
def no_sandbox(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    return Context().service(Sandbox)


def bash(sandbox, script, timeout=20, stdin="", **confinement):
    command = ["bash", "-c", script]
    return sandbox.run(command, Confinement(**confinement), timeout=timeout, stdin=stdin)


def test_a_command_gives_its_status_and_both_streams(sandbox):
    done = bash(sandbox, "cat; echo $WORD >&2; exit 3", stdin="é" * 200_000, env={"WORD": "hi"})
    assert (done.exit_status, done.stdout, done.stderr) == (3, "é" * 200_000, "hi\n")


def test_no_key_reaches_it_even_through_proc(sandbox, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "canary-key")
    done = bash(sandbox, "env; cat /proc/*/environ", env={"GIVEN": "yes"})
    assert done.stdout.count("GIVEN=yes") > 1 and "canary" not in done.stdout


def test_it_sees_only_what_is_mounted_and_writes_only_where_allowed(sandbox, tmp_path):
    (tmp_path / "canary").write_text("canary-text")
    for folder in ("project/evidence", "evidence"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "evidence/note").write_text("a failure")
    (tmp_path / "evidence/link").symlink_to(tmp_path / "canary")
    mounts = [
        Mount(tmp_path / "project", "/project", writable=True),
        Mount(tmp_path / "evidence", "/project/evidence"),
    ]
    script = f"cat evidence/note evidence/link {tmp_path}/canary; echo x | tee mine evidence/note"
    done = bash(sandbox, script, mounts=mounts, cwd="/project")
    assert done.stdout == "a failurex\n"
    assert (tmp_path / "project/mine").read_text() == "x\n"
    assert (tmp_path / "evidence/note").read_text() == "a failure"


def test_the_system_and_the_kernels_settings_are_read_only(sandbox):
    places = "/ /usr /dev /proc/sys/kernel/hostname /tmp"
    done = bash(sandbox, f"for place in {places}; do test -w $place && echo $place; done")
    assert done.stdout == "/tmp\n"


def test_a_project_inside_a_visible_folder_is_covered(monkeypatch, tmp_path):
    need(shutil.which("bwrap"), "bubblewrap is missing")
    (tmp_path / "lib/app").mkdir(parents=True)
    for name in ("lib/public", "lib/app/.env"):
        (tmp_path / name).write_text(name)
    monkeypatch.setattr(
        "wmo_harness.sandbox.walls._LOADER", ("/etc/ld.so.cache", str(tmp_path / "lib"))
    )
    monkeypatch.chdir(tmp_path / "lib/app")
    done = bash(Context().service(Sandbox), f"cd {tmp_path}/lib; cat public app/.env")
    assert done.stdout == "lib/public"


def test_it_cannot_reach_a_server_that_is_open_without_it(sandbox, no_sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"echo hello > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert bash(sandbox, script).exit_status != 0
        assert bash(no_sandbox, script, allow_unsandboxed=True).exit_status == 0


def test_running_out_of_time_ends_its_children_too(sandbox, tmp_path):
    script = "echo begun; setsid sh -c 'while :; do echo >> beats; sleep 0.01; done' & sleep 60"
    mounts = [Mount(tmp_path, writable=True)]
    done = bash(sandbox, script, timeout=1, mounts=mounts, cwd=str(tmp_path))
    assert (done.exit_status, done.stdout) == (None, "begun\n")
    time.sleep(0.2)
    beats = (tmp_path / "beats").read_text()
    time.sleep(0.2)
    assert (tmp_path / "beats").read_text() == beats


def test_a_job_left_in_the_background_does_not_hold_up_the_result(sandbox, no_sandbox):
    for box in (sandbox, no_sandbox):
        assert bash(box, "sleep 60 & echo ok", allow_unsandboxed=True).exit_status == 0


def test_no_zombie_is_left_for_an_init_that_a_container_may_lack(sandbox):
    code = """
import ctypes, os, wmo_core as core
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER: orphans come to us
with core.Context().service(core.Sandbox).start(["cat"], core.Confinement()) as process:
    process.exchange("hello", 20)
os.wait()"""
    assert (
        b"No child processes"
        in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr
    )


def test_memory_is_limited(sandbox):
    script = "python3 -c 'bytearray(300 * 2**20)'"
    assert "MemoryError" in bash(sandbox, script, memory_mb=100).stderr
    assert bash(sandbox, script, memory_mb=500).exit_status == 0


def test_long_output_keeps_its_two_ends(sandbox):
    text = bash(sandbox, "seq 100000", output_bytes=100).stdout
    assert text.startswith("1\n2\n") and text.endswith("100000\n")
    assert "bytes left out" in text and len(text) < 150


def test_a_process_answers_line_by_line(sandbox):
    with sandbox.start([PYTHON, "-c", ECHO], Confinement()) as process:
        assert process.exchange("one", 20) == "ONE"
        assert process.exchange("x" * 500_000, 20) == "X" * 500_000


@pytest.mark.parametrize(
    ("script", "error", "reason"),
    [
        ("echo oops >&2; exit 4", CandidateError, "status 4. oops"),
        ("yes >&2", CandidateError, "bytes of output"),
        ("cat /dev/zero", CandidateError, "bytes of output"),
        ("sleep 60", TimeoutError, None),
    ],
)
def test_a_process_that_dies_floods_or_never_reads_is_an_error(sandbox, script, error, reason):
    with sandbox.start(["sh", "-c", script], Confinement()) as process:  # noqa: SIM117
        with pytest.raises(error, match=reason):
            process.exchange("x" * 500_000, 20 if reason else 0.2)


def test_without_a_sandbox_nothing_runs_unless_allowed(no_sandbox, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("SECRET", "canary")
    place = {"mounts": [Mount(tmp_path, "/project", writable=True)], "cwd": "/project"}
    with pytest.raises(UsageError, match=r"(?s)not installed.*--allow-unsandboxed"):
        bash(no_sandbox, "env > ran", **place)
    assert not (tmp_path / "ran").exists()
    bash(no_sandbox, "env > ran", allow_unsandboxed=True, **place)
    assert "canary" not in (tmp_path / "ran").read_text()
    assert "no sandbox" in capfd.readouterr().err


def test_a_bubblewrap_that_cannot_work_is_no_sandbox(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with pytest.raises(UsageError, match="No permissions"):
        Context().service(Sandbox).check()
