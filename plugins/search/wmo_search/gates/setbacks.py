"""The tasks of a command benchmark that got worse, which a gain in its whole score can hide."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from wmo_core import Outcome
from wmo_search.gates.repeats import typical_pair
from wmo_search.records import headline
from wmo_search.run import Run
from wmo_search.statistics import is_gain, signs, wealth
from wmo_search.words import MOST_LISTED, count, figure


@dataclass(frozen=True)
class Setback:
    """A task that was `behind` in so many `pairs`, with its scores in a typical one."""

    task: str
    behind: int
    pairs: int
    before: float
    after: float

    @property
    def size(self) -> float:
        """The loss, as a share of the larger score."""
        return abs(self.after - self.before) / max(abs(self.before), abs(self.after))

    def __str__(self) -> str:
        before, after = self.before, self.after
        text = f"from {figure(before, beside=after)} to {figure(after, beside=before)}"
        if before:
            text += f" ({(after - before) / abs(before):+.0%})"
        if self.pairs > 1:
            text += f", and was behind in {self.behind} of {self.pairs} pairs"
        return f'the task "{headline(self.task, 60)}" got worse, {text}.'


def setbacks(run: Run, pairs: Sequence[tuple[Outcome, Outcome]]) -> list[Setback]:
    """The largest first. Each is worse by more than the margin, and steadily so.

    Each task is tested at the whole of alpha, so among many one may be a fluke. That will do for
    a caution, and a proof that ends after six pairs could meet no stricter test.
    """
    scores: dict[str, list[tuple[float, float]]] = defaultdict(list)
    directions = {}
    for opponent, challenger in pairs:
        theirs = {part.task_id: part.score for part in opponent.parts}
        for part in challenger.parts:
            if (before := theirs.get(part.task_id)) is not None and part.score is not None:
                scores[part.task_id].append((before, part.score))
                directions[part.task_id] = 1 if (part.metric or run.subject.metric) == "max" else -1
    found = []
    for task, both in scores.items():
        losses = signs(directions[task] * (before - after) for before, after in both)
        is_steady = run.options.deterministic or wealth(losses) >= 1 / run.options.alpha
        before, after = typical_pair(both)
        loss = directions[task] * (before - after)
        if is_steady and is_gain(loss - run.options.margin * abs(before)):
            found.append(Setback(task, losses.count(1), len(both), before, after))
    return sorted(found, key=lambda setback: -setback.size)


def cautions(found: Sequence[Setback]) -> list[str]:
    if not found:
        return []
    sentences = [str(setback) for setback in found[:MOST_LISTED]]
    if others := len(found[MOST_LISTED:]):
        sentences[-1] += f" So did {count(others, 'more task')}, which --json lists."
    sentences[-1] += " The verdict is of the whole score, so look at that before you ship."
    return sentences
