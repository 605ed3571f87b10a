"""A run in words."""

from collections.abc import Iterator

from wmo_core import Proof, Report, RunSummary, Standing, table
from wmo_search import flags, statistics
from wmo_search.gates import Trial
from wmo_search.run import Run, headline


def verdict(trial: Trial, status: str, summary: RunSummary) -> str:
    proof, name = trial.proof, trial.proof.candidate
    if proof.score is None:
        return f"Not improved: {name} failed: {trial.why}"
    better = _better(summary)
    if proof.proven:
        finding = f"Proven: {name} {proof.claim}."
    elif proof.regression:
        worse = "further from the recorded agent" if summary.measures == "agreement" else "worse"
        finding = f"Not improved: {name} is proven {worse}."
    elif status == "promising":
        finding = f"Promising, not proven: {name} may be {better}, but this could be luck."
    else:
        finding = f"Not improved: {name} was no {better} in the proof."
    figures = f"It {trial.why}, for {gain(proof)}."
    return " ".join([finding, figures, *_changes(proof, summary), *trial.notes])


def _better(summary: RunSummary) -> str:
    """Without labels, nobody knows what is better."""
    return "closer to the recorded agent" if summary.measures == "agreement" else "better"


def _did_better(summary: RunSummary) -> str:
    return f"{'came' if summary.measures == 'agreement' else 'did'} {_better(summary)}"


def _changes(proof: Proof, summary: RunSummary) -> list[str]:
    if proof.fixed is None or summary.measures == "agreement":
        return []
    return [
        f"It fixed {proof.fixed} of the tasks that the baseline failed, and broke {proof.broken}."
    ]


def _what_is_measured(summary: RunSummary) -> str:
    if summary.measures == "quality":
        return ""
    which = "The traces" if summary.measures == "agreement" else "Some of the traces"
    return (
        f"{which} have no labels, so their tasks measure only agreement with the recorded agent, "
        "mistakes included. To get labels: wmo audit --judge FILE.py:NAME"
    )


def result(summary: RunSummary, verdict: str) -> str:
    """How a finished run ended, and what that can mean."""
    return " ".join(filter(None, [verdict or nothing_found(summary), _what_is_measured(summary)]))


def gain(proof: Proof) -> str:
    low, high = proof.interval or (0, 0)
    text = f"a gain of {proof.gain:+.3g}"
    if low != high:
        text += f" ({100 - 200 * proof.alpha:g}% interval {low:+.3g} to {high:+.3g})"
    return text if proof.saving is None else f"{text} at {-proof.saving:+.0%} cost"


def nothing_found(summary: RunSummary) -> str:
    tried = summary.candidates[1:]
    if not tried:
        return "Not improved: nothing was proposed. Try another --proposer."
    if all(record.status == "rejected" for record in tried):
        return f"Not improved: every proposal was rejected. The last: {headline(tried[-1].reason)}"
    return (
        f"Not improved: no candidate {_did_better(summary)} than the baseline "
        f"({len(tried)} proposed)."
    )


def spent(run: Run) -> str:
    budgets = run.options.model_dump(include=set(flags.BUDGETS), exclude_none=True)
    given = " ".join(f"--{name.replace('_', '-')} {limit:g}" for name, limit in budgets.items())
    return (
        f"Not proven: too little is left of the budget ({given}). "
        f"Go on with a larger one: wmo runs resume {run.id}"
    )


def too_few(run: Run) -> str:
    """Why nothing can be proven with these tasks or pairs, or "" if something can."""
    searching, options = run.plan.challenger is None, run.options
    alpha = statistics.share(options.alpha, 0) if searching else options.alpha
    if not run.subject.tasks:
        needed = statistics.pairs_needed(alpha)
        enough = options.deterministic or options.max_pairs >= needed
        return (
            "" if enough else f"a proof needs at least {needed} pairs of runs. Raise --max-pairs."
        )
    needed, split = statistics.groups_needed(alpha, options.tolerance), run.plan.split
    if len(split.test) >= needed:
        return ""
    have = len({group[0] for group in split.train + split.validation + split.test})
    whole = f", so {needed + 2} in all" if searching and not split.test else ""
    return (
        f"there are too few tasks to prove anything: it needs at least {needed} independent test "
        f"tasks or groups{whole}, and there are {len(split.test) or have}. "
        "A modest gain takes many more."
    )


def unprovable(run: Run) -> str:
    cause = too_few(run) or "earlier proofs have used up what these test tasks can show."
    return (
        f"Promising, not proven: {run.plan.finalists[-1]} {_did_better(run.summary)} "
        f"in screening, but {cause}"
    )


def standing(who: Standing) -> str:
    if who.score is None:
        return "no score"
    low, high = who.interval or (0, 0)
    spread = f" ({low:.3g} to {high:.3g})" if low != high else ""
    return f"{who.score:.4g}{spread}"


def facts(summary: RunSummary) -> dict[str, str]:
    """A run as one row of a table."""
    bill, score = summary.bill, summary.baseline.score
    cost = f"${bill.usd or 0:.4f}" + (" and unpriced calls" if bill.unpriced_calls else "")
    return {
        "run": summary.run,
        "started": f"{summary.started.astimezone():%Y-%m-%d %H:%M}",
        "subject": summary.subject,
        "status": summary.status,
        "baseline": "-" if score is None else f"{score:.4g}",
        "champion": f"{summary.champion.score:.4g}, proven" if summary.improved else "-",
        "proof": gain(summary.proof) if summary.proof else "-",
        "scored on": summary.scored_on or "-",
        "tried": str(len(summary.candidates) - 1),
        "rollouts": f"{summary.rollouts:,}",
        "cost": "unpriced" if bill.calls and bill.usd is None else cost,
        "time": f"{summary.seconds:.0f} s",
    }


def report(summary: RunSummary, status: int = 0, *, candidates: bool = False) -> Report:
    parts = [summary.result, table(_rows(summary)), *(_fates(summary) if candidates else [])]
    return Report(summary.model_dump(mode="json"), "\n\n".join(filter(None, parts)), status)


def _rows(summary: RunSummary) -> Iterator[tuple[str, str]]:
    yield "run", f"{summary.run} ({summary.status})"
    if summary.baseline.score is not None:
        yield "baseline", f"{summary.baseline.id} scores {standing(summary.baseline)}"
        if summary.improved:
            yield "champion", f"{summary.champion.id} scores {standing(summary.champion)}"
        yield "scored on", summary.scored_on + ", where lower is better" * (summary.metric == "min")
    work = f"{summary.rollouts:,} rollouts in {summary.seconds:.0f} s"
    if summary.unknown_episodes:
        work += f"; {summary.unknown_episodes:,} hit a call that the world could not answer"
    yield "work", work + (f"; errors: {summary.errors:,}" if summary.errors else "")
    yield "bill", str(summary.bill)
    if summary.saved_as:
        yield "saved as", summary.saved_as
    if summary.improved:
        take = f"apply {summary.run}" if summary.repository else f"export {summary.run} DIR"
        yield "next", f"wmo runs diff {summary.run}; wmo runs {take}"


def _fates(summary: RunSummary) -> list[str]:
    return [
        f"{record.id} {record.status}{' (pruned)' if record.pruned else ''}, from {record.parent}"
        f" by {headline(record.proposer, 60) or 'you'}\n"
        f"  hypothesis: {headline(record.hypothesis, 400) or 'none given'}\n"
        f"  reason:     {headline(record.reason, 600) or 'not yet decided'}"
        for record in summary.candidates[1:]
    ]
