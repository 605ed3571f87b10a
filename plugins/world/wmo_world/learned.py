"""What a world's rungs say that they have learned."""

from typing import Protocol

from wmo_core import fits
from wmo_world.world import LadderWorld


class DescribesItself(Protocol):
    """A simulator that can say what it has learned. Any other is left out of `wmo show`."""

    def describe(self) -> list[str]: ...


def learned_by_rung(world: LadderWorld) -> dict[str, list[str]]:
    learned = {}
    for name, rung in world.rungs.items():
        lines = rung.describe() if fits(rung, DescribesItself) else []
        if lines:
            learned[name] = lines
    return learned
