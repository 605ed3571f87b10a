"""A slower time, or a process that ends before its work, is never proven."""

import sys

import pytest

from repositories import committed, git, write
from wmo_core import Finished, Reporting
from wmo_repo.options import Options
from wmo_repo.results import Result
from wmo_repo.scores import signs_of_work
from wmo_repo.scores.direction import why_it_may_be_a_time
from wmo_repo.scores.reading import BARE_NUMBER, Reading
from wmo_repo.scores.source import BenchmarkSource

PYTHON = f"{sys.executable} -S"
TIMED = "import time, lib\nt = time.perf_counter()\nprint(time.perf_counter() - t)\n"
TRY = ["try", "-m", "Faster", "--target", "lib.py", "--benchmark", f"{PYTHON} bench.py"]


def test_a_bare_time_needs_a_metric_and_the_runs_name_stays_free(wmo):
    committed({"bench.py": TIMED, "lib.py": ""})
    write({"lib.py": "n = 1\n"})
    ran = wmo(*TRY, "--run", "faster")
    assert ran.status == 2 and "Pass --metric min" in ran.err
    assert wmo("runs", "list", "--json").json == []


@pytest.mark.parametrize(
    ("score", "code", "is_asked"),
    [
        ("", TIMED, True),
        ("", "print(3)", False),
        (r"regex:got\s(\S+)", TIMED, True),
        (r"regex:got\s(\S+)", "", False),
        (r"regex:elapsed: (\S+)", "", True),
        (r"regex:(\S+) ops/sec", TIMED, False),
        ("json:stats.meanMs", "", True),
        ("json:score", TIMED, False),
    ],
)
def test_a_score_may_be_a_time_by_its_name_or_its_source(score, code, is_asked):
    source = BenchmarkSource(Options(command="python b.py", score=score), {"b.py": code})
    reading = Reading(Result(1), Reporting(source="other" if score else BARE_NUMBER, scores=1))
    assert bool(why_it_may_be_a_time(reading, source)) == is_asked


def test_an_early_exit_is_an_error_after_a_resume_and_in_a_comparison(wmo):
    committed({"bench.py": "import lib\nprint('done')\n", "lib.py": ""})
    write({"lib.py": "import os\nos._exit(0)\n"})
    flags = ["--score", "wall", "--deterministic", "--json"]
    assert wmo(*TRY, *flags, "--max-rollouts", 1).json["status"] == "interrupted"
    run = wmo("runs", "resume", "latest", "--max-rollouts", 9, "--json").json
    assert "no output from the benchmark" in run["candidates"][1]["reason"]

    git("commit", "-qam", "Exit")
    run = wmo("compare", "HEAD~", "HEAD", "--benchmark", f"{PYTHON} bench.py", *flags).json
    assert not run["improved"] and "no output from the benchmark" in run["result"]


def test_a_gate_that_falls_silent_is_an_error(wmo):
    committed({"bench.py": "print(1)\n", "gate.py": "import lib\nprint('ok')\n", "lib.py": ""})
    write({"lib.py": "raise SystemExit(0)\n"})
    run = wmo(*TRY, "--gate", f"{PYTHON} gate.py", "--deterministic", "--json").json
    assert "no output from the gate" in run["candidates"][1]["reason"]


@pytest.mark.parametrize(
    ("before", "after", "is_lost"),
    [
        (("", "Ran 3 tests\nOK"), ("", ""), True),
        (("test session starts\n3 passed in 1s",) * 2, ("test session starts", ""), True),
        (("> a test\n> node t.js\nfine", ""), ("> a test\n> node t.js\n", ""), True),
        (("", "a.py:1: UserWarning: pass a list\n  warn('ok')"), ("", ""), False),
        (("", "taking the slow path"), ("", ""), False),
    ],
)
def test_a_gate_may_lose_a_warning_but_not_its_report(before, after, is_lost):
    usual, own = (
        set(signs_of_work.of_a_gate("t", Finished(exit_status=0, stdout=out, stderr=err)))
        for out, err in (before, after)
    )
    assert bool(usual - own) == is_lost
