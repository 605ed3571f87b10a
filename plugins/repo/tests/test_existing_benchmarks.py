"""Real pytest-benchmark and hyperfine runs, with no wrapper, and what `wmo discover` recommends."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import wmo as library
from repositories import committed, git, write

needs_hyperfine = pytest.mark.skipif(not shutil.which("hyperfine"), reason="needs hyperfine")
SUMS = {
    "src/sums/__init__.py": "def total(n):\n    return sum(range(n))\n",
    "tests/test_speed.py": (
        "import pytest\nfrom sums import total\n\n"
        "@pytest.mark.parametrize('n', [20_000, 40_000])\n"
        "def test_total(benchmark, n):\n"
        "    assert benchmark(total, n) == n * (n - 1) // 2\n"
    ),
    "pytest.ini": (
        "[pytest]\naddopts = --benchmark-disable --benchmark-max-time=0.005"
        " --benchmark-timer=time.process_time\n"
    ),
    # pytest-benchmark takes over a second to ask for the processor's name.
    "conftest.py": ("from pytest_benchmark import plugin\n\nplugin.get_cpu_info = dict\n"),
    "benchmark.json": '{"machine_info": {}, "benchmarks": [{"name": "a", "stats": {"mean": 0}}]}',
}


@pytest.fixture(autouse=True)
def _our_python_with_no_other_plugins(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_benchmark.plugin")


def recommended(wmo):
    return shlex.split(wmo("discover", "--json").json["command"])[1:]


def test_pytest_benchmark_is_optimized_as_discover_recommends(wmo, monkeypatch):
    pytest.importorskip("pytest_benchmark")
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # which would turn benchmarks off
    committed(SUMS)
    checked = wmo(*recommended(wmo), "--runs", 1, "--save", "--json")
    assert (checked.status, checked.json["tasks"]) == (0, 2)
    assert 'targets = ["src/sums"]' in Path("wmo.toml").read_text()

    edit = "sed -i.old 's|sum(range(n))|n * (n - 1) // 2|' src/sums/*.py; rm src/sums/*.old"
    proposer = ["--proposer", f"command:{edit}", "--max-candidates", 1]
    run = wmo("optimize", "repo", *proposer, "--deterministic", "--json").json
    assert (run["improved"], run["metric"], run["proof"]["unit"]) == (True, "min", "s")
    assert run["champion"]["score"] < run["baseline"]["score"] / 20
    assert not run["proof"]["unconfirmed_speed_up"]


@needs_hyperfine
def test_hyperfine_is_optimized_and_its_commands_are_the_tasks(wmo, tmp_path):
    committed({"work.sh": "sleep 0.2\n", "out.json": "{}"})
    command = "hyperfine -N -r 1 --export-json out.json 'sh {target}'"
    proposer = f"command:cat > {tmp_path}/brief; echo : > work.sh"
    run = library.optimize_repo(
        benchmark=command, target="work.sh", proposer=proposer, max_candidates=1, alpha=0.3
    )
    assert (run.improved, run.metric, run.proof.unit) == (True, "min", "s")
    assert run.champion.score < 0.2 <= run.baseline.score
    assert "sh {worktree}/work.sh" in (tmp_path / "brief").read_text()


@needs_hyperfine
@pytest.mark.parametrize("place", ["-", "/dev/stdout"])
def test_hyperfine_may_print_its_json(wmo, place):
    committed({"a": ""})
    command = f"hyperfine -N -r 1 --export-json {place} 'sleep 0.01' 'sleep 0.04'"
    report = wmo("check", "--benchmark", command, "--runs", 1, "--json").json
    assert report["tasks"] == 2 and report["score"] >= 0.02


@needs_hyperfine
def test_a_crash_that_hyperfine_ignores_is_no_speed_up(wmo):
    committed({"work.sh": "sleep 0.05\n"})
    write({"work.sh": "exit 3\n"})
    command = "hyperfine -Ni -r 1 --export-json o.json 'sh work.sh'"
    ran = wmo("try", "-m", "Fast", "--target", "work.sh", "--benchmark", command, "--json")
    assert not ran.json["improved"] and "exited with 3" in ran.json["candidates"][1]["reason"]


def test_two_commits_are_compared_by_their_wall_time(wmo):
    committed({"work.sh": "sleep 0.25\n"})
    write({"work.sh": ":\n"})
    git("commit", "-qam", "Faster")
    flags = ["--benchmark", "sh work.sh", "--score", "wall", "--alpha", 0.3, "--require", "better"]
    ran = wmo("compare", "HEAD~", "HEAD", *flags, "--json")
    assert (ran.status, ran.json["metric"]) == (0, "min") and ran.json["baseline"]["score"] >= 0.25


SCRIPT = "import time\nfrom pkg import f\nt = time.perf_counter()\nf()\n"
PACKAGE = {"pkg/__init__.py": "from pkg._version import f\n", ".gitignore": "_version.py\n"}


@pytest.mark.parametrize(
    "files",
    [
        {"benchmarks/run.py": SCRIPT + "print('it took', time.perf_counter() - t)\n"},
        {"eval/run.py": SCRIPT + "import json\nprint(json.dumps({'score': 1, 'metric': 'min'}))\n"},
        pytest.param(
            {"Makefile": "bench:\n\thyperfine -N -r 1 'sh go.sh'\n", "go.sh": ":\n"},
            marks=needs_hyperfine,
        ),
    ],
    ids=["timed", "scored", "hyperfine"],
)
def test_what_discover_recommends_runs_as_it_is(wmo, files):
    committed({**PACKAGE, **files, "pkg/_version.py": "f = int\n"})
    ran = wmo(*recommended(wmo), "--runs", 1, "--json")
    assert ran.status == 0 and ran.json["reads_targets"]


def test_discover_names_what_must_be_installed_first(wmo):
    write({**PACKAGE, "bench.py": "import not_installed\n" + SCRIPT})
    assert "Install not_installed, and then run: wmo check" in wmo("discover").out


@pytest.mark.parametrize("line", ["f(sys.argv[1])", "while time.perf_counter() < t + 1: f()"])
def test_discover_does_not_time_a_script_that_needs_arguments_or_paces_itself(wmo, line):
    write({**PACKAGE, "bench.py": SCRIPT + line})
    report = wmo("discover", "--json").json
    assert (report["recommended"], report["command"]) == ("Speed", None)
