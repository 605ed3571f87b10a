"""Tie a run to what measured it, so that outcomes from before and after a change never meet."""

from collections.abc import Sequence

from wmo_core import Benchmark
from wmo_search.plan import SCORED_BY_WMO, SCORING
from wmo_search.run import Run


def set_aside_if_outdated(run: Run, benchmarks: Sequence[Benchmark], saved: int) -> None:
    """Outcomes under two releases' rules must never be paired: the rules alone could win.

    `saved` counts the outcomes that the run has in the ledger.
    """
    plan = run.plan
    if plan.scoring == SCORING or run.subject.benchmark.rpartition("/")[2] not in SCORED_BY_WMO:
        return
    plan.scoring, plan.outdated_outcomes = SCORING, saved
    run.context.say(
        "Another release measured this run, and its worlds and judges differed. "
        "What the run still needs will be played again, on both sides."
    )
