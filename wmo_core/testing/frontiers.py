"""The contract of a way to choose a parent."""

from random import Random

from wmo_core import Contender, Context, Frontier, ParentChoice
from wmo_core.testing.fakes import ScriptedContext
from wmo_core.testing.rules import Options, built, require, surviving

_CASES = {
    "the baseline alone": [Contender("baseline", 0.0)],
    "candidates that tie": [Contender("a", 0.5), Contender("b", 0.5), Contender("c", 0.5)],
    "scores far from 0 to 1": [Contender("a", -2e6, children=3), Contender("b", 5e6)],
    "candidates that ran different tasks": [
        Contender("a", 0.2, {"x": 1, "y": 0}, children=1),
        Contender("b", 0.1, {"y": 1, "z": 1}),
    ],
}


def check_frontier(
    component: object, *, options: Options = None, context: Context | None = None
) -> None:
    """The frontier must pick one of the contenders, and the same one for the same seed."""
    frontier = built(Frontier, component, context or ScriptedContext(), options)
    for case, contenders in _CASES.items():
        ids = [contender.id for contender in contenders]
        for seed in range(10):
            with surviving(f"choose, given {case},"):
                first = frontier.choose(ParentChoice(contenders, Random(seed)))
                again = frontier.choose(ParentChoice(contenders, Random(seed)))
            require(first in ids, f"choose must give a contender's id, and gave {first!r:.60}.")
            require(again == first, "choose must repeat itself: draw only from choice.rng.")
