"""`wmo audit`."""

import shlex
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence

from wmo_core import Context, LabelCounts, Report, positive, table
from wmo_tasks.audit_result import AuditResult
from wmo_tasks.auditing import audit
from wmo_tasks.findings import Finding
from wmo_tasks.labelling import Decider

SHOWN = 10
REASON_WIDTH = 160

_BY: dict[Decider, str] = {
    "person": "labelled by a person",
    "reward": "labelled by reward",
    "judge": "labelled by a judge",
    "model": "model-labelled",
}
_EPILOG = """\
With no flag it ranks suspects, and spends nothing. With --model it draws rules from the
agent's prompt into a file that you can edit, and checks traces against them.

A judge is a function in a file, given as --judge policy.py:judge. It gets the user's first
message as task.instruction, the recorded prompt as task.system_prompt, and every call as
episode.steps. Only a score of 1 passes, and each criterion below 1 names a finding:

  def judge(task, episode):
      refunds = [s.action.arguments for s in episode.steps if s.action.name == "refund_order"]
      within_limit = all(refund["amount"] <= 100 for refund in refunds)
      return {
          "score": within_limit,
          "reason": f"it refunded {refunds}",
          "criteria": {"refund limit": within_limit},
      }
"""


class AuditCommand:
    def __init__(self, context: Context) -> None:
        self._context = context

    def configure(self, parser: ArgumentParser) -> None:
        parser.epilog, parser.formatter_class = _EPILOG, RawDescriptionHelpFormatter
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
        add("--model", metavar="SPEC", help="the model that checks rules, or that a judge calls")
        add(
            "--rules",
            metavar="FILE.md",
            help="keep the rules here; they are drawn if it is missing",
        )
        add("--concurrency", type=positive(int), default=4, metavar="N", help="traces at once (4)")
        add("--max-usd", type=positive(float), metavar="X", help="stop before spending more")
        add("--max-traces", type=int, metavar="N", help="judge no more; 0 only draws the rules")
        add("--strict", action="store_true", help="exit 1 if any trace is left with no label")

    def run(self, args: Namespace) -> Report:
        result = audit(
            self._context,
            args.name or args.world,
            judge=args.judge,
            forget=args.forget,
            model=args.model,
            rules=args.rules,
            concurrency=args.concurrency,
            max_usd=args.max_usd,
            max_traces=args.max_traces,
            strict=args.strict,
        )
        for spec in result.failed_judges:
            self._context.say(f"error: the judge {spec} scored no trace.")
        status = 1 if result.failed_judges else 0
        return Report(result.model_dump(mode="json"), _text(result), exit_status=status)


def _text(result: AuditResult) -> str:
    counts = LabelCounts(result.passed, result.failed, result.unlabelled)
    headline = f"{result.traces:,} traces of {result.world}: {counts}."
    if result.labelled_by:
        headline += f" Of those, {_who(result.labelled_by)}."
    parts = [
        headline,
        _findings_text(result.findings),
        _suspects_text(result),
        _unjudged_text(result),
        "\n".join([*_model_lines(result), *result.notes]),
        "\n".join(_next_steps(result)),
    ]
    return "\n\n".join(filter(None, parts))


def _who(counts: dict[Decider, int]) -> str:
    return ", ".join(f"{counts[by]:,} {words}" for by, words in _BY.items() if by in counts)


def _findings_text(found: Sequence[Finding]) -> str:
    lines = []
    for finding in found[:SHOWN]:
        example = finding.examples[0]
        place = "" if example.step is None else f", step {example.step}"
        has_more_to_say = example.reason and " ".join(example.reason.split()) != finding.name
        reason = f": {_short(example.reason)}" if has_more_to_say else ""
        lines.append(f"{_short(finding.name)} ({_who(finding.labelled_by)})")
        if finding.assertion:
            lines.append(f"  Fixed when: {_short(finding.assertion)}")
        if 0 < finding.with_right_calls < finding.count:
            lines.append(f"  Or, on {finding.with_right_calls:,}, by the calls that a person gave.")
        lines.append(f"  Such as {example.trace}{place}{reason}")
    if len(found) > SHOWN:
        lines.append(f"and {len(found) - SHOWN:,} more findings, which --json lists.")
    return "\n".join(["Findings:", *lines]) if lines else ""


def _suspects_text(result: AuditResult) -> str:
    if not result.reasons:
        return "No unlabelled trace shows a sign of failure." if result.unlabelled else ""
    rows = [(trace, _short(" ".join(why))) for trace, why in list(result.reasons.items())[:SHOWN]]
    lines = ["Suspects, the likeliest first. A suspect is not a label.", table(rows)]
    if len(result.reasons) > SHOWN:
        lines.append(f"and {len(result.reasons) - SHOWN:,} more, which --json lists.")
    return "\n".join(lines)


def _unjudged_text(result: AuditResult) -> str:
    if not result.unjudged:
        return ""
    lines = [f"{result.unjudged:,} could not be judged, and got no label from the judge:"]
    lines += [f"  {times:,}: {cause}" for cause, times in result.causes.items()]
    return "\n".join(lines)


def _model_lines(result: AuditResult) -> list[str]:
    lines = []
    if result.rules:
        lines.append(f"The rules are in {result.rules}, which you can edit.")
    if result.bill.calls:
        lines.append(f"Spent: {result.bill}.")
    if result.stopped:
        lines.append(f"Stopped: {result.stopped}")
    if result.unchecked:
        lines.append(
            f"{result.unchecked:,} traces are yet to be checked against the rules. To go on: "
            f"wmo audit {result.world} --model SPEC"
        )
    return lines


def _next_steps(result: AuditResult) -> list[str]:
    lines = ["To read the traces, and to pass or fail them: wmo dashboard"]
    if not result.judges:
        lines.append(f"To have a model label them: wmo audit {result.world} --model SPEC")
        lines.append("Or give a judge of your own: wmo audit --judge FILE.py:NAME")
    else:
        lines.append(
            f"The world remembers, and will judge its tasks by: {', '.join(result.judges)}"
        )
    if result.findings:
        aim = f"--finding {shlex.quote(result.findings[0].name)}"
        aim = aim if len(aim) < REASON_WIDTH else "--finding NAME"
        lines.append("Next, for your own agent: wmo run FILE.py:NAME, and then wmo optimize agent")
        search = f"wmo optimize harness default {result.world} --model SPEC {aim}"
        lines.append(f"Or, for the recorded prompt alone: {search}")
    return lines


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= REASON_WIDTH else f"{line[: REASON_WIDTH - 1]}…"
