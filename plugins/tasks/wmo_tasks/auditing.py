"""Have judges and a model label a world's traces, and keep what they say."""

import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from wmo_core import (
    BudgetError,
    Context,
    Judge,
    Meter,
    Trace,
    UsageError,
    WmoError,
    World,
    WorldInfo,
    Worlds,
    anchored,
    suggest,
)
from wmo_tasks.audit_result import AuditResult, result_of
from wmo_tasks.judging import judge_trace
from wmo_tasks.label_store import forget_judges
from wmo_tasks.labelling_pass import Auditor, LabellingPass
from wmo_tasks.labels import RULES_JUDGE, Judgement, JudgeRecord, model_name, version_of
from wmo_tasks.mining import Miner
from wmo_tasks.remembered_judges import load_judge
from wmo_tasks.rules.auditing import label_by_rules
from wmo_tasks.service import min_reward
from wmo_tasks.traces import conversation


def audit(
    context: Context,
    world: str | None = None,
    *,
    judge: str | Sequence[str] = (),
    forget: str | Sequence[str] = (),
    model: str | None = None,
    rules: str | Path | None = None,
    concurrency: int = 4,
    max_usd: float | None = None,
    max_traces: int | None = None,
    strict: bool = False,
) -> AuditResult:
    """Label a world's traces, and group those that failed. The keywords are `wmo audit`'s flags.

    The world remembers each `judge`, and drops those named in `forget` along with their labels.
    """
    _check_limits(concurrency, max_usd, max_traces)
    if rules and not model:
        raise UsageError("--rules is for an audit by a model. Give --model SPEC too.")
    if model:
        context.service(Meter).assign("judge", model)
    if max_usd:
        context.service(Meter).open_account(None, max_usd=max_usd)
    opened = context.service(Worlds).open(world, model=False)
    with _alone(opened) if model else nullcontext():
        miner = Miner(opened, min_reward(context))
        auditor = Auditor(context, miner, model, concurrency, max_traces)
        _forget(miner, _as_list(forget))
        try:
            _label_by_judges(auditor, _as_list(judge))
            wants_rules = model and (rules or _model_is_for_rules(miner))
            if wants_rules and not auditor.progress.failed_judges:
                label_by_rules(auditor, Path(rules).resolve() if rules else None)
        except BudgetError as error:
            auditor.progress.stopped = str(error)
    if model or auditor.progress.stopped:
        miner.read_labels_again()
    result = result_of(miner, auditor.progress)
    if strict:
        _require_every_label(result)
    return result


def _require_every_label(result: AuditResult) -> None:
    if result.unlabelled:
        cause = next(iter(result.causes), None) or result.stopped or "nothing has judged them"
        raise WmoError(
            f"{result.unlabelled:,} of {result.traces:,} traces have no label, which fails "
            f"--strict: {cause}\nThe other labels are kept. Mend that, and audit again."
        )


@contextmanager
def _alone(world: World) -> Iterator[None]:
    """A second audit would pay for the same traces. Every system frees a dead one's lock."""
    folder = WorldInfo.of(world).folder
    with ExitStack() as stack:
        try:
            lock = stack.enter_context(closing(sqlite3.connect(folder / ".audit-lock", timeout=0)))
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise UsageError(
                f"cannot audit {world.name} ({error}). If another audit of it is under way, wait."
            ) from error
        yield


def _model_is_for_rules(miner: Miner) -> bool:
    """A model that was given for a judge's sake does not start a second, unasked audit."""
    judges = miner.labels.judges
    return RULES_JUDGE in judges or all(one.model is None for one in judges.values())


def _forget(miner: Miner, specs: Sequence[str]) -> None:
    """Drop judges and their labels. A file that has gone is known by the end of its path."""
    judges, dropped = miner.labels.judges, []
    for spec in specs:
        absolute = anchored(spec)
        named = [known for known in judges if known == absolute or known.endswith(f"/{spec}")]
        if not named:
            raise UsageError(f'the world remembers no judge "{spec}". {suggest(spec, judges)}')
        dropped += named
    if dropped:
        forget_judges(miner.world, dropped)
        miner.read_labels_again()


def _label_by_judges(auditor: Auditor, specs: Sequence[str]) -> None:
    """A judge sees only new traces, unless it was edited, or is named and costs nothing."""
    labels = auditor.miner.labels
    named = [anchored(spec) for spec in specs]
    if RULES_JUDGE in named:
        raise UsageError(f"{RULES_JUDGE} is no judge to name. Give only --model SPEC.")
    paid_already = {
        spec
        for spec, record in labels.judges.items()
        if record.model is not None and model_name(record.model) == model_name(auditor.model)
    }
    starting_over = {*(set(named) - paid_already), *labels.edited_judges()}
    judges = {
        spec: load_judge(auditor.context, spec, labels.judges.get(spec))
        for spec in [*labels.judges, *named]
        if spec != RULES_JUDGE
    }
    for spec, judge in judges.items():
        is_new = spec in starting_over
        record = JudgeRecord(version=version_of(spec)) if is_new else labels.judges[spec]
        one_pass = LabellingPass(auditor, spec, record, replace=is_new)
        waiting = auditor.chosen(_not_in(record, auditor.miner))
        one_pass.run(partial(_judgement, auditor.miner, judge), waiting)
        if spec in named and is_new and waiting and not one_pass.scored:
            auditor.progress.failed_judges.append(spec)
    if judges:
        auditor.miner.read_labels_again()


def _not_in(record: JudgeRecord, miner: Miner) -> list[Trace]:
    return [trace for trace in miner.traces if miner.facts(trace).key not in record.traces]


def _judgement(miner: Miner, judge: Judge, trace: Trace) -> Judgement:
    return judge_trace(judge, miner.base_task(trace, audited=True), conversation(trace))


def _check_limits(concurrency: int, max_usd: float | None, max_traces: int | None) -> None:
    if concurrency < 1:
        raise UsageError(f"concurrency is {concurrency}. Give a whole number above zero.")
    if max_usd is not None and not 0 < max_usd < math.inf:
        raise UsageError(f"max_usd is {max_usd}. Give a number above zero.")
    if max_traces is not None and max_traces < 0:
        raise UsageError(f"max_traces is {max_traces}. Give a whole number, or 0 for only rules.")


def _as_list(specs: str | Sequence[str]) -> list[str]:
    return [specs] if isinstance(specs, str) else list(specs)
