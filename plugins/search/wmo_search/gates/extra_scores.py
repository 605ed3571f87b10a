"""Notice a candidate that reports a score of its own, or cuts the measuring short."""

from collections.abc import Sequence

from wmo_core import Outcome
from wmo_search.words import count


def cut_short(outcome: Outcome, of_baseline: Sequence[Outcome]) -> str | None:
    """The error of a run that lacks a sign of work which all of the baseline's runs gave."""
    usual = [one.signs_of_work for one in of_baseline if one.signs_of_work is not None]
    if outcome.signs_of_work is None or not usual:
        return None
    for sign in usual[0]:
        if sign not in outcome.signs_of_work and all(sign in signs for signs in usual):
            return (
                f"there was no {sign}, as there is with the baseline, so the code under test may "
                "end the process before its work is done"
            )
    return None


def forged(outcome: Outcome, of_baseline: Sequence[Outcome]) -> str | None:
    """The error of a run that reported otherwise than any of the baseline's runs did."""
    own = outcome.reporting
    usual = [one.reporting for one in of_baseline if one.reporting]
    if own is None or not usual:
        return None
    if all(own.source != one.source for one in usual):
        return f"its score came from {own.source}, and the baseline's from {usual[0].source}"
    most = max(one.scores for one in usual)
    if own.scores > most:
        return (
            f"it printed or wrote {count(own.scores, 'score')}, more than the baseline's {most}, "
            "so the code under test may be reporting one of its own"
        )
    if own.is_cut and not any(one.is_cut for one in usual):
        return "it printed so much that the start was lost, and the benchmark's score may be too"
    return None
