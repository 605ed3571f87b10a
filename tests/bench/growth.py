"""Each main command at a usual size, and at ten times that in one respect.

The respects are a trace's turns, the tools, the traces, the tasks, the runs in a root and the files
in a repository. A command's job grows tenfold at most, so no figure should grow by more. The one
exception is `audit --judge`: its judge is handed the conversation so far at each turn, which is a
hundred times the messages for ten times the turns. CPU is that of all its processes, less the
start-up that any command has. The model is a scripted stand-in.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import experiments

from endpoint import Endpoint, call

LEAST_CPU = 0.25  # below this, the ratio of two times is noise
MODEL = ("--model", "openai:gpt-4o-mini")
POLITE = ("--proposer", "command:echo Be polite. $WMO_SEED >> SYSTEM.md", "--max-candidates", 1)
WORDS = ["alpha", "batch", "cache", "delta", "entry", "field", "graph", "index", "limit", "merge"]


@dataclass(frozen=True)
class Size:
    """One trace has `turns` turns with long results, like a coding agent's. Others are short."""

    turns: int = 3
    tools: int = 6
    traces: int = 30


@dataclass(frozen=True)
class Cost:
    cpu: float
    memory: float
    written: float


def text(rng, words):
    return " ".join(f"{rng.choice(WORDS)}_{rng.randrange(1000)}" for _ in range(words))


def trace(number, turns, tools, words):
    rng = random.Random(number)
    messages = [{"role": "system", "content": "You look after a store of records."}]
    for turn in range(turns):
        record, verb = f"R{number}x{turn}", "get" if turn % 2 == 0 else "update"
        tool = f"{verb}_{WORDS[0]}{rng.randrange(tools // 2)}"
        note = {"note": text(rng, 5)} if verb == "update" else {}
        result = {"id": record, "state": "open", "body": text(rng, words), **note}
        asked = {"id": f"c{number}x{turn}", **call(tool, id=record, **note)}
        messages += [
            {"role": "user", "content": f"Please {verb} the record {record} for {text(rng, 3)}."},
            {"role": "assistant", "tool_calls": [asked]},
            {"role": "tool", "tool_call_id": asked["id"], "content": json.dumps(result)},
            {"role": "assistant", "content": f"{record} is open."},
        ]
    return {"id": f"t{number}", "messages": messages}


def write_traces(path, size):
    with path.open("w") as file:
        print(json.dumps(trace(0, size.turns, size.tools, words=450)), file=file)
        for number in range(1, size.traces):
            print(json.dumps(trace(number, 4, size.tools, words=20)), file=file)


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def wmo(folder, *words):
    before = megabytes(folder)
    with tempfile.TemporaryFile() as said:
        command = [sys.executable, "-m", "wmo_core", *map(str, words)]
        child = subprocess.Popen(command, cwd=folder, stdout=said, stderr=said)
        _, child.returncode, used = os.wait4(child.pid, 0)
        if child.returncode:
            said.seek(0)
            sys.exit(f"wmo {words} failed: {said.read().decode()[-2000:]}")
    return Cost(used.ru_utime + used.ru_stime, used.ru_maxrss / 1e3, megabytes(folder) - before)


def on_traces(folder, size):
    write_traces(folder / "traces.jsonl", size)
    (folder / "judge.py").write_text("def fine(task, episode):\n    return 1\n")
    yield "ingest", wmo(folder, "ingest", "traces.jsonl", "-o", "read.jsonl")
    yield "build", wmo(folder, "build", "--file", "traces.jsonl", "--name", "store")
    yield "eval", wmo(folder, "eval")
    yield "tasks", wmo(folder, "tasks", "-o", "tasks.jsonl")
    with (folder / "tasks.jsonl").open() as lines:  # the long trace's last turns, and others' first
        (folder / "four.jsonl").write_text("".join(islice(lines, size.turns - 2, size.turns + 2)))
    yield "run, 4 tasks", wmo(folder, "run", "default", *MODEL, "--tasks", "four.jsonl")
    search = ("optimize", "harness", "default", *MODEL, *POLITE)
    yield "optimize harness, 4 tasks", wmo(folder, *search, "--max-tasks", 4)
    yield "runs report", wmo(folder, "runs", "report", "latest", "-o", "report.html")
    yield "runs resume", wmo(folder, "runs", "resume", "latest", "--max-candidates", 2)
    yield "audit", wmo(folder, "audit")
    yield "audit --judge", wmo(folder, "audit", "--judge", "judge.py:fine")


