"""Each way of scoring a command, one run at a time."""

import json
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest

from repositories import committed
from wmo_core import Benchmark, Candidate, Context, Task
from wmo_repo.options import Options
from wmo_repo.scores.clocks import Clocks
from wmo_repo.scores.source import BenchmarkSource


def outcomes(command, files=None, runs=1, **options):
    tasks = [Task(task_id=f"run-{n + 1}", instruction="") for n in range(runs)]
    with closing(Context().create(Benchmark, "command", command=command, **options)) as benchmark:
        return list(benchmark.run(Candidate("abc", files or {}), tasks))


def outcome(command, files=None, **options):
    return outcomes(command, files, **options)[0]


def hyperfine(*cases, status=0):
    results = [
        {"command": name, "mean": 2 * median, "median": median, "exit_codes": [status]}
        for name, median in cases
    ]
    return json.dumps({"results": results}, indent=2)


@pytest.mark.parametrize(
    ("text", "rule", "score", "unit"),
    [
        ("warming up\n 1.5e-3 \n\n", "", 0.0015, ""),
        ('{"config": 1}\n-7\n', "", -7, ""),
        ('{"score": 2}\n7\n', "", 2, ""),
        ("took 9 ms\ntook 12.5 ms\n", r"regex:took ([\d.]+)", 12.5, "ms"),
        ("bench: 1,234 ns/iter", r"regex:([\d,]+) ns/iter", 1234, "ns"),
        ("7 of 10 solved", r"regex:(\d+) of (?P<score>\d+)", 10, ""),
        ("best of 5: 250 msec per loop", r"regex:: (\S+) (?P<unit>\w+)", 0.25, "s"),
        ('log\n{"a": {"b": [1, 4]}}\n{"other": 1}', "json:a.b[-1]", 4, ""),
        ('[12:00] go\n[{"p.99": 3}]', 'json:[0]["p.99"]', 3, ""),
        (hyperfine(("a", 1), ("b", 4)), "json:results[1].mean", 8, "s"),
        (hyperfine(("a", 1.0), ("b", 4.0)), "", pytest.approx(2), "s"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_score_is_found_in_what_is_printed(text, rule, score, unit):
    got = outcome("cat out", {"out": text}, score=rule)
    assert (got.error, got.score, got.unit) == (None, score, unit)


@pytest.mark.parametrize(
    ("text", "rule", "cause"),
    [
        ("5\nnan\n", "", "not a finite number"),
        ("5\ndone\n", "", "pass --score wall"),
        ("Name (time in us)  Min", "", "Add --benchmark-json"),
        ("took long", r"regex:took (\d+)", "nothing that the benchmark printed matches"),
        ("took long", r"regex:took (\w+)", '"long", not a finite number'),
        ('{"a": {"b": 1}}', "json:a.c", """there is no "c" among ['b']"""),
        ('{"a": [1]}', "json:a[1]", "no [1] in a list of 1"),
        ('{"a": true}', "json:a", "true, not a finite number"),
        ('{"a": 1}\n{"a": 0.', "json:a", "not valid JSON"),
        ('{"machine_info": {}, "benchmarks": []}', "", "has no cases"),
        ('{"machine_info": {}, "benchmarks": [{"name": "a"}]}', "", "incomplete"),
    ],
    ids=lambda value: value[:20],
)
def test_a_score_that_is_not_there_is_an_error_that_says_why(text, rule, cause):
    got = outcome("cat out", {"out": text}, score=rule)
    assert got.owner == "candidate" and cause in got.error


@pytest.mark.parametrize(
    ("rule", "cause"),
    [("time", "wall, cpu"), ("regex:(", "no regular expression"), ("json:a[x]", "no path")],
)
def test_a_bad_rule_is_refused_before_anything_runs(wmo, rule, cause):
    committed({"a": ""})
    ran = wmo("check", "--benchmark", "true", "--score", rule)
    assert ran.status == 2 and cause in ran.err


def test_a_pattern_reads_stderr_too():
    assert outcome("echo real 3 >&2", score=r"regex:real (\d+)").score == 3


def test_a_unit_that_changes_between_runs_is_never_compared():
    command = 'if [ "$WMO_ATTEMPT" = 1 ]; then echo 900 usec; else echo 1.1 msec; fi'
    first, second = outcomes(command, runs=2, score=r"regex:^[\d.]+")
    assert first.score == 900 and "(?P<unit>" in second.error


@pytest.mark.parametrize("has_bash", [True, False])
def test_wall_and_cpu_are_measured_outside_the_process(has_bash, tmp_path, monkeypatch):
    if not has_bash:
        (tmp_path / "bin").mkdir()
        for name in ("git", "cat", "date", "sleep", "mkdir", "rm", "cp", "chmod", "find"):
            (tmp_path / "bin" / name).symlink_to(shutil.which(name))
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    spin = "import time\nwhile time.process_time() < 0.1: pass"
    command = f"echo 0; sleep 0.3; exec {sys.executable} -S -c '{spin}'  # it's the last"
    got = outcome(command, score="cpu")
    assert got.unit == "s" and 0.08 <= got.score == got.timing.cpu < 0.3
    assert got.timing.wall >= 0.39


def test_the_timer_leaves_a_failure_as_it_was():
    got = outcome("echo why >&2; exit 7", score="wall")
    assert "status 7" in got.error and got.reason == "why"


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("true --export-json out.json", ""),
        ("touch out.json; true --export-json out.json", ""),
        ("true --out=out.json", "json:results[0].mean"),
    ],
)
def test_a_committed_result_is_not_this_runs(command, rule):
    got = outcome(command, {"out.json": hyperfine(("a", 1))}, score=rule)
    assert "this run did not write it" in got.error


def test_a_file_outside_the_checkout_counts_only_in_the_run_that_wrote_it(tmp_path):
    file = tmp_path / "o.json"
    command = f'[ "$WMO_ATTEMPT" = 2 ] || cp new {file}; : --export-json {file}'
    first, second = outcomes(command, {"new": hyperfine(("a", 3))}, runs=2)
    assert first.score == 3 and "did not write it" in second.error and file.exists()


@pytest.mark.parametrize(
    "command",
    [
        "cp in.json out.json",
        "cd sub && cat ../in.json >'my out.json'",
        "cp in.json {worktree}/sub/o.json",
        'cp in.json "$WMO_RESULT_PATH"',
    ],
)
def test_a_path_is_read_from_the_file_that_the_run_wrote(command):
    files = {"in.json": '{"t": 2}', "out.json": '{"t": 1}', "sub/keep": ""}
    assert outcome(command, files, score="json:t").score == 2


def test_megabytes_of_rounds_are_left_behind():
    stats = {"median": 2e-7, "rounds": 600_000, "data": ["ROUNDS", 2e-7]}
    document = {"machine_info": {}, "benchmarks": [{"fullname": "t.py::a", "stats": stats}]}
    head, tail = json.dumps(document, indent=4).split('"ROUNDS",')
    rounds = f"yes '{' ' * 20}2.0000001e-07,' | head -n 600000"
    command = f"(cat head; {rounds}; cat tail) > o.json; : --benchmark-json=o.json"
    got = outcome(command, {"head": head, "tail": tail})
    assert [(part.task_id, part.score, part.metric) for part in got.parts] == [
        ("t.py::a", 2e-7, "min")
    ]


@pytest.mark.parametrize(
    ("command", "rule", "metric"),
    [
        ("true", "wall", "min"),
        ("true", r"regex:([\d.]+)\s*ms", "min"),
        ("true", r"regex:([\d.]+) solved", "max"),
        ("make bench", "", "min"),
        ("python -m pytest", "", "min"),
        ("python -m pytest", "json:benchmarks[0].stats.mean", "min"),
        ("python -m pytest", "json:benchmarks[0].stats.ops", "max"),
        ("make bench; jq '{score: (1 / .results[0].mean)}' o.json", "", "max"),
    ],
)
def test_a_time_is_better_when_lower(command, rule, metric):
    files = {
        "Makefile": "bench:\n\thyperfine --export-json o.json ./a\n",
        "pytest.ini": "[pytest]\naddopts = --benchmark-json=o.json\n",
    }
    assert BenchmarkSource(Options(command=command, score=rule), files).metric == metric


@pytest.mark.parametrize("command", ["cat h", "cp h o.json; echo 5; : --export-json o.json"])
def test_a_direction_that_was_assumed_wrongly_is_asked_for(wmo, command):
    committed({"h": hyperfine(("a", 1))})
    ran = wmo("check", "--benchmark", command)
    assert ran.status == 1 and "Pass --metric min" in ran.err


def test_the_rule_is_saved_and_read_back(wmo):
    committed({"out": "took 4\n"})
    flags = ["--benchmark", "cat out", "--score", r"regex:took (\d+)", "--unit", "ms"]
    wmo("check", *flags, "--runs", 1, "--save")
    assert 'unit = "ms"' in Path("wmo.toml").read_text()
    assert wmo("check", "--runs", 1, "--json").json["score"] == 4


START = "t = time.perf_counter()\nloss = work()\ntook = time.perf_counter() - t\n"


@pytest.mark.parametrize(
    ("source", "seconds"),
    [
        (START + 'print(json.dumps({"score": took, "n": 2 * n}))', 1),
        (START + 'print(took * 1000)\nprint(json.dumps({"score": took}))', 1),
        (START + 'took *= 1e6\nprint(json.dumps({"score": took}))', 1e-6),
        (START + "all.append(1000 * took)\nrun.report(task, min(all), summary=s)", 1e-3),
        ('print({"score": timeit.timeit(lambda: f([0] * 5 + a), number=3) * 1e3})', 1e-3),
        ("const t = performance.now(); f(); log({ score: performance.now() - t })", 1e-3),
        (START + """print('{"score": %f, "n": %d}' % (took, n))""", 1),
        (START + 'print(json.dumps({"score": loss, "seconds": took}))', None),
        (START + 'print(json.dumps({"score": loss + took}))', None),
        (START + 'other = time.time() - t\nprint(json.dumps({"score": took / other}))', None),
        (START + 'print(json.dumps({"score": took * SCALE}))', None),
    ],
)
def test_a_score_with_no_unit_is_a_time_only_if_the_source_shows_it(source, seconds):
    assert Clocks(source, key="score").seconds_in_the_score == pytest.approx(seconds)


def test_a_timer_in_an_imported_module_is_seen_and_one_in_a_target_is_not():
    files = {
        "bench.py": 'import lib, timer\nprint({"score": timer.measure(lib.f)})',
        "timer.py": f"def measure(work):\n{START}return took",
        "lib.py": "while time.time() < deadline: f()",
    }
    source = BenchmarkSource(Options(command="python bench.py", targets=["lib.py"]), files)
    clocks = Clocks(source.text_with_timers, key="score")
    assert (clocks.seconds_in_the_score, clocks.paces_itself) == (1, False)


@pytest.mark.parametrize(
    ("source", "paces_itself"),
    [
        ("n, took = timeit.Timer(f).autorange()", True),
        ("end = time.monotonic() + 1\nwhile time.monotonic() < end:\n    f()", True),
        (START + "if took > 1:\n    break", True),
        (START + "if took < best:\n    best = took", False),
    ],
)
def test_a_benchmark_that_runs_for_a_fixed_time_is_told_by_its_source(source, paces_itself):
    assert Clocks(source, key="score").paces_itself == paces_itself
