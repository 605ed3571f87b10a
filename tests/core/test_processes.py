import os
import signal
import threading

import pytest

from places import alive, until
from wmo_core import ChildProcess

BIG = "é" * 1_000_000


def shell(script, **settings):
    return ChildProcess(["/bin/sh", "-c", script], env=os.environ, **settings)


def run(script, *, timeout=60, send=None, **settings):
    with shell(script, **settings) as child:
        return child.wait(timeout, send=send)


def ends(pid):
    return until(lambda: not alive(int(pid)))


def test_it_gives_the_status_and_both_streams(tmp_path):
    (tmp_path / "inner").mkdir()
    done = run("pwd -P; printf 'a\\377' >&2; exit 3", cwd="inner")
    assert (done.exit_status, done.stdout, done.stderr) == (3, f"{tmp_path}/inner\n", "a\ufffd")


def test_a_signal_is_reported_as_a_shell_would():
    assert run("kill -9 $$").exit_status == 137


def test_big_input_and_big_output_do_not_deadlock():
    done = run("tee /dev/stderr", send=BIG)
    assert done.stdout == done.stderr == BIG


def test_input_that_is_never_read_holds_nothing_up():
    assert run("exec <&-; echo hi", send=BIG).stdout == "hi\n"
    assert run("sleep 600", send=BIG, timeout=0.2).exit_status is None


def test_input_may_be_a_file(tmp_path):
    (tmp_path / "given").write_text("from a file")
    with (tmp_path / "given").open("rb") as file:
        assert run("cat", stdin=file).stdout == "from a file"


def test_input_stays_open_until_the_rest_of_it_is_sent():
    with shell("cat") as child:
        assert child.wait(0.2).exit_status is None
        assert child.wait(60, send="").exit_status == 0


def test_the_whole_group_ends_after_a_timeout():
    with shell("(trap '' TERM; exec sleep 600) & echo $!; wait") as child:
        pid = child.exchange("", 60)
        assert child.wait(0.1).exit_status is None
    assert ends(pid)


def test_the_whole_group_ends_after_the_programs_own_exit():
    done = run("sleep 600 & echo $!")
    assert done.exit_status == 0 and ends(done.stdout)


def test_the_whole_group_ends_on_ctrl_c():
    with pytest.raises(KeyboardInterrupt), shell("sleep 600 & echo $!; wait") as child:
        pid = child.exchange("", 60)
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        child.wait(60)
    assert ends(pid)


def test_a_daemon_that_writes_for_ever_is_not_waited_for():
    done = run("setsid sh -c 'echo $$ >pid; exec yes >&2' & until [ -s pid ]; do :; done; cat pid")
    assert done.exit_status == 0
    assert ends(done.stdout), "its pipe is closed"


def test_a_program_that_closes_its_output_is_still_waited_for():
    assert run("exec >&- 2>&-; sleep 0.3; exit 5").exit_status == 5


def test_long_output_keeps_its_end():
    assert run("seq 100000", output_bytes=13).stdout == "99999\n100000\n"


def test_long_output_can_keep_its_start_too():
    done = run("seq 100000", output_bytes=14, keep_start=True)
    assert done.stdout == "1\n2\n3\n4\n[… 588,881 bytes left out …]\n100000\n"


def test_it_starts_no_thread_and_leaves_no_descriptor_open():
    threads, descriptors = set(threading.enumerate()), set(os.listdir("/dev/fd"))  # noqa: PTH208
    with shell("cat") as child:
        child.wait(60, send=BIG)
        assert set(threading.enumerate()) <= threads
    assert set(os.listdir("/dev/fd")) <= descriptors  # noqa: PTH208


def test_it_answers_line_by_line():
    with shell("cat") as child:
        assert [child.exchange(line, 60) for line in ("one", BIG, "")] == ["one", BIG, ""]


def test_a_last_answer_counts_even_if_the_program_has_exited():
    with shell("echo bye") as child:
        until(lambda: not child.running)
        assert child.exchange("hello", 60) == "bye"


@pytest.mark.parametrize(
    ("script", "error"),
    [("printf half", EOFError), ("yes >&2", BufferError), ("sleep 600", TimeoutError)],
)
def test_each_way_of_not_answering_has_its_own_error(script, error):
    with shell(script, output_bytes=1000) as child, pytest.raises(error):
        child.exchange("hello", 0.2 if error is TimeoutError else 60)


def test_a_missing_program_is_an_os_error():
    with pytest.raises(FileNotFoundError):
        ChildProcess(["./absent"], env={})
