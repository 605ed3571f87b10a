"""Start-up, step and call overheads of this tree, beside those of earlier commits.

    python tests/bench/overheads.py [COMMIT...]

Each gets an ordinary install, and they take turns. A figure is the median CPU time of the rounds.
Steps replay the traces of a world of 200 small ones. Calls go through the meter, to a scripted
endpoint on loopback whose own time is not counted.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from startup import REPOSITORY, timed

from endpoint import Endpoint
from orders import record_traces

RELEASED = "9d4ed71"
COMMANDS = {"`wmo --help`": ["--help"], "`wmo list`": ["list"], "`wmo runs list`": ["runs", "list"]}
IN_PROCESS = """
import json, time
from wmo_core import Context, Worlds

def milliseconds(work, times):
    work()
    start = time.process_time()
    for _ in range(times):
        work()
    return 1000 * (time.process_time() - start) / times

context = Context()
world, model = context.service(Worlds).open(), context.model("openai:gpt-4o-mini")
actions = [step.action for trace in world.traces() for step in trace.steps]
unrecorded = [
    one.model_copy(update={"arguments": {"order": f"B{n}"}}) for n, one in enumerate(actions)
]

def replay(some):
    for action in some:
        env = world.env()
        env.reset()
        env.step(action)

print(json.dumps({
    "A recorded step": milliseconds(lambda: replay(actions), 20) / len(actions),
    "A step that passes every rung": milliseconds(lambda: replay(unrecorded), 10) / len(actions),
    "A model call and its receipt": milliseconds(lambda: model.ask("Hello"), 400),
}))
"""


def installed(commit, folder):
    """A folder with this commit installed in `env`, and a world that it has built."""
    folder.mkdir()
    source = f"git+{REPOSITORY.as_uri()}@{commit}" if commit else REPOSITORY
    uv = [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder / "env"], check=True)
    subprocess.run([*uv, "pip", "install", "--python", folder / "env", source], check=True)
    timed([folder / "env/bin/wmo", "build", "--file", Path("traces.jsonl").resolve()], str(folder))
    return folder


def one_round(folder):
    figures = {}
    for name, words in COMMANDS.items():
        figures[name] = 1000 * timed([folder / "env/bin/wmo", *words], str(folder))[1]
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder)}
    program = [folder / "env/bin/python", "-c", IN_PROCESS]
    return figures | json.loads(subprocess.check_output(program, cwd=folder, env=env))


def main(commits, rounds):
    with tempfile.TemporaryDirectory() as scratch, Endpoint(lambda body: "Hello.") as endpoint:
        os.chdir(scratch)
        os.environ.update(OPENAI_BASE_URL=endpoint.url, OPENAI_API_KEY="scripted")
        record_traces(200)
        folders = [installed(one, Path(scratch, one or "now")) for one in [None, *commits]]
        _, *results = [[one_round(folder) for folder in folders] for _ in range(rounds + 1)]
    print(f"| CPU, median of {rounds} | This tree | {' | '.join(commits)} |")
    print("|---" * (len(folders) + 1) + "|")
    for name in results[0][0]:
        own, *others = [
            statistics.median(result[side][name] for result in results)
            for side in range(len(folders))
        ]
        cells = [f"{other:.3g} ms; ours is {own / other:.2f} of it" for other in others]
        print(f"| {name} | {own:.3g} ms | {' | '.join(cells)} |")


if __name__ == "__main__":
    named = [word for word in sys.argv[1:] if word != "--quick"]
    main(named or [RELEASED], 3 if "--quick" in sys.argv else 15)
