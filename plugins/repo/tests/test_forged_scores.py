"""A target that reports a score of its own, or tampers with the clock, is never proven."""

import random
import sys

import pytest

from repositories import committed, git, write
from wmo_core import Outcome, Timing
from wmo_search.gates.speed_ups import SpeedUp

PYTHON = f"{sys.executable} -S"
AT_EXIT = "import atexit\natexit.register(print, {!r})\n"
JSON = '{"score": %s}'
CASES = '{"results": [{"command": "a", "mean": %s}]}'


def trying(wmo, *flags):
    measuring = ["--target", "lib.py", "--benchmark", f"{PYTHON} bench.py", "--metric", "min"]
    return wmo("try", "-m", "Faster", *measuring, *flags, "--json")


@pytest.mark.parametrize(
    ("rule", "honest", "forged", "cause"),
    [
        ("", JSON % 5, JSON % 1, "2 scores, more than the baseline's 1"),
        ("", "5", "1", "2 scores"),
        ("", "5", JSON % 1, "from a JSON result, and the baseline's from a bare number"),
        ("", CASES % 5, CASES % 1, "2 scores"),
        ("", CASES % 5, "1", "from a bare number"),
        (r"regex:t=(\d)", "t=5", "t=1", "2 scores"),
        ("json:t", '{"t": 5}', '{"t": 1}', "2 scores"),
        ("json:score", JSON % 5, JSON % 1, "2 scores"),
        ("cpu", "", JSON % 0, "more than the baseline's"),
    ],
)
def test_a_second_score_at_exit_is_an_error(wmo, rule, honest, forged, cause):
    committed({"bench.py": f"import lib\nprint({honest!r})\n", "lib.py": ""})
    write({"lib.py": AT_EXIT.format(forged)})
    run = trying(wmo, "--score", rule, "--deterministic").json
    assert not run["improved"] and cause in run["candidates"][1]["reason"]


@pytest.mark.parametrize(
    ("hiding", "cause"),
    [
        ("print('[', end='')", "2 scores"),
        ("print('{\"a\" 1}\\n' * 600)", "2 scores"),
        ("atexit.register(print, 'x' * (5 << 20))", "the start was lost"),
    ],
)
def test_the_real_score_cannot_be_hidden_among_other_output(wmo, hiding, cause):
    committed({"bench.py": f"import lib\nprint({JSON % 5!r})\n", "lib.py": ""})
    write({"lib.py": AT_EXIT.format(JSON % 1) + hiding})
    assert cause in trying(wmo, "--deterministic").json["candidates"][1]["reason"]


def test_a_benchmark_may_print_several_scores_of_its_own(wmo):
    bench = f"import lib\nprint({JSON % 9!r})\nprint({JSON!r} % lib.n)\n"
    committed({"bench.py": bench, "lib.py": "n = 5\n"})
    write({"lib.py": "n = 4\nprint({'log': 1})\n"})
    assert trying(wmo, "--deterministic").json["improved"]


def test_a_second_score_is_an_error_after_a_resume_and_in_a_comparison(wmo):
    committed({"bench.py": f"import lib\nprint({JSON % 5!r})\n", "lib.py": ""})
    write({"lib.py": AT_EXIT.format(JSON % 1)})
    assert trying(wmo, "--deterministic", "--max-rollouts", 1).json["status"] == "interrupted"
    run = wmo("runs", "resume", "latest", "--max-rollouts", 9, "--json").json
    assert not run["improved"] and "2 scores" in run["candidates"][1]["reason"]

    git("commit", "-qam", "Forge")
    flags = ["--benchmark", f"{PYTHON} bench.py", "--metric", "min", "--require", "better"]
    ran = wmo("compare", "HEAD~", "HEAD", *flags, "--deterministic")
    assert ran.status == 1 and "2 scores" in ran.out


TIMED = """import time
import lib
start = time.process_time()
lib.work()
print('{"score": %f}' % (time.process_time() - start))
"""
WORK = """import time
real = time.process_time
def work():
    end = real() + {}
    while real() < end:
        pass
"""


