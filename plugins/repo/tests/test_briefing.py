"""What a proposer is told of a repository."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from repositories import committed, write

BENCH = """import json, os, time
import pack
start = time.perf_counter()
pack.work()
seconds = time.perf_counter() - start
with open(os.environ["WMO_TRACES_DIR"] + "/task_work.json", "w") as trace:
    json.dump({"task_id": "work", "score": 0.5, "status": "passed"}, trace)
print(json.dumps({"score": 0.5, "unit": "s"}))
"""
FILES = {
    "bench.py": BENCH,
    "src/pack/__init__.py": "from .front import work\n",
    "src/pack/about.py": "",
    "src/pack/front.py": "from pack import slow\n\ndef work():\n    slow.wait()\n",
    "src/pack/locale/ar.po": "",
    "src/pack/slow.py": "import time\n\ndef wait():\n    time.sleep(0.05)\n",
    "src/pack/table.json": "{}",
}
PROPOSER = """import json, shutil
from wmo_core import Proposal

def propose(parent, evidence):
    seen = f"seen/{len(evidence.earlier)}"
    shutil.copytree(evidence.folder, seen, copy_function=shutil.copyfile)
    with open("seen/links.json", "w") as file:
        json.dump(evidence.links, file, default=str)
    if len(evidence.earlier) == 1:
        return Proposal("Add a bug.", {evidence.focus[0]: parent.files[evidence.focus[0]] + "#BUG"})
"""
PYTHON = f"PYTHONPATH=src {sys.executable} bench.py"


def search(wmo, benchmark, *flags, candidates=1):
    write({"p.py": PROPOSER})
    ran = wmo(
        *["optimize", "repo", "--target", "src", "--benchmark", benchmark, "--metric", "min"],
        *["--proposer", "./p.py:propose", "--max-candidates", candidates, "--deterministic"],
        *["--json", *flags],
    )
    assert ran.status == 0, ran.err
    seen = Path("seen", str(candidates))
    focus = json.loads((seen / "manifest.json").read_text())["focus"]
    return ran.json, (seen / "brief.md").read_text(), [Path(path).name for path in focus]


def test_the_brief_has_the_score_the_source_a_profile_and_a_gates_output(wmo):
    project = {".gitignore": "_version.py", "pyproject.toml": 'requires-python = ">=3.9"'}
    root = committed(FILES | project)
    write({"data/big": "", "src/pack/_version.py": ""})
    gate = "! grep -rq BUG src || { echo the real cause; seq 20; exit 1; }"
    run, brief, focus = search(wmo, PYTHON, "--gate", gate, "--link", "data", candidates=2)
    assert "It scores 0.5 s. Lower is better." in brief
    assert BENCH in brief
    assert "src/pack/slow.py:4  time.sleep(0.05)" in brief
    assert "```\nthe real cause\n1\n" in brief
    assert "falls short" not in brief and "status: passed" not in brief
    assert focus == ["slow.py", "front.py", "__init__.py", "about.py", "table.json", "ar.po"]
    assert run["rollouts"] == 2
    links = json.loads(Path("seen/links.json").read_text())
    assert links == {path: str(root / path) for path in ("data", "src/pack/_version.py")}
    assert "must work on Python >=3.9" in brief and "The parent is the baseline" in brief
    error = Path("seen/2/candidates", run["candidates"][1]["id"], "error.txt")
    assert "the real cause" in error.read_text()


def test_without_a_profile_the_search_goes_on_and_imports_set_the_focus(wmo):
    committed(FILES)
    run, brief, focus = search(wmo, f'test -z "$WMO_PROFILER" && {PYTHON}')
    assert (run["status"], run["errors"]) == ("finished", 0)
    assert "Where the time goes" not in brief
    assert focus[:4] == ["front.py", "__init__.py", "slow.py", "about.py"]


def test_no_run_is_spent_on_a_profile_where_the_score_is_no_speed(wmo):
    root = committed({**FILES, "bench.py": "import pack\nprint('{\"score\": 3}')\n"})
    search(wmo, f'echo "$WMO_PROFILER" >> {{repository}}/runs; {PYTHON}')
    assert set((root / "runs").read_text()) == {"\n"}


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_node_is_profiled_too(wmo):
    spin = "export function spin() { const end = Date.now() + 60; while (Date.now() < end); }\n//"
    bench = "import { spin } from './src/z.mjs'; spin(); console.log('{\"score\": 1}'); Date.now()"
    committed({"bench.mjs": bench, "src/a.mjs": "", "src/z.mjs": spin})
    _, brief, focus = search(wmo, "node bench.mjs")
    assert "src/z.mjs spin" in brief
    assert focus == ["z.mjs", "a.mjs"]
