"""`as_finished`, the one way to do slow work on several threads."""

import signal
import threading
from contextlib import closing

import pytest

from wmo_core import as_finished

PATIENCE = 20


def test_results_come_as_they_finish():
    seen = threading.Event()

    def work(item):
        assert item == "quick" or seen.wait(PATIENCE)
        return item

    results = as_finished(work, ["slow", "quick"], 2)
    assert next(results) == "quick"
    seen.set()
    assert list(results) == ["slow"]


def test_every_item_gives_one_result_even_if_that_is_none():
    assert list(as_finished(lambda item: None, range(500), 8)) == [None] * 500
    assert list(as_finished(str, [], 8)) == []


def test_a_concurrency_of_zero_is_refused():
    with pytest.raises(ValueError, match="at least 1"):
        list(as_finished(str, [1], 0))


class Crowd:
    """Work that finishes only when three do it together, and counts how many ever did."""

    def __init__(self):
        self.together, self.inside, self.counts = threading.Barrier(3), set(), []

    def __call__(self, item):
        self.inside.add(threading.get_ident())
        self.counts.append(len(self.inside))
        self.together.wait(PATIENCE)
        self.inside.discard(threading.get_ident())
        return item


def test_as_many_run_at_once_as_asked_and_no_more():
    crowd = Crowd()
    assert sorted(as_finished(crowd, range(30), 3)) == list(range(30))
    assert max(crowd.counts) == 3


def test_calls_with_the_same_slots_share_one_limit():
    crowd, slots = Crowd(), threading.Semaphore(3)

    def batch(_):
        return sorted(as_finished(crowd, range(30), 3, slots=slots))

    assert list(as_finished(batch, range(2), 2)) == [list(range(30))] * 2
    assert max(crowd.counts) == 3


@pytest.mark.parametrize("error", [ValueError("broke"), SystemExit(3)])
def test_an_error_starts_no_more_and_is_raised_after_what_was_paid_for(error):
    started, failing, both = [], [], threading.Barrier(2)

    def work(item):
        started.append(item)
        if item == 0:
            failing.append(threading.current_thread())
            both.wait(PATIENCE)
            raise error
        both.wait(PATIENCE)
        failing[0].join(PATIENCE)
        return item

    results = as_finished(work, range(10), 2)
    assert next(results) == 1
    with pytest.raises(type(error)):
        next(results)
    assert sorted(started) == [0, 1]


def test_closing_starts_no_more_and_waits_for_the_work_that_it_told_to_stop():
    stop, busy, ended = threading.Event(), threading.Event(), []

    def work(item):
        if item:
            busy.set()
            ended.append((item, stop.wait(PATIENCE)))
            raise RuntimeError("given up")
        return item

    with closing(as_finished(work, range(10), 1, stop=stop)) as results:
        assert next(results) == 0 and busy.wait(PATIENCE)
    assert ended == [(1, True)]


@pytest.fixture
def ctrl_c():
    """Press Ctrl-C, even where the shell that started pytest ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("pressed_by", ["work", "caller"])
def test_ctrl_c_does_not_wait_for_work_that_hangs(ctrl_c, pressed_by):
    first_seen, hanging, release = threading.Event(), threading.Event(), threading.Event()
    ended = []

    def work(item):
        if item:
            first_seen.wait(PATIENCE)
            hanging.set()
            if pressed_by == "work":
                ctrl_c()
            release.wait(PATIENCE)
            ended.append(item)

    with pytest.raises(KeyboardInterrupt), closing(as_finished(work, range(9), 1)) as results:
        for _ in results:
            first_seen.set()
            if pressed_by == "caller" and hanging.wait(PATIENCE):
                ctrl_c()
    assert ended == []
    release.set()
