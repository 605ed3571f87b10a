"""Run judges over a world's traces, and keep what they say."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from wmo_core import Context, Judge, Trace, UsageError, suggest
from wmo_tasks.judging import judgement
from wmo_tasks.labels import (
    Judgement,
    JudgeRecord,
    anchored,
    trace_key,
    version_of,
    write_labels,
)
from wmo_tasks.mining import Mine
from wmo_tasks.traces import conversation


def forget(mine: Mine, specs: Sequence[str]) -> None:
    """Drop judges and their labels. A file that has gone is known by the end of its path."""
    judges = mine.labels.judges
    for spec in specs:
        named = [known for known in judges if known == anchored(spec) or known.endswith(f"/{spec}")]
        if not named:
            raise UsageError(f'the world remembers no judge "{spec}". {suggest(spec, judges)}')
        for known in named:
            del judges[known]
    write_labels(mine.world, mine.labels)


def audit(context: Context, mine: Mine, specs: Sequence[str], concurrency: int) -> list[Judgement]:
    """Label the traces, and return each judgement that gave no score.

    A judge that is named, or was edited, sees every trace. The others see those that lack a score.
    """
    labels = mine.labels
    anew = {*map(anchored, specs), *labels.edited_judges()}
    judges = {spec: load_judge(context, spec) for spec in [*labels.judges, *map(anchored, specs)]}
    unjudged: list[Judgement] = []
    for spec, judge in judges.items():
        record = JudgeRecord(version=version_of(spec)) if spec in anew else labels.judges[spec]
        try:
            unjudged += _judge_the_rest(context, mine, judge, record, concurrency)
        finally:  # what was paid for is kept, and a judge that scored nothing replaces nothing
            if record.traces:
                labels.judges[spec] = record
                write_labels(mine.world, labels)
    return unjudged


def load_judge(context: Context, spec: str) -> Judge:
    try:
        return context.create(Judge, spec)
    except UsageError as error:
        raise UsageError(
            f"{error} If an earlier audit used this judge and it has moved, drop it: "
            f"wmo audit --forget {spec}"
        ) from error


def _judge_the_rest(
    context: Context, mine: Mine, judge: Judge, record: JudgeRecord, concurrency: int
) -> list[Judgement]:
    waiting = [trace for trace in mine.traces if trace_key(trace) not in record.traces]

    def judge_one(trace: Trace) -> Judgement:
        return judgement(judge, mine.about(trace, audited=True), conversation(trace))

    unjudged = []
    pool = ThreadPoolExecutor(concurrency)
    try:
        for done, (trace, found) in enumerate(
            zip(waiting, pool.map(judge_one, waiting), strict=True), 1
        ):
            if found.score is None:
                unjudged.append(found)
            else:
                record.traces[trace_key(trace)] = found
            context.say(f"Judged {done:,} of {len(waiting):,} traces", passing=True)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return unjudged
