"""How long `wmo --help` takes, beside world-model-optimizer's.

Both are ordinary installs. Each runs once untimed, to compile its bytecode, and then they take
turns. CPU time is given too, since it moves less on a busy machine.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import peers

REPOSITORY = Path(__file__).resolve().parents[2]


def timed(command, scratch):
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": scratch}
    cpu, wall = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run(command, cwd=scratch, env=env, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def main(rounds):
    theirs = peers.world_model_optimizer() / "wmo"
    with tempfile.TemporaryDirectory() as scratch:
        home, uv = Path(scratch, "env"), [sys.executable, "-m", "uv", "-q"]
        subprocess.run([*uv, "venv", "--python", sys.executable, home], check=True)
        subprocess.run([*uv, "pip", "install", "--python", home, REPOSITORY], check=True)
        ours = home / "bin/wmo"
        commands = [[theirs, "--help"], [ours, "--help"], [ours, "--plugins"]]
        _, *runs = [[timed(command, scratch) for command in commands] for _ in range(rounds + 1)]
    peer, *medians = [
        [statistics.median(times) for times in zip(*samples, strict=True)]
        for samples in zip(*runs, strict=True)
    ]
    print(f"| Median of {rounds} | wmo | world-model-optimizer 0.2.0, `--help` | Times faster |")
    print("|---|---|---|---|")
    for (_, flag), own in zip(commands[1:], medians, strict=True):
        for clock, we, they in zip(("wall", "CPU"), own, peer, strict=True):
            print(f"| `wmo {flag}`, {clock} | {we:.3f} s | {they:.2f} s | {they / we:.1f} |")


if __name__ == "__main__":
    main(3 if "--quick" in sys.argv else 15)
