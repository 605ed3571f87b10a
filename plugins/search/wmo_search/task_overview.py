"""How a parent does on its training tasks: its pass rate, why it fails, and one pass."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from wmo_core import Evidence, Outcome
from wmo_search.briefs import Failure, joined, mean_criteria, section
from wmo_search.causes import causes_of
from wmo_search.words import count

MOST_CAUSES = 8


def overview(evidence: Evidence) -> str:
    outcomes = [one for one in evidence.outcomes if one.owner != "infrastructure"]
    if not outcomes:
        return ""
    results = section(
        "How the parent does",
        _rate(evidence, outcomes),
        mean_criteria(outcomes),
        _causes(evidence.failures),
    )
    return joined([results, section("A task that it passes", _a_pass(evidence))])


def _rate(evidence: Evidence, outcomes: Sequence[Outcome]) -> str:
    played = f"{count(len(outcomes), 'training task')} that it played"
    scores = [one.score for one in outcomes if one.score is not None]
    mean = f" Its mean score is {fmean(scores):.3g}." if set(scores) - {0, 1} else ""
    if not evidence.has_full_marks:
        return f"These figures are of the {played}.{mean}"
    passed = len(outcomes) - len(evidence.failures)
    return f"It passed {passed} ({passed / len(outcomes):.0%}) of the {played}.{mean}"


def _causes(failures: Sequence[Outcome]) -> str:
    tally = Counter(cause for outcome in failures for cause in causes_of(outcome))
    lines = [f"- {tasks}: {cause}" for cause, tasks in tally.most_common(MOST_CAUSES)]
    if len(tally) > MOST_CAUSES:
        lines.append(f"- and {len(tally) - MOST_CAUSES} rarer causes")
    return "\n".join(["Failed tasks by cause (one may have several):", *lines]) if lines else ""


def _a_pass(evidence: Evidence) -> str:
    """The shortest that makes a call: it shows the most in the fewest lines."""
    if not evidence.has_full_marks:
        return ""
    passes = [one for one in evidence.outcomes if one.score == 1 and one.episode]
    if not passes:
        return ""

    def length(outcome: Outcome) -> tuple[bool, bool, int]:
        steps = outcome.episode.steps if outcome.episode else []
        return outcome.unknown, not steps, len(steps)

    chosen = min(passes, key=length)
    task = next(task for task in evidence.tasks if task.task_id == chosen.task_id)
    return Failure(chosen, task).account(width=300)
