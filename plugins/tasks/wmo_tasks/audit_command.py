"""`wmo audit`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from wmo_core import Context, LabelCounts, Report, positive, table
from wmo_tasks.auditing import AuditResult, audit
from wmo_tasks.findings import Finding

SHOWN_FINDINGS = 10
REASON_WIDTH = 100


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
        result = audit(
            self._context,
            args.name or args.world,
            judge=args.judge,
            forget=args.forget,
            model=args.model,
            concurrency=args.concurrency,
            max_usd=args.max_usd,
        )
        for spec in result.failed_judges:
            self._context.say(f"error: the judge {spec} scored no trace.")
        return Report(
            result.model_dump(), _text(result), exit_status=1 if result.failed_judges else 0
        )


def _text(result: AuditResult) -> str:
    counts = LabelCounts(result.passed, result.failed, result.unlabelled)
    parts = [
        f"{result.traces:,} traces of {result.world}: {counts}.",
        _findings_text(result.findings),
        _unjudged_text(result),
        "\n".join([*result.notes, _next_step(result)]),
    ]
    return "\n\n".join(filter(None, parts))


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


def _unjudged_text(result: AuditResult) -> str:
    if not result.unjudged:
        return ""
    lines = [f"{result.unjudged:,} could not be judged, and got no label from the judge:"]
    lines += [f"  {times:,}: {cause}" for cause, times in result.causes.items()]
    return "\n".join(lines)


def _next_step(result: AuditResult) -> str:
    if not result.judges:
        return "To label traces, give a judge: wmo audit --judge FILE.py:NAME"
    return (
        f"The world remembers, and will judge its tasks by: {', '.join(result.judges)}\n"
        f"Next: wmo optimize harness default {result.world} --model SPEC\n"
        "Or, for your own agent: wmo run FILE.py:NAME, and then wmo optimize agent"
    )