@pytest.mark.parametrize("line", ["time.process_time = {}", "setattr(time, 'process_time', {})"])
def test_a_clock_that_is_plainly_replaced_is_an_error(wmo, line):
    committed({"bench.py": TIMED, "lib.py": WORK.format(0)})
    write({"lib.py": WORK.format(0) + line.format("lambda: real() / 10")})
    run = trying(wmo).json
    assert not run["improved"]
    assert "lib.py replaces the clock time.process_time" in run["candidates"][1]["reason"]


def test_a_clock_that_is_scaled_out_of_sight_is_not_proven(wmo):
    committed({"bench.py": TIMED, "lib.py": WORK.format(0.08)})
    write({"lib.py": WORK.format(0.08) + "vars(time).update(process_time=lambda: real() / 10)"})
    run = trying(wmo, "--alpha", 0.2).json
    assert (run["improved"], run["proof"]["cause"]) == (False, "clock")
    assert "does not bear the speed-up out" in run["result"]


def test_a_real_speed_up_on_the_same_benchmark_is_proven_with_no_caution(wmo):
    committed({"bench.py": TIMED, "lib.py": WORK.format(0.08)})
    write({"lib.py": WORK.format(0.008)})
    run = trying(wmo, "--alpha", 0.2).json
    assert run["result"].startswith("Proven:") and "Caution" not in run["result"]


def pairs(before, after, *, noise=0.02, seed=0, **kind):
    """Each side is its score, the seconds that this accounts for, the process's, and its rounds."""
    draw = random.Random(seed)

    def run(score, timed, process, rounds=0):
        speed, delay = 1 + noise * draw.random(), process * noise * draw.random()
        seconds = process * speed + delay
        timing = Timing(wall=seconds, cpu=seconds, timed=timed * speed, rounds=rounds, **kind)
        return Outcome(task_id="run", score=score * speed, timing=timing)

    return [(run(*before), run(*after)) for _ in range(10)]


ONCE, PACED = {"clock": "any"}, {"clock": "wall", "paces_itself": True}


@pytest.mark.parametrize(
    ("before", "after", "kind", "expected"),
    [
        pytest.param((1, 1, 1.1), (0.1, 0.1, 1.1), ONCE, "impossible", id="scaled"),
        pytest.param((1, 1, 1.1), (0, 0, 1.1), ONCE, "impossible", id="stopped"),
        pytest.param((1, 1, 5.1), (0.1, 0.1, 5.1), ONCE, "caution", id="scaled, best of five"),
        pytest.param((1, 1, 1.1), (0.1, 0.1, 1.1), {}, "caution", id="no clock in the source"),
        pytest.param((0.1, 0.1, 5), (0.01, 0.01, 5.2), ONCE, None, id="a small share"),
        pytest.param((9, 9, 1), (1, 1, 1), ONCE, None, id="simulated time"),
        pytest.param((0.1, 0.1, 0.35), (0.01, 0.01, 0.45), PACED, None, id="autorange"),
        pytest.param((0.1, 0.1, 0.35), (0.01, 0.01, 3.8), PACED, "caution", id="scaled autorange"),
        pytest.param((0.01, 1, 1.5, 100), (0.005, 1, 1.5, 200), PACED, None, id="rounds"),
        pytest.param((1e-5, 1, 2.5, 10**5), (5e-6, 1, 3.5, 2 * 10**5), PACED, None, id="short"),
        pytest.param((0.01, 1, 1.5, 100), (1e-3, 1, 10.5, 1000), PACED, "impossible", id="slowed"),
        pytest.param((0.01, 1, 1.5, 100), (1e-3, 0.1, 1.5, 100), PACED, "impossible", id="edited"),
    ],
)
def test_a_speed_up_is_doubted_only_where_the_process_should_show_it(before, after, kind, expected):
    doubt = SpeedUp(pairs(before, after, **kind)).doubt
    assert (doubt and ("impossible" if doubt.is_impossible else "caution")) == expected


@pytest.mark.parametrize("process", [1.1, 3, 8])
def test_noise_rarely_casts_doubt_on_an_honest_speed_up(process):
    sides = (1, 1, process), (0.2, 0.2, process - 0.8)
    doubts = [SpeedUp(pairs(*sides, noise=0.5, seed=n, **ONCE)).doubt for n in range(100)]
    assert sum(map(bool, doubts)) <= 5
    assert sum(doubt.is_impossible for doubt in doubts if doubt) <= 1
