"""CPU overhead of one experiment on a repository, against evo's.

An experiment is an edit, a commit, a checkout, one run of a benchmark that does nothing, one gate
and the saved result. CPU time covers every process, the edit and the benchmark included.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import peers

BENCHMARK = """echo "{\\"score\\": $(wc -l < "$1")}" > "$EVO_RESULT_PATH"\n"""
COMMAND = "sh {worktree}/bench.sh {target}"
WMO = [sys.executable, "-m", "wmo_core"]
FLAGS = ["--target", "code.txt", "--benchmark", COMMAND, "--gate", "true", "--metric", "max"]


def run(folder, *words):
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{words} failed: {done.stdout}{done.stderr}")
    return done.stdout


def cpu():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def repository(folder, files):
    (folder / "src").mkdir(parents=True)
    for number in range(files):
        (folder / f"src/module_{number}.py").write_text(f"VALUE = {number}\n" * 100)
    (folder / "code.txt").write_text("start\n")
    (folder / "bench.sh").write_text(BENCHMARK)
    run(folder, "git", "init", "-q", "-b", "main")
    run(folder, "git", "config", "user.name", "Bench")
    run(folder, "git", "config", "user.email", "bench@localhost")
    run(folder, "git", "add", "-A")
    run(folder, "git", "commit", "-qm", "Start")
    return folder


def search(folder, count):
    """A whole search, so its start-up and its baseline are shared among the experiments."""
    proposer = ["--proposer", "command:echo $WMO_SEED >> code.txt", "--frontier", "argmax"]
    budget = ["--max-candidates", str(count), "--deterministic", "--json"]
    before = cpu()
    summary = json.loads(run(folder, *WMO, "optimize", "repo", *FLAGS, *proposer, *budget))
    assert summary["champion"]["score"] == count + 1, summary
    return (cpu() - before) / count


def tries(folder, count):
    """A new process for each experiment, which measures the baseline too."""
    before = cpu()
    for number in range(count):
        (folder / "code.txt").write_text(f"start\n{number}\n")
        said = run(folder, *WMO, "try", "-m", "More", *FLAGS, "--deterministic", "--json")
        assert json.loads(said)["improved"]
    return (cpu() - before) / count


def evo(folder, count):
    """`evo new` and `evo run`. Its set-up, its baseline and its dashboard are not counted."""
    os.environ["EVO_SKIP_VERSION_CHECK"] = "1"
    program, parent = peers.evo() / "evo", "root"
    run(folder, program, "init", *FLAGS, "--host", "generic", "--per-exp-timeout", "60")
    try:
        for number in range(count + 1):
            if number == 1:
                before = cpu()
            said = run(folder, program, "new", "--parent", parent, "-m", "More")
            made, _ = json.JSONDecoder().raw_decode(said, said.index('{\n  "id"'))
            with Path(made["target"]).open("a") as target:
                target.write(f"{number}\n")
            parent = made["id"]
            assert "COMMITTED" in run(folder, program, "run", parent)
        return (cpu() - before) / count
    finally:
        run(folder, program, "reset", "--yes")  # this stops the dashboard that init started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    count, few = (20, 3) if quick else (40, 10)
    print("| CPU for one experiment | Files | wmo | evo | Ratio |\n|---|---|---|---|---|")
    for files in (20,) if quick else (20, 1000):
        with tempfile.TemporaryDirectory() as scratch:
            # Both tools start from compiled bytecode, as they do once installed and used.
            os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
            os.environ["PYTHONPYCACHEPREFIX"] = str(Path(scratch, "bytecode"))
            search(repository(Path(scratch, "warm"), 0), 1)
            theirs = evo(repository(Path(scratch, "evo"), files), few)
            ours = {
                f"in a search of {count}": search(repository(Path(scratch, "a"), files), count),
                "`wmo try`": tries(repository(Path(scratch, "b"), files), few),
            }
        for name, seconds in ours.items():
            figures = f"{seconds * 1000:.0f} ms | {theirs * 1000:.0f} ms | {seconds / theirs:.2f}"
            print(f"| {name} | {files} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
