"""A named run in words: what came of one try, and the tree that the tries have grown."""

from collections import defaultdict

from wmo_core import CandidateRecord, RunSummary, table
from wmo_search.records import headline
from wmo_search.run import Run
from wmo_search.words import root_flag, signed


def of_a_try(run: Run, record: CandidateRecord) -> str:
    flag = root_flag(run.context.root)
    if record.status == "rejected":
        return f"Rejected: {record.id} was not measured, since {record.reason.rstrip('.')}."
    if record.status == "dropped":
        return f"Dropped: {record.id}, {record.reason.rstrip('.')}."
    return (
        f"Promising, but not proven: {record.id} is {record.screening}.\n"
        f"To build on it: wmo runs checkout {run.id} {record.id}{flag}\n"
        f"To prove the run's best: wmo runs resume {run.id}{flag}"
    )


def since_the_verdict(run: Run) -> str:
    """A champion's verdict stands until another is proven, and must not pass for a later try's."""
    proof = run.summary.proof
    if proof is None:
        return ""
    if proof.candidate != run.plan.finalists[-1]:
        last = run.record(run.plan.finalists[-1])
        return f"That verdict is from before. {last.id} did not replace it: it {last.proof}."
    if run.records[-1].id != proof.candidate:
        return f"That verdict is about {proof.candidate} alone, and says nothing of other tries."
    return ""


def of_the_play_off(run: Run) -> str:
    """Why the last proof was not of the try that `best` names, or "" if it was."""
    if not run.plan.finalists:
        return ""
    finalist = run.record(run.plan.finalists[-1])
    waiting = [r for r in run.having("promising") if not r.pruned and not run.has_had_a_proof(r)]
    best = max([finalist, *waiting], key=lambda record: record.gain or 0)
    if best is finalist:
        return ""
    return (
        f"{best.id} gained more in screening ({signed(best.gain or 0)} against "
        f"{signed(finalist.gain or 0)}), but screening flatters the lucky. {finalist.id} did "
        "better in a play-off of fresh runs, so it got the proof. To build on it: "
        f"wmo runs checkout {run.id} {finalist.id}{root_flag(run.context.root)}"
    )


def drawn(summary: RunSummary) -> str:
    """One line for each candidate, under its parent. A gain is over the baseline, in screening."""
    children = defaultdict(list)
    for record in summary.candidates[1:]:
        children[record.parent].append(record)
    rows = [["candidate", "status", "gain", "hypothesis"]]
    waiting = [(summary.candidates[0], "", "")]
    while waiting:
        record, branch, indent = waiting.pop()
        status = f"{record.status} (pruned)" if record.pruned else record.status
        gain = "-" if record.gain is None else signed(record.gain)
        rows.append([branch + record.id, status, gain, headline(record.hypothesis, 60)])
        for place, child in enumerate(reversed(children[record.id])):
            # A table folds spaces, so a dot stands where the line of a branch has ended.
            fork, below = ("├ ", "│ ") if place else ("└ ", "· ")
            waiting.append((child, indent + fork, indent + below))
    return table(rows)
