"""A run or an estimate, laid out for a terminal."""

from collections.abc import Iterator
from pathlib import Path

from wmo_core import Bill, CandidateRecord, Estimate, RunSummary, Standing, table
from wmo_search import tree_lines, verdicts
from wmo_search.records import headline
from wmo_search.words import figure, root_flag


def of_run(summary: RunSummary, root: Path, *, candidates: bool = False) -> str:
    parts = [summary.result, table(_rows(summary, root))]
    if summary.named:
        parts.append(tree_lines.drawn(summary))
    if candidates:
        parts += [_fate(record) for record in summary.candidates[1:]]
    return "\n\n".join(filter(None, parts))


def of_estimate(estimate: Estimate) -> str:
    rows = [("rollouts", f"about {estimate.rollouts:,} at most, and fewer as losers stop early")]
    if estimate.calls:
        tokens = estimate.input_tokens + estimate.output_tokens
        tasks = ", ".join(f"{count} {name}" for name, count in estimate.tasks.items())
        if estimate.repeats > 1:
            tasks += f", which the proof plays up to {estimate.repeats} times each (--k)"
        rows += [
            ("tasks", tasks),
            ("agent", f"about {estimate.calls:,} calls and {tokens:,} tokens"),
            ("cost", "price unknown" if estimate.usd is None else f"about ${estimate.usd:,.2f}"),
        ]
    note = (
        "Nothing was run. The calls of proposers, judges and the world are not counted.\n"
        "Calls are priced with the baseline's prompt: a longer costs more. --max-usd sets a limit."
    )
    return f"{table(rows)}\n\n{note}"


def facts(summary: RunSummary) -> dict[str, str]:
    """A run as one row of a table."""
    score, best = summary.baseline.score, summary.champion.score
    return {
        "run": summary.run,
        "started": f"{summary.started.astimezone():%Y-%m-%d %H:%M}",
        "subject": summary.subject,
        "status": _status(summary),
        "verdict": _verdict(summary),
        "baseline": "-" if score is None else figure(score, beside=best),
        "champion": f"{figure(best or 0, beside=score)}, proven" if summary.improved else "-",
        "proof": verdicts.gain(summary.proof) if summary.proof else "-",
        "scored on": summary.scored_on or "-",
        "tried": str(len(summary.candidates) - 1),
        "rollouts": f"{summary.rollouts:,}",
        "cost": _cost(summary.bill),
        "time": f"{summary.seconds:.0f} s",
    }


def _status(summary: RunSummary) -> str:
    """A named run takes more tries after each has finished."""
    return "open" if summary.named and summary.status == "finished" else summary.status


def _verdict(summary: RunSummary) -> str:
    proof = summary.proof
    if proof is None:
        return "-"
    verdict = "proven" if proof.proven else proof.verdict
    if proof.saving is not None:
        return f"{verdict}, {-proof.saving:+.0%} cost"
    return f"{verdict}, doing less" if proof.cause == "doing less" else verdict


def _cost(bill: Bill) -> str:
    if bill.calls and bill.usd is None:
        return "unpriced"
    dollars = f"${bill.usd or 0:.4f}"
    return f"{dollars} and unpriced calls" if bill.unpriced_calls else dollars


def _rows(summary: RunSummary, root: Path) -> Iterator[tuple[str, str]]:
    yield "run", f"{summary.run} ({_status(summary)})"
    if summary.baseline.score is not None:
        yield "baseline", _scores(summary, summary.baseline)
        if summary.improved:
            yield "champion", _scores(summary, summary.champion)
        direction = ", where lower is better" if summary.metric == "min" else ""
        yield "scored on", summary.scored_on + direction
    yield "work", _work(summary)
    yield "bill", str(summary.bill)
    if summary.saved_as:
        yield "saved as", summary.saved_as
    if summary.improved:
        take = f"apply {summary.run}" if summary.repository else f"export {summary.run} DIR"
        flag = root_flag(root)
        yield "next", f"wmo runs diff {summary.run}{flag}; wmo runs {take}{flag}"


def _scores(summary: RunSummary, standing: Standing) -> str:
    name = standing.id
    if name in summary.names:
        name = f"{summary.names[name]} ({name})"
    if standing.score is None:
        return f"{name} has no score"
    low, high = standing.interval or (0, 0)
    interval = f" ({figure(low, beside=high)} to {figure(high, beside=low)})" if low != high else ""
    other = summary.champion if standing is summary.baseline else summary.baseline
    return f"{name} scores {figure(standing.score, beside=other.score)}{interval}"


def _work(summary: RunSummary) -> str:
    work = f"{summary.rollouts:,} rollouts in {summary.seconds:.0f} s"
    if summary.unknown_episodes:
        work += f"; {summary.unknown_episodes:,} hit a call that the world could not answer"
    if summary.errors:
        work += f"; errors: {summary.errors:,}"
    return work


def _fate(record: CandidateRecord) -> str:
    status = f"{record.status} (pruned)" if record.pruned else record.status
    return (
        f"{record.id} {status}, from {record.parent} by {headline(record.proposer, 60) or 'you'}\n"
        f"  hypothesis: {headline(record.hypothesis, 400) or 'none given'}\n"
        f"  reason:     {headline(record.reason, 600) or 'not yet decided'}"
    )
