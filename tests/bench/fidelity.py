"""How much a world with no model answers, and how much of that is right."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from wmo_core import Context, Worlds

TESTS = Path(__file__).resolve().parents[1]
AIRLINE = TESTS.parents[1] / "shared/traces/tau-bench/gpt-4o-airline.json"


def wmo(root, *words):
    command = [sys.executable, "-m", "wmo_core", *map(str, words), "--root", root, "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def airline(root, is_held_out):
    runs = json.loads(AIRLINE.read_text(encoding="utf-8"))
    train, test = Path(root, "train.json"), Path(root, "test.json")
    train.write_text(json.dumps([run for run in runs if not is_held_out(run)]))
    test.write_text(json.dumps([run for run in runs if is_held_out(run)]))
    wmo(root, "build", "--file", train, "--name", "airline")
    found = wmo(root, "eval", test, "--name", "airline")
    return Counter(
        calls=found["steps"], answered=found["answered"], exact=found["exact"], **found["agreement"]
    )


def row(label, n):
    cells = [
        label,
        f"{n['calls']:,}",
        f"{n['answered'] / n['calls']:.1%}",
        f"{n['exact']:,} of {n['answered']:,}",
    ]
    cells += [f"{n['agreed']} of {n['episodes']}", n["unknown"]] if n["episodes"] else ["", ""]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    sys.path.insert(0, str(TESTS))
    from oracles import Bank, Shell, Tracker, compare, record

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the airline")
    quick = parser.parse_args().quick
    print("| Environment | Calls | Answered | Exact | Agree with the reward | Hit `unknown` |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as root:
        if not quick:
            trials = [airline(root, lambda run, n=n: run["trial"] == n) for n in range(4)]
            row("Airline, each trial held out in turn", sum(trials, Counter()))
            row(
                "Airline, the worst of those four",
                min(trials, key=lambda n: n["answered"] / n["calls"]),
            )
            row("Airline, unseen tasks", airline(root, lambda run: run["task_id"] % 4 == 3))
        worlds = Context(root).service(Worlds)
        for oracle, traces in [(Tracker, 150), (Tracker, 40), (Bank, 150), (Shell, 150)]:
            worlds.build("oracle", record(oracle, range(traces)))
            counts = compare(worlds.open("oracle"), oracle, range(50_000, 50_200))
            row(f"{oracle.__name__}, from {traces} traces", counts)


if __name__ == "__main__":
    main()
