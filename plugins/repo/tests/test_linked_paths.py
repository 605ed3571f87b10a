"""No build reaches the user's files through a link, and no gate passes on the user's build."""

from pathlib import Path

import pytest

from repositories import committed, git, write
from wmo_repo.environments import mirror
from wmo_repo.environments.uv import installing_commands
from wmo_repo.options import Options

SCORE = 'echo "{\\"score\\": $score}"'
BUILT, SOURCE = f". dist/fast.js && {SCORE}", f"cat src/fast.js >.now && . ./.now && {SCORE}"
MINE = "score=1\n"


@pytest.fixture(autouse=True)
def project():
    committed({"src/fast.js": MINE, ".gitignore": "dist\ndata\nbuild\nnode_modules\n"})
    write({"dist/fast.js": MINE, "data/table": MINE, "node_modules/gen/index.js": MINE})


def try_out(wmo, benchmark, *flags):
    write({"src/fast.js": "score=9\n"})
    measuring = ["--target", "src", "--benchmark", benchmark, "--deterministic", "--json"]
    return wmo("try", "-m", "More", *measuring, *flags)


@pytest.mark.parametrize(
    ("file", "in_set_up"),
    [("dist/fast.js", False), ("data/table", True), ("node_modules/gen/index.js", False)],
)
def test_a_build_into_a_linked_path_stays_in_its_checkout(wmo, file, in_set_up):
    build, benchmark = f"cp src/fast.js {file}", f". {file} && {SCORE}"
    flags = ["--link", file.partition("/")[0], "--gate", f". {file}"]
    if in_set_up:
        run = try_out(wmo, benchmark, "--setup", build, *flags).json
    else:
        run = try_out(wmo, f"{build} && {benchmark}", *flags).json
    assert (run["baseline"]["score"], run["champion"]["score"]) == (1, 9)
    assert Path(file).read_text() == MINE


def test_a_benchmark_writes_through_to_data_unless_its_code_is_broken(wmo):
    try_out(wmo, f"cat src/fast.js >> data/log; {SOURCE}", "--link", "data", "--setup", "true")
    assert set(Path("data/log").read_text().splitlines()) == {"score=1", "score=9"}


@pytest.mark.parametrize("file", ["data/table", "node_modules/gen/index.js"])
def test_a_write_to_what_is_too_large_to_copy_stops_the_run(wmo, monkeypatch, file):
    monkeypatch.setattr(mirror, "_BYTES_TO_COPY", 0)
    ran = try_out(wmo, f"echo >> {file}; {SOURCE}", "--link", file.partition("/")[0])
    assert ran.status == 2 and f"{file} changed while" in ran.err


def test_a_gate_on_a_linked_build_is_refused(wmo):
    ran = try_out(wmo, SOURCE, "--link", "dist", "--gate", ". dist/fast.js")
    assert ran.status == 2 and "uses the linked dist" in ran.err
    assert Path("dist/fast.js").read_text() == MINE


def test_the_hint_for_build_output_is_a_set_up(wmo):
    ran = wmo("check", "--benchmark", BUILT)
    assert "build dist from each candidate's code with --setup" in ran.err
    assert "--link dist" not in ran.err


@pytest.mark.parametrize("flags", [(), ("--run", "tree")])
def test_the_verdict_says_that_a_piped_gate_tests_nothing(wmo, flags):
    result = try_out(wmo, SOURCE, "--gate", "cat src/fast.js | sh | tail -3", *flags).json["result"]
    if flags:
        result = wmo("runs", "resume", "tree", "--json").json["result"]
    assert "Caution: Every gate passes with src broken" in result and "the pipe in" in result


def test_an_ignored_file_in_a_target_is_named_until_it_is_added(wmo):
    write({"src/build/f.js": "score=5\n", "src/build/__pycache__/f.pyc": ""})
    assert "git ignores them: src/build/f.js. " in try_out(wmo, SOURCE, "--dry-run").err
    git("add", "-f", "src/build/f.js")
    ran = try_out(wmo, f"cat src/fast.js src/build/* >.now; . ./.now; {SCORE}")
    assert ran.json["champion"]["score"] == 5 and "git ignores" not in ran.err


def test_uv_installs_before_the_benchmark_runs(wmo):
    uv = '#!/bin/sh\nshift; [ "$1" != true ] || touch installed; "$@"\n'
    write({"tools/uv": uv})
    Path("tools/uv").chmod(0o755)
    committed({"bench.sh": f"[ -e installed ] && {SOURCE}"})
    assert try_out(wmo, "tools/uv run sh bench.sh").json["improved"]


@pytest.mark.parametrize(
    ("command", "install"),
    [
        ("uv run --extra fast -q -m shop", "uv run --extra fast -q true"),
        ("cd app && UV_NO_SYNC=1 uv run shop -v", "cd app && UV_NO_SYNC=1 uv run true"),
        ("sh bench.sh", "uv run --frozen true"),
    ],
)
def test_uv_installs_as_the_benchmark_would(command, install):
    files = {"bench.sh": "set -e\nuv run --frozen shop\n"}
    assert installing_commands(Options(command=command), files) == [install]
