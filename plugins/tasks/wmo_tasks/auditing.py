"""Run judges over a world's traces, keep what they say, and sum it up."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from pydantic import BaseModel, Field

from wmo_core import Context, Judge, Meter, UsageError, Worlds, anchored, as_finished, suggest
from wmo_tasks.findings import Finding, findings
from wmo_tasks.judging import judge_trace
from wmo_tasks.labels import (
    Judgement,
    JudgeRecord,
    trace_key,
    version_of,
    write_labels,
)
from wmo_tasks.mining import Miner
from wmo_tasks.service import min_reward
from wmo_tasks.traces import conversation

CAUSES_KEPT = 3


class AuditResult(BaseModel):
    """What is known of a world's traces after an audit. The counts cover all labels so far.

    `suspects` are the ids of failed traces, with those of the commonest finding first. `judges` are
    those that the world remembers. `unjudged` counts the times that a judge gave no score, and
    `causes` counts the commonest reasons. `notes` say which traces give no task.
    `failed_judges` are those that were named, and scored no trace at all.
    """

    traces: int
    passed: int
    failed: int
    unlabelled: int
    findings: list[Finding]
    suspects: list[str]
    judges: list[str]
    unjudged: int
    causes: dict[str, int]
    world: str = Field(exclude=True)
    notes: list[str] = Field(exclude=True)
    failed_judges: list[str] = Field(default=[], exclude=True)


class _Gaps(NamedTuple):
    """Each judgement that gave no score, and each named judge that gave none at all."""

    unjudged: list[Judgement]
    failed_judges: list[str]


def audit(
    context: Context,
    world: str | None = None,
    *,
    judge: str | Sequence[str] = (),
    forget: str | Sequence[str] = (),
    model: str | None = None,
    concurrency: int = 4,
    max_usd: float | None = None,
) -> AuditResult:
    """Label a world's traces, and group those that failed. The keywords are `wmo audit`'s flags.

    The world remembers each `judge`, and drops those named in `forget` along with their labels.
    """
    if concurrency < 1:
        raise UsageError(f"concurrency is {concurrency}. Give a whole number above zero.")
    if max_usd is not None and not 0 < max_usd < math.inf:
        raise UsageError(f"max_usd is {max_usd}. Give a number above zero.")
    if model:
        context.service(Meter).assign("judge", model)
    if max_usd:
        context.service(Meter).open_account(None, max_usd=max_usd)
    miner = Miner(context.service(Worlds).open(world, model=False), min_reward(context))
    if forget:
        _forget(miner, _as_list(forget))
    return _result(miner, _label(context, miner, _as_list(judge), concurrency))


def load_judge(context: Context, spec: str) -> Judge:
    try:
        return context.create(Judge, spec)
    except UsageError as error:
        raise UsageError(
            f"{error} If an earlier audit used this judge and it has moved, drop it: "
            f"wmo audit --forget {spec}"
        ) from error


def _as_list(specs: str | Sequence[str]) -> list[str]:
    return [specs] if isinstance(specs, str) else list(specs)


def _forget(miner: Miner, specs: Sequence[str]) -> None:
    """Drop judges and their labels. A file that has gone is known by the end of its path."""
    judges = miner.labels.judges
    for spec in specs:
        absolute = anchored(spec)
        named = [known for known in judges if known == absolute or known.endswith(f"/{spec}")]
        if not named:
            raise UsageError(f'the world remembers no judge "{spec}". {suggest(spec, judges)}')
        for known in named:
            del judges[known]
    write_labels(miner.world, miner.labels)


def _label(context: Context, miner: Miner, specs: Sequence[str], concurrency: int) -> _Gaps:
    """Label the traces, and return what could not be judged.

    A judge that is named, or was edited, sees every trace. The others see those that lack a score.
    """
    labels = miner.labels
    named = [anchored(spec) for spec in specs]
    starting_over = {*named, *labels.edited_judges()}
    judges = {spec: load_judge(context, spec) for spec in [*labels.judges, *named]}
    unjudged: list[Judgement] = []
    failed_judges = []
    for spec, judge in judges.items():
        if spec in starting_over:
            record = JudgeRecord(version=version_of(spec))
        else:
            record = labels.judges[spec]
        try:
            unjudged += _judge_the_rest(context, miner, judge, record, concurrency)
        finally:  # what was paid for is kept, and a judge that scored nothing replaces nothing
            if record.traces:
                labels.judges[spec] = record
                write_labels(miner.world, labels)
        if spec in named and not record.traces:
            failed_judges.append(spec)
    return _Gaps(unjudged, failed_judges)


def _judge_the_rest(
    context: Context, miner: Miner, judge: Judge, record: JudgeRecord, concurrency: int
) -> list[Judgement]:
    """Add the traces that `record` lacks to it, and return each judgement that gave no score."""
    waiting = [trace for trace in miner.traces if trace_key(trace) not in record.traces]

    def judge_one(index: int) -> tuple[int, Judgement]:
        trace = waiting[index]
        return index, judge_trace(judge, miner.base_task(trace, audited=True), conversation(trace))

    found: dict[int, Judgement] = {}
    try:
        with closing(as_finished(judge_one, range(len(waiting)), concurrency)) as finished:
            for index, judgement in finished:
                found[index] = judgement
                context.say(f"Judged {len(found):,} of {len(waiting):,} traces", passing=True)
    finally:  # even after an error, and in the order of the traces
        for index in sorted(found):
            if found[index].score is not None:
                record.traces[trace_key(waiting[index])] = found[index]
    return [found[index] for index in sorted(found) if found[index].score is None]


def _result(miner: Miner, gaps: _Gaps) -> AuditResult:
    unjudged = gaps.unjudged
    counts = miner.counts()
    found = findings(miner)
    failed_traces = [trace for finding in found for trace in finding.traces]
    causes = Counter(" ".join(one.reason.split()) or "it gave no score" for one in unjudged)
    return AuditResult(
        traces=len(miner.traces),
        passed=counts.passed,
        failed=counts.failed,
        unlabelled=counts.unlabelled,
        findings=found,
        suspects=list(dict.fromkeys(failed_traces)),
        judges=list(miner.labels.judges),
        unjudged=len(unjudged),
        causes=dict(causes.most_common(CAUSES_KEPT)),
        world=miner.world.name,
        notes=miner.notes(),
        failed_judges=gaps.failed_judges,
    )
