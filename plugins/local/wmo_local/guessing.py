"""Guess a reply's next tokens from what followed the same ones before.

A step costs much the same for a few more tokens, and an agent's replies repeat its prompt and each
other. So the model checks several guesses in one step, and keeps those that it would have chosen.
"""

from collections import Counter
from collections.abc import Sequence

# How many of the last tokens are looked up. The longest run that has been seen decides.
RUNS = (8, 4, 2, 1)
# A wrong guess wastes about as much time as a right one saves.
LEAST_CHANCE = 0.5
# A run of this length that was seen once is taken to go on in the same way half of the time.
EVEN_RUN = 2
MOST_RUNS = 100_000


class Phrases:
    """How often each token followed each run of tokens."""

    def __init__(self) -> None:
        self._followers: dict[tuple[int, ...], Counter[int]] = {}

    def learn(self, tokens: Sequence[int], start: int = 0) -> None:
        """Count the tokens from `start` on. A full table first forgets all that it had."""
        if len(self._followers) > MOST_RUNS:
            self._followers.clear()
        for place in range(start, len(tokens)):
            for length in RUNS:
                if length <= place:
                    run = tuple(tokens[place - length : place])
                    self._followers.setdefault(run, Counter())[tokens[place]] += 1

    def after(self, run: Sequence[int]) -> Counter[int]:
        return self._followers.get(tuple(run), Counter())


def guess(tokens: Sequence[int], sources: Sequence[Phrases], most: int) -> list[int]:
    """The tokens that follow, for as long as all of them are likely to be right."""
    guessed: list[int] = []
    chance = 1.0
    while len(guessed) < most:
        token, its_chance = _likeliest([*tokens[-max(RUNS) :], *guessed], sources)
        chance *= its_chance
        if chance < LEAST_CHANCE:
            break
        guessed.append(token)
    return guessed


def _likeliest(tokens: Sequence[int], sources: Sequence[Phrases]) -> tuple[int, float]:
    for length in RUNS:
        run = tokens[-length:]
        followers = sum((source.after(run) for source in sources), Counter[int]())
        if followers:
            [(token, count)] = followers.most_common(1)
            return token, count / (followers.total() + EVEN_RUN / len(run))
    return 0, 0.0
