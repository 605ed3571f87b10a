"""Sum up what is known of a world's traces after an audit."""

from collections import Counter
from pathlib import Path

from pydantic import BaseModel, Field

from wmo_core import Bill
from wmo_tasks.findings import Finding, findings
from wmo_tasks.labelling import Decider
from wmo_tasks.labelling_pass import Progress
from wmo_tasks.labels import RULES_JUDGE
from wmo_tasks.mining import Miner
from wmo_tasks.ranking import ranked
from wmo_tasks.rules.auditing import rules_were_edited, unchecked
from wmo_tasks.rules.rules_file import path_of_rules

CAUSES_KEPT = 3


class AuditResult(BaseModel):
    """The counts cover all labels so far, and `labelled_by` counts who gave them.

    `suspects` are the ids of failed traces, and then of unlabelled ones that show a sign of
    failure, the likeliest first. `reasons` gives the signs of each of the latter. `judges` are
    those that the world remembers. `unjudged` counts the times that a judge gave no score, and
    `causes` counts the commonest reasons.

    A model has yet to check the `unchecked` traces against the file of `rules`. `stopped` says so
    if the budget ended its work. `notes` say which traces give no task. `failed_judges` are those
    that were asked for, and scored no trace at all.
    """

    traces: int
    passed: int
    failed: int
    unlabelled: int
    labelled_by: dict[Decider, int]
    findings: list[Finding]
    suspects: list[str]
    reasons: dict[str, list[str]]
    judges: list[str]
    unjudged: int
    causes: dict[str, int]
    rules: Path | None
    unchecked: int
    stopped: str | None
    bill: Bill
    world: str = Field(exclude=True)
    notes: list[str] = Field(exclude=True)
    failed_judges: list[str] = Field(exclude=True)


def result_of(miner: Miner, progress: Progress) -> AuditResult:
    every = [miner.facts(trace) for trace in miner.traces]
    decisions = [miner.decision(facts) for facts in every]
    labels = Counter(decision.label for decision in decisions)
    not_passed = [
        trace
        for trace, decision in zip(miner.traces, decisions, strict=True)
        if decision.label != "passed"
    ]
    suspects = [one for one in ranked(miner, not_passed) if one.label == "failed" or one.signals]
    causes = Counter(
        " ".join(one.reason.split()) or "it gave no score" for one in progress.unjudged
    )
    by_rules = miner.labels.judges.get(RULES_JUDGE)
    rules = path_of_rules(miner.info.folder)
    if by_rules:
        waiting = len(unchecked(miner, by_rules, by_rules.model))
    else:
        waiting = len(miner.traces) if rules.exists() else 0
    notes = miner.notes() + miner.notes_of_corrections()
    if rules_were_edited(miner):
        notes.append("The rules have been edited. To use them, audit again with --model SPEC.")
    return AuditResult(
        traces=len(miner.traces),
        passed=labels["passed"],
        failed=labels["failed"],
        unlabelled=labels["unlabelled"],
        labelled_by=Counter(decision.by for decision in decisions if decision.by),
        findings=findings(miner, every),
        suspects=list(dict.fromkeys(one.trace.trace_id for one in suspects)),
        reasons={
            one.trace.trace_id: [signal.reason for signal in one.signals]
            for one in suspects
            if one.label == "unlabelled"
        },
        judges=list(miner.labels.judges),
        unjudged=len(progress.unjudged),
        causes=dict(causes.most_common(CAUSES_KEPT)),
        rules=rules if rules.exists() else None,
        unchecked=waiting,
        stopped=progress.stopped,
        bill=progress.bill,
        world=miner.world.name,
        notes=notes,
        failed_judges=progress.failed_judges,
    )
