"""What a run says as it starts and as it ends. Each is made from state, and never read back."""

from wmo_core import Proof, RunSummary
from wmo_search import statistics
from wmo_search.gates.protocols import Trial
from wmo_search.plan import BUDGETS
from wmo_search.records import headline
from wmo_search.run import Run
from wmo_search.splits import spread


def start(run: Run) -> str:
    sizes = [f"{len(spread(groups))} {name}" for name, groups in run.plan.split if groups]
    return f"Run {run.id}, on {', '.join(sizes)} tasks." if sizes else f"Run {run.id}."


def result(summary: RunSummary, verdict: str) -> str:
    """How a finished run ended, and what that can mean."""
    text = verdict or _nothing_found(summary)
    if summary.measures == "quality":
        return text
    which = "The traces" if summary.measures == "agreement" else "Some of the traces"
    return (
        f"{text} {which} have no labels, so their tasks measure only agreement with the recorded "
        "agent, mistakes included. To get labels: wmo audit --judge FILE.py:NAME"
    )


def verdict(trial: Trial, status: str, summary: RunSummary) -> str:
    """What a proof found, given the `status` in which it left its candidate."""
    proof = trial.proof
    if proof.score is None:
        return f"Not improved: {proof.candidate} failed: {trial.figures}"
    parts = [_finding(proof, status, summary), f"It {trial.figures}, for {gain(proof)}."]
    if proof.fixed is not None and summary.measures != "agreement":
        parts.append(
            f"It fixed {proof.fixed} of the tasks that the baseline failed, "
            f"and broke {proof.broken}."
        )
    return " ".join([*parts, *trial.notes])


def gain(proof: Proof) -> str:
    low, high = proof.interval or (0, 0)
    text = f"a gain of {proof.gain:+.3g}"
    if low != high:
        text += f" ({100 - 200 * proof.alpha:g}% interval {low:+.3g} to {high:+.3g})"
    return text if proof.saving is None else f"{text} at {-proof.saving:+.0%} cost"


def unprovable(run: Run) -> str:
    cause = too_few(run) or "earlier proofs have used up what these test tasks can show."
    return (
        f"Promising, not proven: {run.plan.finalists[-1]} {_did_better(run.summary)} "
        f"in screening, but {cause}"
    )


def too_few(run: Run) -> str:
    """Why nothing can be proven with these tasks or pairs, or "" if something can."""
    alpha = run.options.alpha if run.plan.challenger else statistics.share(run.options.alpha, 0)
    return _too_few_tasks(run, alpha) if run.subject.tasks else _too_few_pairs(run, alpha)


def budget_spent(run: Run) -> str:
    budgets = run.options.model_dump(include=set(BUDGETS), exclude_none=True)
    given = " ".join(f"--{name.replace('_', '-')} {limit:g}" for name, limit in budgets.items())
    return (
        f"Not proven: too little is left of the budget ({given}). "
        f"Go on with a larger one: wmo runs resume {run.id}"
    )


def interrupted(summary: RunSummary) -> str:
    return f"Interrupted, with all finished work saved. Go on with: wmo runs resume {summary.run}"


def failed(summary: RunSummary, cause: str) -> str:
    """A resumed run keeps its commit and options, so it cannot mend a baseline that never ran."""
    never_ran = summary.repository and summary.baseline.score is None
    way_on = "a new run" if never_ran else f"wmo runs resume {summary.run}"
    return f"{cause}\nOnce that is mended, go on with: {way_on}"


def _finding(proof: Proof, status: str, summary: RunSummary) -> str:
    name = proof.candidate
    if proof.proven:
        return f"Proven: {name} {proof.claim}."
    if proof.regression:
        worse = "further from the recorded agent" if summary.measures == "agreement" else "worse"
        return f"Not improved: {name} is proven {worse}."
    if status == "promising":
        return f"Promising, not proven: {name} may be {better(summary)}, but this could be luck."
    return f"Not improved: {name} was no {better(summary)} in the proof."


def better(summary: RunSummary) -> str:
    """Without labels, nobody knows what is better."""
    return "closer to the recorded agent" if summary.measures == "agreement" else "better"


def _did_better(summary: RunSummary) -> str:
    verb = "came" if summary.measures == "agreement" else "did"
    return f"{verb} {better(summary)}"


def _nothing_found(summary: RunSummary) -> str:
    tried = summary.candidates[1:]
    if not tried:
        return "Not improved: nothing was proposed. Try another --proposer."
    if all(record.status == "rejected" for record in tried):
        return f"Not improved: every proposal was rejected. The last: {headline(tried[-1].reason)}"
    return (
        f"Not improved: no candidate {_did_better(summary)} than the baseline "
        f"({len(tried)} proposed)."
    )


def _too_few_pairs(run: Run, alpha: float) -> str:
    needed = statistics.pairs_needed(alpha)
    if run.options.deterministic or run.options.max_pairs >= needed:
        return ""
    return f"a proof needs at least {needed} pairs of runs. Raise --max-pairs."


def _too_few_tasks(run: Run, alpha: float) -> str:
    needed, split = statistics.groups_needed(alpha, run.options.tolerance), run.plan.split
    if len(split.test) >= needed:
        return ""
    have, in_all = len(split.test), ""
    if not split.test:
        have = len({group[0] for group in split.train + split.validation})
        if not run.plan.challenger:
            in_all = f", so {needed + 2} in all"
    return (
        f"there are too few tasks to prove anything: it needs at least {needed} independent test "
        f"tasks or groups{in_all}, and there are {have}. A modest gain takes many more."
    )
