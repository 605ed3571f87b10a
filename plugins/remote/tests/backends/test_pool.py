import subprocess
import sys
from pathlib import Path

import pytest

from places import WMO, until
from repositories import committed, git, write
from wmo_core import Backend, Candidates, InfrastructureError


@pytest.fixture
def slot(pool, repo):
    return repo.with_name("one")


@pytest.fixture
def lease(context, repo, slot):
    store, backend = context.service(Candidates), context.create(Backend, f"pool:{slot}")
    return lambda changes: backend.lease(store.commit(store.get("HEAD", repo), changes, "Edit"))


def state(slot):
    return git("branch", "--show-current", folder=slot), git("status", "-suall", folder=slot)


def test_a_slot_keeps_its_caches_and_goes_back_to_its_branch(lease, slot):
    write({"cache/old": "ignored", "my [notes] *.txt": "untracked", "data/a": "too"}, slot)
    before = state(slot)
    taken = lease({"speed.txt": "2", "new/file": "x", ".gitignore": None})
    script = "cat speed.txt cache/old; echo 9 >>bench.sh; : >cache/new; : >stray; git add -A"
    assert taken.run(script, env={}).stdout == "2ignored"
    taken.release()

    assert state(slot) == before
    assert sorted(path.name for path in (slot / "cache").iterdir()) == ["new", "old"]


@pytest.mark.parametrize("cache", ["beside the source", "under a prefix"])
def test_bytecode_of_another_candidate_is_never_run(cache, lease, monkeypatch, tmp_path):
    prefix = tmp_path / "byte code" if cache == "under a prefix" else ""
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(prefix))
    script = f"touch -t 202001010000 m.py; {sys.executable} -c 'import m; print(m.n)'"
    write({".gitignore": "__pycache__/\n", "m.py": "n = 0"})
    git("add", "-A")
    git("commit", "-qm", "Module")
    git("pull", "-q", folder=Path.cwd().with_name("one"))
    printed = []
    for changes in ({"other": ""}, {"m.py": "n = 1"}, {"other": ""}):
        taken = lease(changes)
        printed.append(taken.run(script, env={"PYTHONDONTWRITEBYTECODE": ""}).stdout)
        taken.release()
    assert printed == ["0\n", "1\n", "0\n"]


@pytest.mark.parametrize("path", ["mine.txt", "cache/mine"])
def test_a_candidate_never_overwrites_an_untracked_file(lease, slot, path):
    write({path: "precious"}, slot)
    with pytest.raises(InfrastructureError, match="cannot check the candidate out"):
        lease({path: "new"})
    assert (slot / path).read_text() == "precious"


def test_a_dirty_slot_is_refused_and_left_alone(slot, wmo):
    write({"speed.txt": "mine"}, slot)
    for words in (["backend", "check"], ["check", "--benchmark", "true", "--backend"]):
        ran = wmo(*words, f"pool:{slot}")
        assert ran.status == 2 and "uncommitted changes, to speed.txt" in ran.err
    assert (slot / "speed.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("slots", "complaint"),
    [
        ("", "has no clones"),
        ("../one,../one/", "Name each once"),
        ("../one,../one/inner", "Name each once"),
        (".", "the repository itself"),
        ("../missing", "not a git clone"),
        ("../other", "not a clone of"),
    ],
)
def test_a_wrong_slot_is_refused(slots, complaint, slot, wmo, tmp_path):
    committed({"else": "where"}, tmp_path / "other")
    assert complaint in wmo("backend", "check", f"pool:{slots}").err


def test_a_slot_is_put_back_even_after_kill_9(slot):
    before = state(slot)
    words = ["check", "--benchmark", "echo 5 >speed.txt; : >began; sleep 600"]
    with subprocess.Popen([*WMO, *words, "--backend", f"pool:{slot}"]) as process:
        until((slot / "began").exists)
        process.kill()
    until(lambda: not (slot / "began").exists())
    assert state(slot) == before
