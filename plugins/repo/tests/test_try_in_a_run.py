"""`wmo try --run`: one tree of candidates, grown from several worktrees."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from repositories import committed, git, users_state, write

FILES = {
    "src/a": "1",
    "src/b": "1",
    "bench.sh": 'echo "{\\"score\\": $(($(cat src/a) + $(cat src/b)))}"\n',
    "README": "",
}
FLAGS = ("--target", "src", "--benchmark", "sh bench.sh", "--deterministic")
# A coding agent: it edits, tries, and goes on from its own last candidate.
AGENT = """
import contextlib, io, json, pathlib, sys
from wmo_core import main

parent = []
for step in range(1, 5):
    pathlib.Path("src/a").write_text(str(10 * step + int(sys.argv[1])))
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(["try", "-m", f"{sys.argv[1]}.{step}", "--run", "tree", "--json", *parent]) == 0
    own = json.loads(out.getvalue())["candidate"]
    parent = ["--parent", own["id"]]
    print(json.dumps(own))
"""


@pytest.fixture
def main(tmp_path, monkeypatch):
    root = committed(FILES, tmp_path / "main")
    monkeypatch.chdir(root)
    return root


def worktree(main, name):
    git("worktree", "add", "-q", "--detach", main.parent / name, folder=main)
    return main.parent / name


@pytest.fixture
def attempt(wmo):
    def attempt(files, *flags):
        write(files)
        return wmo("try", "-m", "It is more", "--run", "tree", "--json", *FLAGS, *flags)

    return attempt


def test_three_processes_in_three_worktrees_grow_one_tree_and_its_best_is_proven(
    wmo, main, tmp_path, monkeypatch
):
    busy, clashes = (shlex.quote(str(tmp_path / name)) for name in ("busy", "clashes"))
    alone = f"mkdir {busy} || touch {clashes}; sh bench.sh; s=$?; rmdir {busy}; exit $s"
    write({"wmo.toml": f"[benchmark.command]\ntargets = ['src']\ncommand = {json.dumps(alone)}"})
    folders = [worktree(main, name) for name in "123"]
    agents = [
        subprocess.Popen([sys.executable, "-c", AGENT, one.name], cwd=one, stdout=subprocess.PIPE)
        for one in folders
    ]
    told = [list(map(json.loads, agent.communicate()[0].splitlines())) for agent in agents]

    assert [agent.returncode for agent in agents] == [0, 0, 0]
    assert not (tmp_path / "clashes").exists()
    for number, own in enumerate(told, 1):
        assert [one["hypothesis"] for one in own] == [f"{number}.{n}" for n in range(1, 5)]
        assert [one["parent"] for one in own[1:]] == [one["id"] for one in own[:-1]]
        assert {one["status"] for one in own} == {"promising"}

    for folder in folders[1:]:
        git("worktree", "remove", "--force", folder)
    monkeypatch.chdir(folders[0])
    [before] = wmo("runs", "list", "--json").json
    assert (len(before["candidates"]), before["improved"]) == (13, False)
    run = wmo("runs", "resume", "tree", "--json").json
    assert (run["improved"], run["champion"]["id"]) == (True, told[2][3]["id"])
    assert f"└ {told[2][3]['id']}" in wmo("runs", "show", "tree").out
    assert wmo("runs", "apply", "tree").status == 0
    assert git("show", "wmo/tree:src/a") == "43"


def test_the_candidate_is_the_working_tree_and_its_parent_is_what_head_holds(wmo, main, attempt):
    write({"src/a": "5", "src/new": "x", "stray": "mine"})
    before = users_state()
    first = attempt({}).json["candidate"]
    assert users_state() == before

    write({"src/b": "9"})
    refused = wmo("runs", "checkout", "tree", "baseline")
    assert refused.status == 2 and "in no candidate" in refused.err
    assert wmo("runs", "checkout", "tree", "baseline", "--force").status == 0
    assert git("status", "--porcelain") == "?? stray"

    ran = attempt({"src/b": "2"}, "--parent", first["id"][:6])
    assert (ran.json["candidate"]["status"], ran.json["candidate"]["score"]) == ("dropped", 3)
    assert "lacks what its parent changed in src/a, src/new" in ran.err

    assert wmo("runs", "checkout", "tree").status == 0
    child = attempt({"src/b": "2"}).json["candidate"]
    assert (child["parent"], child["score"]) == (first["id"], 7)


def test_a_moved_head_moves_neither_the_baseline_nor_the_benchmark(main, attempt):
    first = attempt({"src/a": "5"}).json
    write({"README": "More", "bench.sh": """echo '{"score": 99}'"""})
    git("commit", "-qam", "Keep it, and more")

    ran = attempt({"src/b": "2"})
    child = ran.json["candidate"]
    assert (child["parent"], child["score"]) == (first["tried"], 7)
    assert ran.json["baseline"]["id"] == first["baseline"]["id"]
    assert "keeps its own README, bench.sh" in ran.err

    rejected = attempt({"README": "Uncommitted"}).json["candidate"]
    assert rejected["status"] == "rejected" and "outside the targets" in rejected["reason"]


def test_a_killed_try_leaves_the_run_usable_and_can_be_made_again(wmo, main, tmp_path):
    fuse = tmp_path / "fuse"
    kill = f"! grep -rq 5 src || [ ! -e {fuse} ] || kill -9 $(cat {fuse}; rm {fuse})"
    words = ["try", "-m", "h", "--run", "tree", *FLAGS, "--benchmark", f"{kill}; sh bench.sh"]
    write({"src/a": "5"})
    script = f'echo $$ > {fuse}; exec "$@"'
    killed = subprocess.run(["sh", "-c", script, "sh", sys.executable, "-m", "wmo_core", *words])
    assert killed.returncode == -9

    run = wmo(*words, "--json").json
    assert [one["status"] for one in run["candidates"]] == ["baseline", "promising"]


def test_bad_input_is_named_and_adds_nothing(wmo, main, attempt, tmp_path, monkeypatch):
    assert "no target differs from the baseline" in attempt({}).err
    assert "no run tree yet" in attempt({"src/a": "5"}, "--parent", "abc").err
    assert wmo("runs", "list", "--json").json == []
    attempt({})
    for flags, says in [
        (("--run", "latest"), "means the newest run"),
        (("--run", "../up"), "cannot name a run"),
        (("--parent", "zzz"), 'no candidate "zzz"'),
        (("--metric", "min"), "keeps its metric"),
        (("--alpha", "0.3"), "keeps its alpha"),
        (("--dry-run",), "Leave one out"),
    ]:
        ran = attempt({"src/a": "6"}, *flags)
        assert ran.status == 2 and says in ran.err, ran.err
    assert "Add --run" in wmo("try", "-m", "h", "--parent", "abc").err

    monkeypatch.chdir(committed(FILES, tmp_path / "other"))
    assert "no worktree of that" in attempt({"src/a": "7"}, "--root", main / ".wmo").err
    assert (
        len(wmo("runs", "show", "tree", "--root", main / ".wmo", "--json").json["candidates"]) == 2
    )


def test_a_worktree_that_has_a_root_of_its_own_keeps_it(wmo, main, attempt, monkeypatch):
    monkeypatch.chdir(worktree(main, "old"))
    assert "this worktree's own" in attempt({"src/a": "5"}, "--root", ".wmo").err
    assert len(wmo("runs", "list", "--json").json) == 1
    assert not Path(main, ".wmo").exists()
