"""A comparison tells when its benchmark would run the working tree, and not the commits."""

import os
import sys
import venv

import pytest

from repositories import committed, git, write

BENCH = "import json, lib; print(json.dumps({'score': lib.SCORE}))"
CAUTION = "cannot tell the commits apart"


@pytest.fixture
def project(monkeypatch):
    """Make the commits `good` and `bad`, and a virtualenv that has the working tree installed."""

    def make(changes=None):
        root = committed({".gitignore": ".venv\n", "bench.py": BENCH, "src/lib.py": "SCORE = 100"})
        git("tag", "good")
        write(changes or {"src/lib.py": "SCORE = 10"})
        git("add", "-A")
        git("commit", "-qm", "Slow down")
        git("tag", "bad")
        venv.create(".venv", symlinks=True)
        packages = f".venv/lib/python3.{sys.version_info.minor}/site-packages"
        write({"lib.pth": f"{root}/src"}, packages)
        monkeypatch.setenv("PATH", f"{root}/.venv/bin{os.pathsep}{os.environ['PATH']}")

    return make


def compare(wmo, command, *flags):
    return wmo("compare", "good", "bad", "--deterministic", "--benchmark", command, *flags)


@pytest.mark.parametrize(
    "command",
    [
        "PYTHONPATH={repository}/src python -S bench.py",
        "cd {repository} && PYTHONPATH=src python -S bench.py",
    ],
)
def test_no_worse_is_refused_and_the_cure_shows_the_loss(wmo, project, command):
    project()
    ran = compare(wmo, command, "--require", "no-worse")
    assert ran.status == 2 and CAUTION in ran.err and "src/lib.py" in ran.err

    ran = compare(wmo, "python bench.py", "--require", "no-worse")
    assert ran.status == 1 and "Worse" in ran.out and CAUTION not in ran.out + ran.err


def test_any_other_comparison_carries_a_caution(wmo, project):
    project()
    assert compare(wmo, "PYTHONPATH={repository}/src python bench.py").status == 0
    assert CAUTION in wmo("runs", "show", "latest").out


def test_commits_that_differ_in_no_code_are_no_worse(wmo, project):
    project({"README.md": "More"})
    ran = compare(wmo, "python bench.py", "--require", "no-worse")
    assert ran.status == 0 and CAUTION not in ran.out + ran.err
