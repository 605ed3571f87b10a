"""The commands that a reader is likely to want after a run, or for a world."""

from pathlib import Path
from shlex import join, quote
from typing import NamedTuple

from wmo_core import RunSummary, WorldInfo, default_root
from wmo_dashboard.about import About


class NextStep(NamedTuple):
    command: str
    purpose: str


def in_root(steps: list[NextStep], root: Path) -> list[NextStep]:
    """The same, with `--root` unless they would find it by themselves."""
    root = root.resolve()
    if root == default_root().resolve():
        return steps
    if root.is_relative_to(Path.cwd()):
        root = root.relative_to(Path.cwd())
    return [NextStep(f"{command} --root {quote(str(root))}", purpose) for command, purpose in steps]


def after_run(run: RunSummary, about: About) -> list[NextStep]:
    if run.status == "running":
        return []
    if run.status == "finished":
        return [*_to_be_surer(run, about), *_to_go_on(run, about)]
    if run.status == "failed" and run.repository and run.baseline.score is None:
        # A resumed run keeps its commit and options, so it cannot mend a baseline that never ran.
        return [] if about.tasks else [NextStep("wmo check", "see why the benchmark fails")]
    when = " once the cause is mended" if run.status == "failed" else ""
    return [NextStep(f"wmo runs resume {run.run}", f"go on from where it stopped{when}")]


def for_world(world: WorldInfo) -> list[NextStep]:
    name, fidelity, steps = quote(world.name), world.fidelity, []
    if fidelity is None:
        steps.append(NextStep(f"wmo eval --name {name}", "measure how well it answers"))
    elif fidelity.answered + fidelity.assumed < fidelity.steps:
        steps.append(_add_traces(world.name))
    search = f"wmo optimize harness default {name} --model PROVIDER:MODEL"
    return [
        *steps,
        NextStep(f"wmo audit {name}", "find what the recorded agent gets wrong"),
        NextStep(search, "improve the recorded agent's prompt"),
    ]


def _to_be_surer(run: RunSummary, about: About) -> list[NextStep]:
    steps = []
    if run.unchecked_judge:
        steps.append(NextStep(_judge_check(about), "see how far the judge agrees with people"))
    if about.world and run.measures != "quality":
        purpose = "label the traces, so that tasks measure quality"
        steps.append(NextStep(f"wmo audit {quote(about.world)}", purpose))
    if about.world and run.unknown_episodes and not run.improved:
        steps.append(_add_traces(about.world))
    return steps


def _to_go_on(run: RunSummary, about: About) -> list[NextStep]:
    if about.challenger and (about.is_comparison or not run.improved):
        return [NextStep(f"wmo runs diff {run.run} {about.challenger}", "read the change")]
    if run.improved:
        read = NextStep(f"wmo runs diff {run.run}", "read the change")
        if run.repository:
            return [read, NextStep(f"wmo runs apply {run.run}", "put it on a branch to merge")]
        return [read, NextStep(f"wmo runs export {run.run} DIR", "write its files into a folder")]
    more = 2 * max(len(run.candidates) - 1, about.options.get("max_candidates", 0), 1)
    return [
        NextStep(f"wmo runs show {run.run}", "read why each candidate fell short"),
        NextStep(f"wmo runs resume {run.run} --max-candidates {more}", "search further"),
    ]


def _judge_check(about: About) -> str:
    words, models = ["wmo", "judge", "check"], about.subject.models
    if about.world:
        words += ["--name", about.world]
    for judge in about.subject.options.get("judge") or []:
        path = Path(judge)
        is_here = path.is_relative_to(Path.cwd())
        words += ["--judge", str(path.relative_to(Path.cwd())) if is_here else judge]
    if model := models.get("judge") or models.get("agent"):
        words += ["--model", model]
    return join(words)


def _add_traces(world: str) -> NextStep:
    command = f"wmo build --add --name {quote(world)} --file TRACES"
    return NextStep(command, "teach the world the calls that it could not answer")
