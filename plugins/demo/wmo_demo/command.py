"""`wmo demo`: from traces to a proven better agent, by the commands that a user would type."""

import json
import shlex
import subprocess
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from wmo_core import Bill, Context, Harness, Json, Report, RunSummary, WmoError, write_whole
from wmo_demo.customers import as_task, customers, recorded
from wmo_demo.story import Findings, RealScore, story

MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
WORLD = "demo-shop"
INTERRUPTED = 130


class DemoCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--model", default=MODEL, metavar="SPEC", help=f"the agent's model ({MODEL})"
        )

    def run(self, args: Namespace) -> Report:
        began, say = time.monotonic(), self._context.say
        folder = self._context.folder("demo")
        agent, traces = folder / "demo-agent", folder / "traces.jsonl"
        tasks, fresh = folder / "tasks.jsonl", folder / "fresh.jsonl"
        playing = ["--model", args.model, "--concurrency", "32"]

        count = _write_inputs(agent, traces, fresh)
        say(f"[1/4] Record {count} conversations in a small shop")
        say("\n[2/4] Build a world from the traces, label them, and cut them into tasks")
        self._wmo("build", "--file", traces, "--name", WORLD)
        self._wmo("audit", WORLD, "--judge", "wmo_demo.customers:was_served")
        self._wmo("tasks", "--name", WORLD, "-o", tasks)

        say("\n[3/4] Improve the agent in that world, and test it on requests that it never saw")
        search = ["--proposer", "examples", "--max-candidates", "1", "--rng-seed", "0"]
        search += ["--max-tasks", "50"]  # enough for a proof, and within minutes on a slow machine
        found = self._wmo("optimize", "harness", agent, WORLD, "--tasks", tasks, *playing, *search)
        summary = RunSummary.model_validate(found)
        # Without a proof the champion is the baseline, and the challenger is the one to look at.
        challenger = summary.proof.candidate if summary.proof else summary.candidates[-1].id
        exported = folder / summary.run
        self._wmo("runs", "export", summary.run, exported, "--candidate", challenger)
        bill = self._wmo("receipts", summary.run)

        say("\n[4/4] Run both agents in the real shop, on customers who are in no trace")
        really = ["--env", "wmo_demo.shop:Shop", "--tasks", str(fresh), *playing]
        before, after = (self._wmo("run", one, WORLD, *really) for one in (agent, exported))

        findings = Findings(
            summary=summary,
            challenger=_harness(exported),
            exported=exported,
            bill=Bill.model_validate(bill),
            real=(RealScore.model_validate(before), RealScore.model_validate(after)),
            seconds=time.monotonic() - began,
            root=self._root_flag(),
        )
        real = {"baseline": before, "challenger": after}
        return Report(found | {"real": real, "exported": str(exported)}, story(findings))

    def _wmo(self, *given: str | Path) -> Json:
        """Show a command and run it. Its progress and its errors pass through on stderr."""
        words = [*map(str, given), *self._root_flag()]
        self._context.say(f"$ wmo {shlex.join(words)}")
        words += ["--root", str(self._context.root), "--json"]
        if self._context.debug:
            words.append("--debug")
        command = [sys.executable, "-P", "-m", "wmo_core", *words]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            try:
                output, _ = child.communicate()
            except KeyboardInterrupt:
                _let_stop(child)
                raise
        if child.returncode == INTERRUPTED:
            raise KeyboardInterrupt
        if child.returncode:
            message = f"the demo stopped at wmo {given[0]}."
            if child.returncode < 0:
                message += " It was killed; the model needs 3 GB of memory."
            error = WmoError(message)
            error.exit_status = max(child.returncode, 1)
            raise error
        return dict(json.loads(output))

    def _root_flag(self) -> list[str]:
        root = self._context.root
        return [] if root == Path(".wmo") else ["--root", str(root)]


def _let_stop(child: subprocess.Popen[bytes]) -> None:
    """Ctrl-C reaches the child too, and a second signal could cut its saving short."""
    try:
        child.communicate(timeout=2)
    except subprocess.TimeoutExpired:
        child.terminate()
        child.communicate()


def _write_inputs(agent: Path, traces: Path, fresh: Path) -> int:
    """Write the agent, its traces and the fresh tasks, and count the traces."""
    for source in (files(__package__) / "agent").iterdir():
        with write_whole(agent / source.name) as file:
            file.write(source.read_text(encoding="utf-8"))
    prompt, everyone = _harness(agent).system_prompt, customers()
    logs = [json.dumps(recorded(one, prompt)) for one in everyone if not one.fresh]
    tasks = [as_task(one, f"fresh-{number}") for number, one in enumerate(everyone) if one.fresh]
    _write_lines(traces, logs)
    _write_lines(fresh, (task.model_dump_json(exclude_defaults=True) for task in tasks))
    return len(logs)


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with write_whole(path) as file:
        file.writelines(f"{line}\n" for line in lines)


def _harness(folder: Path) -> Harness:
    paths = (folder / name for name in ("SYSTEM.md", "examples.jsonl"))
    return Harness.from_files({p.name: p.read_text(encoding="utf-8") for p in paths if p.exists()})
