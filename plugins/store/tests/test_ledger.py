import resource
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from wmo_core import (
    CandidateRecord,
    Context,
    Episode,
    InfrastructureError,
    Ledger,
    Outcome,
    Receipt,
    RunSummary,
    Standing,
    UsageError,
)


def opened():
    return Context().service(Ledger)


def summary(run, **fields):
    return RunSummary(run=run, baseline=Standing(id="a"), champion=Standing(id="a"), **fields)


def test_what_was_saved_is_read_back_whole():
    outcome = Outcome(task_id="t'1", score=1, episode=Episode(answer="half a pair \ud83d \0"))
    ledger = opened()
    ledger.save_run(summary("r1"), {"seed": 1})
    ledger.save_run(summary("r1", status="finished"))
    ledger.save_candidates("r1", [CandidateRecord(id=name, status="pending") for name in "ba"])
    ledger.save_candidates("r1", [CandidateRecord(id="b", status="dropped")])
    ledger.save_outcomes("r1", "b", "test", [outcome])

    again = opened()
    assert again.plan("r1") == {"seed": 1}
    assert [(c.id, c.status) for c in again.run("r1").candidates] == [
        ("b", "dropped"),
        ("a", "pending"),
    ]
    assert again.outcomes("r1") == again.outcomes("r1", "b") == [("b", "test", outcome)]
    assert again.outcomes("r1", "a") == []
    assert again.outcomes("r1", episodes=False)[0][2].episode is None


def test_a_bill_counts_an_unpriced_call_as_unpriced():
    ledger = opened()
    ledger.save_run(summary("r1"))
    ledger.save_receipt(Receipt(model="p:m", role="agent", run="r1", input_tokens=7))
    ledger.save_receipt(Receipt(model="p:m", role="agent", usd=9))
    assert ledger.run("r1").bill.usd is None

    ledger.save_receipt(Receipt(model="p:m", role="judge", run="r1", input_tokens=1, usd=0.5))
    bill = ledger.run("r1").bill
    assert (bill.calls, bill.input_tokens, bill.usd, bill.unpriced_calls) == (2, 8, 0.5, 1)
    assert (len(ledger.receipts("r1")), len(ledger.receipts())) == (2, 3)


def test_a_run_is_found_by_prefix_or_as_the_latest():
    ledger = opened()
    for run in ("abc", "abd", "x"):
        ledger.save_run(summary(run))
    assert [ledger.run(name).run for name in ("abc", "latest")] == ["abc", "x"]
    with pytest.raises(UsageError, match="begins 2 runs"):
        ledger.run("ab")
    with pytest.raises(UsageError, match='Did you mean "abc"'):
        ledger.run("abcc")


def test_reading_an_empty_root_makes_nothing():
    assert opened().runs() == []
    assert not Path(".wmo").exists()


def test_a_run_is_running_only_while_it_is_held_and_is_held_once():
    ledger = opened()
    with ledger.hold("r1"):
        ledger.save_run(summary("r1"))
        assert opened().run("r1").status == "running"
        with pytest.raises(UsageError, match="another process"), opened().hold("r1"):
            pass
    assert ledger.run("r1").status == "interrupted"


def test_processes_that_start_together_share_a_new_ledger():
    code = (
        "from wmo_core import *; ledger = Context().service(Ledger)\n"
        "for _ in range(50): ledger.save_receipt(Receipt(model='p:m', role='agent'))"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert len(opened().receipts()) == 200


def test_a_locked_ledger_says_so_and_loses_nothing(monkeypatch):
    monkeypatch.setenv("WMO_SERVICE_LEDGER_PATIENCE", "0.05")
    ledger = opened()
    ledger.save_run(summary("r1"))
    with closing(sqlite3.connect(".wmo/ledger.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(InfrastructureError, match="locked"):
            ledger.save_run(summary("r2"))
    ledger.save_run(summary("r3"))
    assert [run.run for run in ledger.runs()] == ["r3", "r1"]


def test_a_disk_that_fills_up_loses_nothing_already_written():
    code = (
        "from wmo_core import *; ledger = Context().service(Ledger)\n"
        "for n in range(999):\n"
        "    outcome = Outcome(task_id='t', score=1, reason='x' * 9999)\n"
        "    ledger.save_outcomes('r', 'c', 'test', [outcome]); print(n + 1)"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)),
    )
    assert "Check its free space" in done.stderr
    assert 0 < len(opened().outcomes("r")) == int(done.stdout.split()[-1])


def test_a_newer_or_damaged_ledger_is_named_and_left_alone():
    path = Path(".wmo/ledger.sqlite")
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as newer:
        newer.execute("PRAGMA user_version = 99")
    with pytest.raises(UsageError, match="format 99"):
        opened().runs()

    path.write_text("not a database" * 20)
    with pytest.raises(UsageError, match="damaged"):
        opened().save_run(summary("r1"))
    assert path.read_text() == "not a database" * 20
