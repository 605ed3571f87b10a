"""`wmo label`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, Field

from wmo_core import Context, LabelCounts, Report, Worlds
from wmo_tasks.label_store import add_corrections
from wmo_tasks.labels import Correction
from wmo_tasks.labels_file import read_corrections
from wmo_tasks.mining import Miner
from wmo_tasks.service import min_reward

IDS_SHOWN = 3


class LabelResult(BaseModel):
    """The file `labelled` this many traces, and `changed` the label of some. Counts cover all."""

    labelled: int
    changed: int
    passed: int
    failed: int
    unlabelled: int
    notes: list[str] = Field(exclude=True)


def label(context: Context, file: str | Path, world: str | None = None) -> LabelResult:
    """Store the labels in a file: all of them, or else none."""
    miner = Miner(context.service(Worlds).open(world, model=False), min_reward(context))
    corrections = read_corrections(
        Path(file), miner.traces, miner.world.tools, lambda text: context.say(f"warning: {text}")
    )
    before = [miner.label(trace) for trace in miner.traces]
    latest = {one.key: one for one in miner.labels.corrections}
    new = [one for one in corrections if not one.says_the_same_as(latest.get(one.key))]
    add_corrections(miner.world, new)
    miner.read_labels_again()
    after = [miner.label(trace) for trace in miner.traces]
    return LabelResult(
        labelled=len(corrections),
        changed=sum(old != now for old, now in zip(before, after, strict=True)),
        passed=after.count("passed"),
        failed=after.count("failed"),
        unlabelled=after.count("unlabelled"),
        notes=_notes(miner, corrections),
    )


class LabelCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.epilog = (
            "A row has trace (its id) and label (pass, fail, or clear to take one back). It may "
            'have a note, the right calls as expected, such as escalate(order_id="O1") or none, '
            "and the number of the step that went wrong. Your label beats a reward's or a "
            "judge's, and outlives rebuilds."
        )
        parser.add_argument("file", metavar="FILE", type=Path, help="CSV, or JSON lines")
        parser.add_argument("world", metavar="WORLD", nargs="?", help="if there are several")
        parser.add_argument("--name", help="the same")

    def run(self, args: Namespace) -> Report:
        result = label(self._context, args.file, args.name or args.world)
        counts = LabelCounts(result.passed, result.failed, result.unlabelled)
        lines = [
            f"Labelled {result.labelled:,} traces, which changed {result.changed:,}. Now {counts}.",
            *result.notes,
            "To see how far a judge agrees with you: wmo judge check",
        ]
        return Report(result.model_dump(), "\n".join(lines))


def _notes(miner: Miner, corrections: Sequence[Correction]) -> list[str]:
    """What the person said that will not become a task."""
    failed = {one.key for one in corrections if one.label == "fail"}
    no_task = [
        trace.trace_id
        for trace in miner.traces
        if miner.facts(trace).key in failed and not miner.tasks_of(trace)
    ]
    unused = [one.trace for one in corrections if one.label == "pass" and one.expected is not None]
    notes = []
    if no_task:
        notes.append(
            f"{len(no_task):,} failed traces give no task, such as {_some(no_task)}. Say what went "
            "wrong in a note, or give calls that differ from the agent's as expected. If it wrote "
            "in several turns, give the step too."
        )
    if unused:
        notes.append(
            f"The expected calls of {len(unused):,} passed traces are not used, such as "
            f"{_some(unused)}: a passed trace's own calls are the right ones."
        )
    return notes


def _some(ids: Sequence[str]) -> str:
    return ", ".join(ids[:IDS_SHOWN])
