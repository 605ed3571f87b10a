import subprocess
import sys
import time
from pathlib import Path

import pytest

from repositories import committed, git
from wmo_core import Backend, Candidate, Candidates, Context
from wmo_core.testing import check_backend


@pytest.fixture
def lease():
    lease = Context().create(Backend, "worktree").lease(Candidate("x", {"a": "1"}))
    yield lease
    lease.release()


def soon(holds):
    return any(holds() or time.sleep(0.05) for _ in range(200))


def ends(pid):
    command = ["ps", "-o", "stat=", "-p", pid.strip()]
    return soon(lambda: subprocess.run(command, capture_output=True).stdout.strip()[:1] in b"Z")


def test_it_keeps_the_contract():
    check_backend("worktree")


def test_a_checkout_lies_outside_the_root_and_goes_when_released(lease):
    assert not Path(lease.folder).is_relative_to(Path.cwd())
    assert lease.run("echo 2 > a; git status --porcelain", env={}).stdout == " M a\n"
    lease.release()
    assert not Path(lease.folder).parent.exists()


def test_a_timeout_kills_the_whole_group(lease):
    done = lease.run("(trap '' TERM; exec sleep 60) & echo $!; wait", env={}, timeout=0.5)
    assert done.exit_status is None and done.stdout and ends(done.stdout)


def test_a_straggler_neither_delays_nor_outlives_its_command(lease):
    done = lease.run("sleep 600 & echo $!", env={}, timeout=60)
    assert done.exit_status == 0 and ends(done.stdout)


def test_only_the_end_of_huge_output_is_kept(lease):
    done = lease.run("head -c 30000000 /dev/zero; echo end", env={})
    assert len(done.stdout) <= 4 << 20 and done.stdout.endswith("end\n")


def test_fetch_follows_no_link_and_waits_on_no_pipe(lease):
    lease.run("ln -s a link; mkfifo pipe", env={})
    assert lease.fetch(".", limit=10) == {"a": b"1"}


def test_nothing_is_left_when_wmo_is_killed(tmp_path):
    command = f"echo $$ $PWD > {tmp_path}/seen; sleep 600"
    code = (
        "from wmo_core import Backend, Candidate, Context;"
        "lease = Context().create(Backend, 'worktree').lease(Candidate('x', {}));"
        f"lease.run({command!r}, env={{}})"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        assert soon(lambda: Path("seen").exists() and Path("seen").read_text())
        time.sleep(0.3)
        process.kill()
    pid, folder = Path("seen").read_text().split()
    assert ends(pid) and soon(lambda: not Path(folder).exists())


def test_a_submodule_is_checked_out_and_is_no_change():
    inner = committed({"data": "inner"}, "inner")
    outer = committed({"a": "1"}, "outer")
    git("-c", "protocol.file.allow=always", "submodule", "add", inner, "sub", folder=outer)
    git("commit", "-qm", "Add it", folder=outer)
    store = Context().service(Candidates)
    lease = Context().create(Backend, "worktree").lease(head := store.get("HEAD", outer))
    assert lease.fetch("sub", limit=10) == {"data": b"inner"}
    assert store.changes(head, Path(lease.folder)) == {}
    lease.release()
