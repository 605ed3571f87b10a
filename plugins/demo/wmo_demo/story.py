"""What the demo found, in words. It claims no more than the run's proof does."""

import shlex
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from wmo_core import Bill, Harness, Message, RunSummary, Standing, table

SHOWN_EXAMPLES = 3


class RealScore(BaseModel):
    """The part of `wmo run`'s report that the demo tells."""

    score: float
    interval: tuple[float, float]
    tasks: int
    bill: Bill


@dataclass(frozen=True)
class Findings:
    """`real` holds the baseline's score and the challenger's. `root` is the flag to repeat."""

    summary: RunSummary
    challenger: Harness
    exported: Path
    bill: Bill
    real: tuple[RealScore, RealScore]
    seconds: float
    root: Sequence[str]


def story(findings: Findings) -> str:
    parts = (_verdict, _scores, _change, _receipt, _next_steps)
    return "\n" + "\n\n".join(part(findings) for part in parts)


def _verdict(findings: Findings) -> str:
    proof, (before, after) = findings.summary.proof, findings.real
    if not (proof and findings.summary.improved):
        return f"No gain was proven, so the baseline stays.\n{findings.summary.result}"
    low, high = proof.interval or (proof.gain, proof.gain)
    if after.interval[0] > before.interval[1]:
        outside = "The gain holds in the real shop."
    elif after.score > before.score:
        outside = "It is ahead in the real shop too, but by a margin that could be luck."
    else:
        outside = "The gain does not hold in the real shop."
    return (
        f"Proven better: it won {proof.wins} and lost {proof.losses} of {proof.units} held-out "
        f"tasks,\nfor a gain of {100 * proof.gain:.0f} points ({100 - 200 * proof.alpha:g}% "
        f"interval {100 * low:.0f} to {100 * high:.0f}).\n{outside}"
    )


def _scores(findings: Findings) -> str:
    summary, (before, after) = findings.summary, findings.real
    rows = [("Tasks passed (95% interval)", "baseline", "with examples")]
    if summary.improved and summary.proof:
        where = f"in the world, {summary.proof.units} held out"
        rows.append((where, _percent(summary.baseline), _percent(summary.champion)))
    rows.append((f"in the real shop, {after.tasks} new", _percent(before), _percent(after)))
    return table(rows)


def _change(findings: Findings) -> str:
    examples = findings.challenger.examples
    title = "What earned the gain" if findings.summary.improved else "What was tried"
    shown = table(map(_example, examples[:SHOWN_EXAMPLES]))
    return _section(f"{title}: {len(examples)} worked examples from training, such as", shown)


def _receipt(findings: Findings) -> str:
    checking: Counter[str] = Counter()
    for real in findings.real:
        checking.update(real.bill.model_dump(exclude_none=True))
    rows = [("search", findings.bill), ("real shop", Bill.model_validate(checking))]
    unknown = f"{findings.summary.unknown_episodes} episodes hit a call that no rung could answer"
    more = [("unknown", unknown), ("time", f"{findings.seconds:.0f} s")]
    return _section("Receipt", table([*rows, *more]))


def _next_steps(findings: Findings) -> str:
    run = findings.summary.run
    commands = [
        (["runs", "diff", run], "the change itself"),
        (["runs", "show", run], "each candidate and its fate"),
        (["dashboard"], "every episode, in a browser"),
        (["build", "--file", "TRACES", "--name", "mine"], "a world from your own traces"),
        (
            ["optimize", "harness", "default", "mine", "--model", "openai:MODEL"],
            "improve its agent",
        ),
    ]
    rows = table((f"wmo {shlex.join([*words, *findings.root])}", why) for words, why in commands)
    return _section(f"The agent with examples is in {findings.exported}. Try next:", rows)


def _example(messages: Sequence[Message]) -> tuple[str, str]:
    calls = (
        f"{call.name}({', '.join(map(str, call.arguments.values()))})"
        for message in messages
        for call in message.tool_calls
    )
    return f'"{messages[0].content}"', f"-> {', '.join(calls)}"


def _percent(who: Standing | RealScore) -> str:
    low, high = who.interval or (0, 1)
    return f"{who.score:.0%} ({100 * low:.0f} to {100 * high:.0f})"


def _section(title: str, body: str) -> str:
    return f"{title}\n{textwrap.indent(body, '  ')}"