def write_questions(folder, count):
    rows = [f"What is the code of item {n}?,C{n * 7919 % 10007}\n" for n in range(count)]
    (folder / "questions.csv").write_text("question,expected\n" + "".join(rows))
    (folder / "a.md").write_text("Answer briefly.\n")
    (folder / "b.md").write_text("Answer in one word.\n")
    return ("--tasks", "questions.csv", *MODEL)


def on_tasks(folder, count):
    tasks = write_questions(folder, count)
    yield "run", wmo(folder, "run", "a.md", *tasks)
    yield "compare", wmo(folder, "compare", "a.md", "b.md", *tasks)
    yield "optimize harness", wmo(folder, "optimize", "harness", "a.md", *tasks, *POLITE)
    yield "runs report", wmo(folder, "runs", "report", "latest", "-o", "report.html")


def on_runs(folder, count):
    compare = ("compare", "a.md", "b.md", *write_questions(folder, 20))
    again_and_again = (
        f"from wmo_core import main\nfor _ in range({count}): assert not main({compare})"
    )
    subprocess.run(
        [sys.executable, "-c", again_and_again], cwd=folder, capture_output=True, check=True
    )
    yield "compare", wmo(folder, *compare)
    yield "runs list", wmo(folder, "runs", "list")
    yield "runs show", wmo(folder, "runs", "show", "latest")
    yield "receipts", wmo(folder, "receipts")


def on_files(folder, count):
    folder = experiments.repository(folder / "repository", count)
    flags = (*experiments.FLAGS, "--deterministic")
    proposer = ("--proposer", "command:echo $WMO_SEED >> code.txt", "--max-candidates", 3)
    reads_the_target = ("--target", "code.txt", "--benchmark", "cksum < code.txt | cut -d' ' -f1")
    yield "check", wmo(folder, "check", *reads_the_target, "--metric", "max")
    yield "optimize repo", wmo(folder, "optimize", "repo", *flags, *proposer)
    (folder / "code.txt").write_text("start\nmore\n")
    yield "try", wmo(folder, "try", "-m", "More", *flags)


RESPECTS = {
    "turns": (30, lambda folder, n: on_traces(folder, Size(turns=n))),
    "tools": (30, lambda folder, n: on_traces(folder, replace(Size(), tools=n, traces=5 * n))),
    "traces": (500, lambda folder, n: on_traces(folder, Size(traces=n))),
    "tasks": (200, on_tasks),
    "runs": (10, on_runs),
    "files": (500, on_files),
}


def measured(commands, count, keep):
    folder = Path(tempfile.mkdtemp(prefix="wmo-growth-", dir=keep))
    try:
        return dict(commands(folder, count))
    finally:
        if not keep:
            shutil.rmtree(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("respects", nargs="*", help=f"some of: {', '.join(RESPECTS)}")
    parser.add_argument("--quick", action="store_true", help="a fifth of each size")
    parser.add_argument("--keep", metavar="DIR", help="leave the inputs and roots in this folder")
    args = parser.parse_args()
    with Endpoint(lambda _: "It is open.") as endpoint, tempfile.TemporaryDirectory() as empty:
        os.environ.update(OPENAI_BASE_URL=endpoint.url, OPENAI_API_KEY="none")
        start_up = min(wmo(Path(empty), "runs", "list").cpu for _ in range(3))
        print("| Respect | Command | CPU, s | Grows by | Peak memory, MB | Written, MB |")
        print("|---|---|---|---|---|---|")
        for respect in args.respects or RESPECTS:
            usual, commands = RESPECTS[respect]
            usual //= 5 if args.quick else 1
            small, large = (measured(commands, n, args.keep) for n in (usual, 10 * usual))
            endpoint.requests.clear()
            for name, few in small.items():
                many = large[name]
                growth = max(many.cpu - start_up, LEAST_CPU) / max(few.cpu - start_up, LEAST_CPU)
                print(
                    f"| {usual:,} to {10 * usual:,} {respect} | `{name}` "
                    f"| {few.cpu:.1f}, {many.cpu:.1f} | {growth:.1f} "
                    f"| {few.memory:.0f}, {many.memory:.0f} "
                    f"| {few.written:.2f}, {many.written:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
