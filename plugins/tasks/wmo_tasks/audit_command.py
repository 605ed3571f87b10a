"""`wmo audit`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict

from wmo_core import Context, Meter, Report, Worlds, positive, table
from wmo_tasks.auditing import audit, forget
from wmo_tasks.findings import Finding, findings
from wmo_tasks.labels import Judgement
from wmo_tasks.mining import Mine
from wmo_tasks.service import min_reward

SHOWN_FINDINGS, SHOWN_CAUSES, REASON_WIDTH = 10, 3, 100


class AuditCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.epilog = (
            "A judge may be a function of (task, episode) in a file: --judge policy.py:judge. It "
            "gets the user's first message as task.instruction, the recorded prompt as "
            "task.system_prompt, and every call as episode.steps. A score of 1 passes the trace."
        )
        add = parser.add_argument
        add("world", metavar="WORLD", nargs="?", help="leave it out if there is only one")
        add("--name", help="the same")
        add(
            "--judge",
            action="append",
            default=[],
            metavar="SPEC",
            help="label every trace with this judge, and remember it (repeatable)",
        )
        add(
            "--forget",
            action="append",
            default=[],
            metavar="SPEC",
            help="drop a remembered judge and its labels (repeatable)",
        )
        add("--model", metavar="SPEC", help="the model of a judge that needs one")
        add("--concurrency", type=positive(int), default=4, metavar="N", help="traces at once (4)")
        add("--max-usd", type=positive(float), metavar="X", help="stop before spending more")

    def run(self, args: Namespace) -> Report:
        context = self._context
        if args.model:
            context.service(Meter).assign("judge", args.model)
        if args.max_usd:
            context.service(Meter).open_account(None, max_usd=args.max_usd)
        world = context.service(Worlds).open(args.name or args.world, model=False)
        mine = Mine(world, min_reward(context))
        if args.forget:
            forget(mine, args.forget)
        unjudged = audit(context, mine, args.judge, args.concurrency)

        counts, found = mine.counts(), findings(mine)
        causes = _causes(unjudged)
        data = {
            "traces": len(mine.traces),
            **asdict(counts),
            "findings": [finding.model_dump() for finding in found],
            "suspects": list(dict.fromkeys(trace for one in found for trace in one.traces)),
            "judges": list(mine.labels.judges),
            "unjudged": len(unjudged),
            "causes": dict(causes),
        }
        parts = [
            f"{len(mine.traces):,} traces of {world.name}: {counts}.",
            _findings_text(found),
            _unjudged_text(len(unjudged), causes),
            "\n".join([*mine.notes(), _next_step(mine)]),
        ]
        nothing_judged = bool(args.judge) and len(unjudged) >= len(mine.traces) * len(args.judge)
        return Report(data, "\n\n".join(filter(None, parts)), exit_status=int(nothing_judged))


def _causes(unjudged: Sequence[Judgement]) -> list[tuple[str, int]]:
    reasons = Counter(" ".join(one.reason.split()) or "it gave no score" for one in unjudged)
    return reasons.most_common(SHOWN_CAUSES)


def _findings_text(found: Sequence[Finding]) -> str:
    rows = [
        (f"{len(one.traces):,}", one.name[:REASON_WIDTH], one.traces[0])
        for one in found[:SHOWN_FINDINGS]
    ]
    if not rows:
        return ""
    text = table([("failed", "reason", "such as"), *rows])
    if len(found) > SHOWN_FINDINGS:
        text += f"\nand {len(found) - SHOWN_FINDINGS:,} more reasons, which --json lists."
    return text


def _unjudged_text(count: int, causes: Sequence[tuple[str, int]]) -> str:
    if not count:
        return ""
    lines = [f"  {times:,}: {cause}" for cause, times in causes]
    return "\n".join([f"{count:,} could not be judged, and got no label from the judge:", *lines])


def _next_step(mine: Mine) -> str:
    if not mine.labels.judges:
        return "To label traces, give a judge: wmo audit --judge FILE.py:NAME"
    return (
        f"The world remembers, and will judge its tasks by: {', '.join(mine.labels.judges)}\n"
        f"Next: wmo optimize harness default {mine.world.name} --model SPEC"
    )
