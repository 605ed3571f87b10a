"""Kill a real run with SIGKILL at a random moment, resume it, and count what was paid twice.

The model is a scripted stand-in on loopback.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).parent.parent))
from endpoint import Endpoint
from orders import HELP, OPTIMIZE, agent, record_traces, result

KILLS = 3 if "--quick" in sys.argv else 20
CONCURRENCY, CALLS_AN_EPISODE = 4, 2
WMO = [sys.executable, "-m", "wmo_core"]
RUN = [*OPTIMIZE, "--proposer", HELP, "--max-candidates", "3", "--concurrency", str(CONCURRENCY)]


def wmo(*words):
    return json.loads(subprocess.run([*WMO, *words, "--json"], capture_output=True).stdout)


def killed_run(endpoint, delay):
    """Start a run, and kill it this long after its first call. Whether it was still going."""
    before = len(endpoint.requests)
    process = subprocess.Popen([*WMO, *RUN], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while len(endpoint.requests) == before and process.poll() is None:
        time.sleep(0.002)
    time.sleep(delay)
    process.kill()
    process.wait()
    return wmo("runs", "show", "latest")["status"] == "interrupted"


def main():
    rng, repeated, same = Random(0), [], 0
    endpoint = Endpoint(lambda body: time.sleep(0.03) or agent(body))
    with endpoint, tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ.update(OPENAI_BASE_URL=endpoint.url, OPENAI_API_KEY="none", TMPDIR=folder)
        record_traces(40)
        wmo("build", "--file", "traces.jsonl", "--name", "shop")
        whole = wmo(*RUN)
        calls = len(endpoint.requests)
        while len(repeated) < KILLS:
            before = len(endpoint.requests)
            if killed_run(endpoint, rng.uniform(0, whole["seconds"])):
                run = wmo("runs", "resume", "latest")
                same += result(run) == result(whole)
                repeated.append(len(endpoint.requests) - before - calls)
        with closing(sqlite3.connect(".wmo/ledger.sqlite")) as ledger:
            [(check,)] = ledger.execute("PRAGMA integrity_check")
    print("| Kills | Same result | Ledger | Calls a run | Most repeated | In flight |")
    print("|---|---|---|---|---|---|")
    most = f"{max(repeated)} | up to {CONCURRENCY * CALLS_AN_EPISODE}"
    print(f"| {KILLS} | {same} | {check} | {calls} | {most} |")


if __name__ == "__main__":
    main()
