"""Choose the candidate that the next proposal builds on."""

from wmo_core import ParentChoice


class LeastTriedFrontier:
    def choose(self, choice: ParentChoice) -> str:
        """The contender with the fewest children, and among those the best."""
        return min(choice.contenders, key=lambda one: (one.children, -one.score)).id
