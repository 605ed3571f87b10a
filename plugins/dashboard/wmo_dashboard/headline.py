"""A run at a glance: its verdict in a word, its main figures, and what those rest on."""

import re
from typing import NamedTuple

from wmo_core import FindingChange, Proof, RunSummary
from wmo_dashboard.about import About
from wmo_dashboard.costs import Costs
from wmo_dashboard.figures import Scale, shift, signed


class Card(NamedTuple):
    name: str
    value: str
    note: str


def label(run: RunSummary) -> str:
    """The verdict in a word or two."""
    if run.status != "finished":
        return run.status
    if run.improved:
        return "proven"
    if run.proof and run.proof.verdict == "no worse" and run.proof.saving is not None:
        return "costs more" if run.proof.saving < 0 else "not proven"  # a lower cost was sought
    if run.proof and run.proof.verdict in ("worse", "no worse"):
        return run.proof.verdict
    if run.proof and run.proof.cause == "failed":
        return "crashed"
    if run.proof or any(record.status == "promising" for record in run.candidates):
        return "not proven"
    return "no gain"


def caveats(run: RunSummary) -> list[str]:
    """What must stand beside the verdict wherever that is shown, each in a word or two."""
    found = []
    if run.status == "finished" and not run.meets_requirement:
        found.append("requirement not met")
    if run.proof and (run.proof.cause == "doing less" or run.proof.score_as_judged is not None):
        found.append("doing less")
    if run.proof and run.proof.behind_tasks:
        found.append("behind on a task")
    if run.proof and run.proof.unconfirmed_speed_up:
        found.append("speed-up not borne out")
    if run.measures != "quality":
        found.append("agreement only" if run.measures == "agreement" else "partly agreement")
    if run.unchecked_judge:
        found.append("unchecked judge")
    return found


def first_sentence(result: str) -> tuple[str, str]:
    """A verdict's first sentence, which stands above the figures, and the rest."""
    first, *rest = re.split(r"(?<=\.) (?=[A-Z0-9])|\n", result, maxsplit=1)
    return first, "".join(rest)


def about_criteria(run: RunSummary) -> str:
    """What must be said beside the means of a judge's criteria, if anything."""
    if run.proof is None or run.proof.score_as_judged is None:
        return ""
    return "These include the passes that came of doing less, so a rise may be only work left out."


def outcome(run: RunSummary, about: About) -> str:
    """What the proof measured, as one cell of a list of runs."""
    proof = run.proof
    if proof is None or proof.score is None:
        return ""
    if proof.saving is not None:
        return f"{shift(-proof.saving)} cost"
    scale, before = Scale(bool(about.tasks), proof.unit), run.baseline.score
    return f"{scale.score(before, proof.score)} → {scale.score(proof.score, before)}"


def basis(run: RunSummary, about: About) -> str:
    """What the main figures were measured on."""
    if run.baseline.score is None:
        return ""
    if not run.proof:
        return f"From screening, on {run.scored_on}. There has been no proof."
    if about.is_deterministic:
        steered = "" if about.challenger else " The search chose by those same runs."
        return (
            f"From one run of each side, which holds only if the benchmark never varies.{steered}"
        )
    if not about.tasks:
        return f"From the proof: {run.scored_on}, made side by side. These are a typical pair's."
    unseen = "" if about.challenger else ", which the search never used"
    return f"From the proof: {run.scored_on}{unseen}."


def cards(run: RunSummary, about: About, scale: Scale, costs: Costs | None) -> list[Card]:
    """`costs` are those of the proof, if the run seeks a lower cost."""
    proof, before = run.proof, run.baseline
    old = _side("Baseline", about.names.get(before.id) if about.is_comparison else None)
    if proof is None:
        name = f"{old}, score" if about.seeks_cost else old
        return [Card(name, scale.score(before.score), scale.interval(before.interval))]
    role = "Champion" if run.improved and not about.is_comparison else "Challenger"
    new = _side(role, about.names.get(proof.candidate))
    old_score = scale.score(before.score, proof.score)
    new_score = scale.score(proof.score, before.score)
    if proof.score is None:
        failure = "no score" if about.tasks else "failed"
        return [Card(old, old_score, scale.interval(before.interval)), Card(new, failure, "")]
    if costs and proof.saving is not None:
        return [
            Card(old, costs.written(costs.before), f"an episode, and scores {old_score}"),
            Card(new, costs.written(costs.after), f"an episode, and scores {new_score}"),
            Card("Cost", shift(-proof.saving), "proven lower" if proof.proven else "not proven"),
        ]
    note = scale.interval(run.champion.interval) if run.improved else ""
    if proof.score_as_judged is not None:
        note = f"{scale.score(proof.score_as_judged)} with the passes that do not count"
    return [
        Card(old, old_score, scale.interval(before.interval)),
        Card(new, new_score, note),
        Card("Gain", scale.gain(proof.gain), _about_the_gain(run, proof, scale)),
    ]


def about_a_finding(change: FindingChange) -> str:
    """What its two means leave unsaid."""
    counts = {
        "fixed": len(change.fixed_tasks),
        "broken": len(change.broken_tasks),
        "in doubt": change.in_doubt,
        "passed by doing less": change.discounted,
    }
    notes = ["no finding, but the guard of what worked"] if change.guard else []
    return "; ".join([*notes, *(f"{count:,} {what}" for what, count in counts.items() if count)])


def _side(role: str, name: str | None) -> str:
    return f"{role}: {name}" if name else role


def _about_the_gain(run: RunSummary, proof: Proof, scale: Scale) -> str:
    notes = []
    if not scale.is_of_tasks and run.baseline.score and proof.gain:
        way = "higher" if (proof.gain > 0) == (run.metric == "max") else "lower"
        notes.append(f"{shift(abs(proof.gain / run.baseline.score)).lstrip('+')} {way}")
    low, high = proof.interval or (0, 0)
    if low != high:
        start = signed(round(scale.factor * low, 12))
        notes.append(f"{100 - 200 * proof.alpha:g}% interval {start} to {scale.gain(high)}")
    if proof.verdict not in ("better", "worse"):
        notes.append("not proven")
    return "; ".join(notes)
