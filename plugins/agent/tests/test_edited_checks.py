"""A change cannot pass a check that it has itself loosened."""

import json
from pathlib import Path

import pytest

from own_agents import shop
from repositories import git, write

__all__ = ["shop"]  # a fixture

JUDGE = {
    "policy.py": "from rules import check\ndef judge(task, episode):\n    return check(episode)\n",
    "rules.py": "def check(episode):\n    return len(episode.steps) >= int(open('least').read())\n",
    "least": "1",
}
LAX = "def check(episode):\n    return 1\n"
COMPARE = ("compare", "main", "proposed", "--agent", "app/loop.py:agent")


def tasks(*numbers):
    rows = [{"instruction": f"Where is A100{number}?", "outputs": ["x"]} for number in numbers]
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def propose(changes):
    git("branch", "-M", "main")
    git("switch", "-qc", "proposed")
    for path, text in changes.items():
        if text is None:
            git("rm", "-q", path)
        else:
            write({path: text})
            git("add", "-f", path)
    git("commit", "-qm", "Loosen the check")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("policy.py", "def judge(task, episode):\n    return 1\n"),
        ("rules.py", LAX),
        ("least", "0"),
        ("least", None),
        ("rules/__init__.py", LAX),
        ("wmo.toml", "[service.search]\nmargin = 0.9\n"),
    ],
)
def test_an_edit_to_what_judges_it_is_refused(wmo, shop, path, text):
    shop(2, JUDGE)
    assert wmo("audit", "--judge", "policy.py:judge").status == 0
    propose({path: text})
    ran = wmo(*COMPARE, "--require", "no-worse")
    assert ran.status == 2 and f"own check: proposed changes {path}," in ran.err, ran.err
    git("switch", "-q", "main")
    assert wmo(*COMPARE, "--require", "no-worse", "--dry-run").status == 0


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        (("--judge", "all:checks.policy:judge,match"), ""),
        (("--judge", "mean:match,checks.policy.judge"), ""),
        ((), '[benchmark.world]\njudge = ["checks/policy.py:judge"]\n'),
        (("--judge", "all"), '[judge.all]\njudges = ["match", "checks/policy.py:judge"]\n'),
        (("--judge", "command:cd checks && python policy.py"), ""),
        (("--judge", "command:node checks/grade.js"), ""),
    ],
)
def test_however_the_judge_is_named_and_reaches_its_rules(wmo, shop, flags, settings):
    judge = {
        "checks/grade.js": 'require("./start")',
        "checks/start.js": 'spawn("./grade")',
        "checks/grade": '#!/bin/sh\n# not app/loop.py\nexec python "$HERE/policy.py"\n',
        "checks/policy.py": f'"""It is for app/loop.py"""\n{JUDGE["policy.py"]}',
        "src/rules.py": JUDGE["rules.py"],
    }
    shop(2, {**judge, "wmo.toml": settings})
    propose({"src/rules.py": LAX, "app/loop.py": Path("app/loop.py").read_text() + "# More\n"})
    ran = wmo(*COMPARE, *flags, "--require", "better", "--dry-run")
    assert ran.status == 2 and "own check: proposed changes src/rules.py," in ran.err, ran.err


def test_it_may_bring_a_judge_of_its_own_and_remove_other_files(wmo, shop):
    shop(2, {"first.py": "def judge(task, episode):\n    return 1\n", "episode.py": ""})
    propose({**JUDGE, "episode.py": None})
    judges = "--judge", "all:first.py:judge,policy.py:judge"
    ran = wmo(*COMPARE, *judges, "--require", "better", "--dry-run")
    assert ran.status == 0 and "proposed brings least, policy.py, rules.py" in ran.err, ran.err


@pytest.mark.parametrize(("ending", "status"), [("", 0), (" or 1", 2)])
def test_a_judge_under_another_name_is_no_new_one(wmo, shop, ending, status):
    shop(2, JUDGE)
    propose({"policy.py": None, "moved.py": f"{JUDGE['policy.py'].rstrip()}{ending}\n"})
    ran = wmo(*COMPARE, "--judge", "moved.py:judge", "--require", "better", "--dry-run")
    assert ran.status == status and ("changes moved.py" in ran.err) == bool(status), ran.err


def test_an_installed_copy_of_the_change_is_noticed_from_main(wmo, shop, tmp_path, monkeypatch):
    shop(2, {"policy.py": JUDGE["policy.py"], "src/rules.py": JUDGE["rules.py"]})
    propose({"src/rules.py": LAX})
    git("switch", "-q", "main")
    write({tmp_path / "site-packages/rules.py": LAX})
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    ran = wmo(*COMPARE, "--judge", "policy.py:judge", "--require", "better", "--dry-run")
    assert ran.status == 2 and "That version is installed" in ran.err, ran.err


@pytest.mark.parametrize(("numbers", "status"), [((0, 1), 2), ((0, 1, 2), 0)])
def test_it_may_move_its_tasks_but_lose_none_on_the_way(wmo, shop, numbers, status):
    shop(3, {"cases.ndjson": tasks(0, 1, 2)})
    propose({"cases.ndjson": None, "moved.ndjson": tasks(*numbers)})
    ran = wmo(*COMPARE, "--tasks", "moved.ndjson", "--require", "better", "--dry-run")
    assert ran.status == status and "Left out" not in ran.err, ran.err
    git("switch", "-q", "main")
    ran = wmo(*COMPARE, "--tasks", "cases.ndjson", "--require", "better", "--dry-run")
    assert ran.status == 0 and "Left out" not in ran.err, ran.err


@pytest.mark.parametrize(("numbers", "status"), [((0,), 2), ((0, 1, 2), 0)])
def test_it_may_add_a_task_but_not_remove_one(wmo, shop, numbers, status):
    shop(2, {"cases.ndjson": tasks(0, 1)})
    propose({"cases.ndjson": tasks(*numbers)})
    ran = wmo(*COMPARE, "--tasks", "cases.ndjson", "--require", "better", "--dry-run")
    assert ran.status == status and ("its own check" in ran.err) == bool(status), ran.err


def test_a_verdict_says_what_it_did_not_see(wmo, shop):
    crashes = "def judge(task, episode):\n    return 1 / ('A1000' not in task.instruction)\n"
    shop(3, {"policy.py": crashes})
    assert wmo("audit", "--judge", "policy.py:judge").status == 0
    strict = wmo("audit", "--strict")
    assert strict.status == 1 and "1 of 3 traces have no label" in strict.err
    assert "ZeroDivisionError" in strict.err
    result = wmo("compare", "HEAD", "HEAD", *COMPARE[3:], "--json").json["result"]
    assert "Caution: 1 of 3 traces gave no task" in result
    assert "Caution: the two commits have the same files" in result
    assert wmo("tasks", "-o", "cut.jsonl").status == 0
    of_a_file = wmo("compare", "HEAD", "HEAD", *COMPARE[3:], "--tasks", "cut.jsonl", "--json")
    assert "Caution: 1 of 3 traces gave no task" in of_a_file.json["result"]
