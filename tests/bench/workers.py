"""How much faster 4 dask workers are than 1, when the work waits rather than computes.

The cluster is real and on loopback. The benchmark sleeps, and so does the scripted model.
Each figure includes connecting, shipping and clearing up, but not Python's start.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, closing, redirect_stdout
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import orders
import wmo_core
from endpoint import Endpoint
from places import Cluster
from repositories import committed
from wmo_core import Benchmark, Candidates, Context, Task

EPISODES = 8
SCORE = 'sleep {wait}; echo "{{\\"score\\": $(cat score)}}"'


def wmo(*words):
    with redirect_stdout(sys.stderr):
        assert wmo_core.main(list(map(str, words))) == 0


def benchmark_runs(spec, wait):
    context = Context()
    head = context.service(Candidates).get("HEAD", Path.cwd())
    flags = {"command": SCORE.format(wait=wait), "backend": spec}
    with closing(context.create(Benchmark, "command", **flags)) as benchmark:
        tasks = [[Task(task_id=f"run-{n}", instruction="")] for n in range(8)]
        with ThreadPoolExecutor(4) as threads:
            outcomes = list(threads.map(lambda task: next(benchmark.run(head, task)), tasks))
    assert [outcome.score for outcome in outcomes] == [1] * 8, outcomes


def episodes(spec, wait):
    def slow(body):
        time.sleep(wait / 2)
        return orders.agent(body)

    with Endpoint(slow) as endpoint:
        os.environ.update(OPENAI_BASE_URL=endpoint.url, OPENAI_API_KEY="none")
        words = ["--tasks", "tasks.jsonl", "--model", "openai:gpt-4o", "--backend", spec]
        wmo("run", "default", *words)
        assert endpoint.calls == 2 * EPISODES


def search(spec, wait):
    words = ["--target", "score", "--benchmark", SCORE.format(wait=wait / 8), "--backend", spec]
    words += ["--proposer", "command:echo $$ >score", "--max-candidates", 4, "--batch", 4]
    wmo("optimize", "repo", *words, "--concurrency", 4, "--rng-seed", 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    wait = 1 if parser.parse_args().quick else 8
    works = {
        f"8 benchmark runs of {wait} s": benchmark_runs,
        f"`wmo run`, {EPISODES} episodes of {wait} s": episodes,
        f"`wmo optimize repo`, 4 candidates, runs of {wait / 8:g} s": search,
    }
    seconds = {name: [] for name in works}
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(chdir(committed({"score": "1"}, home / "repo")))
        orders.record_traces(EPISODES)
        wmo("build", "--file", "traces.jsonl", "--name", "shop")
        wmo("tasks", "-o", "tasks.jsonl")
        cluster = Cluster(home, stack)
        for more in (1, 3):
            cluster.add_workers(more)
            episodes(cluster.place.spec, 0.2)  # so that no figure includes an import
            for name, work in works.items():
                began = time.monotonic()
                work(cluster.place.spec, wait)
                seconds[name].append(time.monotonic() - began)
    print("| Work | 1 worker | 4 workers | Ratio |\n|---|---|---|---|")
    for name, (one, four) in seconds.items():
        print(f"| {name} | {one:.1f} s | {four:.1f} s | {one / four:.2f} |")


if __name__ == "__main__":
    main()
