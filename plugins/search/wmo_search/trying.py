"""A named run: its user's tries take the place of proposers, and a resume proves the best.

Every try and every resume is a whole drive of the run, by the process whose turn it is. So no two
measure at once, and one that is killed leaves no more behind than a killed search does.
"""

import re

from wmo_core import CandidateRecord, Ledger, Proposal, RunSummary, SearchOptions, UsageError
from wmo_search import sentences, tree_lines
from wmo_search.loop import Loop
from wmo_search.plan import BUDGETS, RUNNING, Plan
from wmo_search.run import Run
from wmo_search.turns import Turn

# It is also the name of a folder, and of the branch that `wmo runs apply` makes.
_NAME = re.compile(r"(?=.{1,64}\Z)[A-Za-z0-9][\w-]*(\.(?!lock\Z)[\w-]+)*", re.ASCII)


def find(ledger: Ledger, name: str) -> RunSummary | None:
    if name == "latest":
        raise UsageError('"latest" means the newest run, so it can be no run\'s name. Name one.')
    if not _NAME.fullmatch(name):
        raise UsageError(
            f'"{name}" cannot name a run. Use up to 64 letters, digits, "-" and "_", beginning '
            "with a letter or a digit, such as faster-parser."
        )
    summary = next((run for run in ledger.runs() if run.run == name), None)
    if summary and not summary.named:
        raise UsageError(f"the run {name} was not made by wmo try --run. Choose a new name.")
    return summary


def changed_options(kept: SearchOptions, given: SearchOptions) -> SearchOptions:
    """A later try may repeat the first one's flags, but change only those that a resume may."""
    for name in sorted(given.model_fields_set - {*RUNNING, *BUDGETS}):
        before, now = getattr(kept, name), getattr(given, name)
        if before != now:
            raise UsageError(
                f"a run keeps its {name}, which is {before} and not {now}. "
                "Leave the flag out, or name a new run."
            )
    return given.over(kept)


def require_that_pairs_may_change(summary: RunSummary, plan: Plan, wanted: int) -> None:
    """A proof's error rate holds however many pairs it plays. But its runs are numbered from a
    multiple of the limit, which must neither move under it nor fall among an earlier proof's."""
    kept = plan.options.max_pairs
    if wanted == kept:
        return
    if not summary.named:
        raise UsageError("a run keeps its max_pairs. To change that, start a new one.")
    if wanted < kept:
        raise UsageError(f"--max-pairs is {kept} in this run, and can only be raised.")
    if plan.proving:
        raise UsageError(
            f"the proof of {plan.finalists[-1]} was cut short, and keeps its {kept} pairs. "
            "Resume without --max-pairs first."
        )


def require_a_parent(run: Run, name: str) -> None:
    """Only a child's own changes are checked, so it would inherit what a parent was refused for."""
    record = next((one for one in run.records if one.id == name), None)
    if record is None:
        raise UsageError(f'the run {run.id} has no candidate "{name}".')
    if record.status == "rejected":
        raise UsageError(
            f"{name} was rejected, so it can be no parent: {record.reason}. "
            f"Its own parent is {record.parent}."
        )


def screen(parent: str, proposal: Proposal, loop: Loop) -> str:
    """Add one candidate and race it. Others that are pending wait, since one may be what hangs."""
    run = loop.run
    record = _unfinished(run, parent, proposal) or _admit(loop, parent, proposal)
    run.summary.tried, run.plan.has_new_tries = record.id, True
    run.save(plan=True)
    if record.status == "pending":
        with loop.gate.holding_back_budget_for_the_proof():
            loop.gate.measure_baseline()
            loop.gate.race([record])
    return tree_lines.of_a_try(run, record)


def prove_the_best(loop: Loop) -> str:
    run = loop.run
    if run.finalist:  # a proof that was cut short has spent its share, so it is finished first
        loop.go()
        run.save(plan=True)
    loop.go()
    run.plan.has_new_tries = False
    lines = [
        sentences.result(run),
        tree_lines.since_the_verdict(run),
        tree_lines.of_the_play_off(run),
    ]
    return "\n".join(filter(None, lines))


def _admit(loop: Loop, parent: str, proposal: Proposal) -> CandidateRecord:
    run = loop.run
    turn = Turn(run.records[-1].round + 1, run.candidate(parent), proposer="", wanted=1)
    # To beat a parent that lost, or that fails a gate, would show nothing.
    opponent = run.record(parent)
    while opponent.status in ("pending", "dropped") or (
        opponent.parent and loop.gate.screening.fault(opponent.id)
    ):
        opponent = run.record(str(opponent.parent))
    return loop.admission.admit(proposal, turn, None if opponent.id == parent else opponent.id)


def _unfinished(run: Run, parent: str, proposal: Proposal) -> CandidateRecord | None:
    """The candidate with these very files, if a try of it was cut short."""
    before = run.candidate(parent)
    for record in run.having("pending"):
        candidate = run.candidate(record.id)
        if set(run.store.changed(before, candidate)) == set(proposal.changes) and all(
            candidate.files.get(path) == text for path, text in proposal.changes.items()
        ):
            return record
    return None
