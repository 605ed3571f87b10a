"""A setting that the user gave applies to a verdict, or else the user is told."""

import json
from pathlib import Path

import pytest

from repositories import committed, git, write

BENCH = 'echo "{\\"score\\": $(cat size)}"\n'
FILES = {"size": "5", "bench.sh": BENCH, "data/cases": "a", "notes": ""}
MEASURE = ["--benchmark", "sh bench.sh", "--deterministic", "--json"]
COMMANDS = {
    "compare": ["compare", "HEAD", "grown"],
    "try": ["try", "-m", "Grow", "--target", "size"],
    "optimize repo": [
        *("optimize", "repo", "--target", "size", "--max-candidates", "1"),
        *("--proposer", "command:echo 9 > $(git ls-files '*size')"),
    ],
}
every_command = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)


def grow(changes=None):
    """Make the changes on the branch `grown`, and leave them uncommitted on the first branch."""
    write(changes or {"size": "9"})
    git("add", "-A")
    git("commit", "-qm", "Grow")
    git("branch", "grown")
    git("reset", "-q", "HEAD~")


def settings(text):
    return {"wmo.toml": f"[benchmark.command]\n{text}\n"}


@pytest.fixture
def subfolder(monkeypatch):
    def enter(top):
        committed({f"part/{name}": text for name, text in FILES.items()} | top)
        monkeypatch.chdir("part")
        grow()

    return enter


@every_command
@pytest.mark.parametrize("source", ["flag", "variable", "file", "saved"])
def test_the_metric_holds_from_each_source_and_after_a_resume(wmo, monkeypatch, command, source):
    committed(FILES)
    grow({"size": "9"})
    flags = ["--metric", "min"] if source == "flag" else []
    if source == "variable":
        monkeypatch.setenv("WMO_BENCHMARK_COMMAND_METRIC", "min")
    if source == "file":
        write(settings('metric = "min"'))
    if source == "saved":
        wmo("check", "--benchmark", "sh bench.sh", "--metric", "min", "--runs", 1, "--save")
    assert wmo(*command, *MEASURE, *flags, "--max-rollouts", 1).json["status"] == "interrupted"

    monkeypatch.delenv("WMO_BENCHMARK_COMMAND_METRIC", raising=False)
    Path("wmo.toml").unlink(missing_ok=True)
    run = wmo("runs", "resume", "latest", "--max-rollouts", 9, "--json").json
    assert (run["status"], run["metric"], run["improved"]) == ("finished", "min", False)
    assert "lower is better" in wmo("runs", "show", "latest").out


def printing(result):
    """A benchmark that prints this result, with the file `size` in place of each SIZE."""
    text = json.dumps(result).replace('"SIZE"', "$(cat size)")
    return {"bench.sh": f"cat <<END\n{text}\nEND\n"}


TIMED = {"tasks": {"a": "SIZE"}, "tasks_meta": {"a": {"direction": "min"}}}


@every_command
@pytest.mark.parametrize("declared", [{"metric": "min"}, {"direction": "min"}, TIMED])
def test_a_result_that_says_lower_is_better_is_not_taken_the_other_way(wmo, command, declared):
    committed(FILES | printing({"score": "SIZE", **declared}))
    grow()
    ran = wmo(*command, *MEASURE)
    assert (ran.status, ran.json["improved"]) == (1, False) and "Pass --metric min" in ran.err
    assert wmo(*command, *MEASURE, "--metric", "max").json["improved"]


def test_a_score_need_not_go_the_way_of_its_tasks(wmo):
    committed(FILES | printing({**TIMED, "score": "SIZE", "tasks": {"a": 0.1}}))
    grow()
    assert wmo(*COMMANDS["compare"], *MEASURE).json["improved"]


@every_command
@pytest.mark.parametrize(
    "line",
    ['metric = "min"', 'gates = ["false"]', 'pre_gates = ["false"]', 'protect = ["part/size"]'],
)
def test_no_verdict_is_given_in_a_subfolder_without_the_repositorys_settings(
    wmo, subfolder, command, line
):
    subfolder(settings(line))
    ran = wmo(*command, *MEASURE)
    assert ran.status == 2 and f"sets {line.split()[0]} under [benchmark.command]" in ran.err


@every_command
def test_a_command_with_all_its_flags_works_in_a_subfolder(wmo, subfolder, command):
    subfolder(settings('command = "false"\nmetric = "min"\ngates = ["false"]\nprotect = []'))
    assert wmo(*command, *MEASURE, "--metric", "max", "--gate", "true").json["improved"]
    assert Path(".wmo").is_dir() and not Path("../.wmo").exists()


def test_saving_in_a_subfolder_does_not_hide_the_repositorys_settings(wmo, subfolder):
    subfolder(settings('metric = "min"'))
    check = ["check", "--benchmark", "sh bench.sh", "--runs", 1]
    assert wmo(*check).status == 0
    assert wmo(*check, "--save").status == 2 and not Path("wmo.toml").exists()


def test_the_repositorys_alpha_holds_in_a_subfolder(wmo, subfolder):
    subfolder({"wmo.toml": "[service.search]\nalpha = 0.001"})
    assert wmo(*COMMANDS["compare"], *MEASURE).json["proof"]["alpha"] == 0.001
    assert wmo(*COMMANDS["compare"], *MEASURE, "--alpha", 0.1).json["proof"]["alpha"] == 0.1


@pytest.mark.parametrize(
    "line",
    [
        'gates = ["grep 5 size"]',
        'pre_gates = ["grep 5 size"]',
        'protect = ["data"]',
        'protect = ["HERE/data"]',
    ],
)
def test_a_comparison_keeps_the_gates_and_protected_paths_of_the_settings(wmo, line):
    here = committed(FILES)
    grow({"size": "9", "data/cases": "easier"})
    write(settings(line.replace("HERE", str(here))))
    ran = wmo(*COMMANDS["compare"], *MEASURE, "--fail-on-regression")
    assert (ran.status, ran.json["improved"]) == (1, False)


@pytest.mark.parametrize(
    ("changes", "line", "told"),
    [
        ({"bench.sh": "echo '{\"score\": 99}'"}, "", "bench.sh, which may do the measuring"),
        ({"conftest.py": ""}, "", "conftest.py, which may do the measuring"),
        ({"notes": "More"}, 'targets = ["size"]', "outside the targets, in notes"),
        ({}, 'protect = ["dta"]', '"dta" is in neither commit'),
    ],
)
def test_a_comparison_tells_of_a_change_to_more_than_the_code(wmo, changes, line, told):
    committed(FILES | settings(line))
    grow({"size": "9", **changes})
    ran = wmo(*COMMANDS["compare"], *MEASURE)
    assert ran.json["improved"] and told in ran.err


def test_a_comparison_of_the_code_alone_warns_of_nothing(wmo):
    committed(FILES | settings('targets = ["size"]\nprotect = ["data"]'))
    grow()
    assert "warning" not in wmo(*COMMANDS["compare"], *MEASURE).err


def test_a_comparison_of_commits_refuses_a_finding(wmo):
    committed(FILES)
    grow()
    refused = wmo("compare", "HEAD", "grown", "--benchmark", "sh bench.sh", "--finding", "late")
    assert "--finding is for agents" in refused.err
