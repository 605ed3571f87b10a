"""What the model has read, kept so that no token is read twice."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from wmo_local.checkpoint import ModelShape
from wmo_local.guessing import Phrases


class Passage:
    """A run of tokens, with the keys and values of the first `read` of them.

    It follows its `prefix`, a passage that many conversations share without copying it.
    """

    def __init__(
        self, shape: ModelShape, tokens: Sequence[int], prefix: Passage | None, spare: int = 0
    ) -> None:
        self.tokens, self.prefix, self.read = list(tokens), prefix, 0
        size = (shape.num_hidden_layers, shape.shared_heads, len(tokens) + spare, shape.head_size)
        self.keys, self.values = np.empty((2, *size), np.float32)

    @cached_property
    def phrases(self) -> Phrases:
        """Those of the tokens that it had when this was first asked for."""
        phrases = Phrases()
        phrases.learn(self.tokens)
        return phrases

    @property
    def unread(self) -> int:
        return len(self.tokens) - self.read

    @property
    def position(self) -> int:
        """Where in the whole prompt the next unread token stands."""
        return self.read + (len(self.prefix.tokens) if self.prefix else 0)

    @property
    def capacity(self) -> int:
        return int(self.keys.shape[2])


class PromptCache:
    """Passages of `room` tokens in all. The one used longest ago is forgotten first."""

    def __init__(self, shape: ModelShape, room: int) -> None:
        self._shape, self._room = shape, room
        self._kept: list[Passage] = []

    def prefix(self, tokens: Sequence[int]) -> Passage:
        """The one passage of these tokens, which may be wholly or partly read."""
        wanted = list(tokens)
        same = (kept for kept in self._kept if kept.prefix is None and kept.tokens == wanted)
        passage = next(same, None) or self.begin(tokens, None)
        self.keep(passage)
        return passage

    def begin(self, tokens: Sequence[int], prefix: Passage | None, spare: int = 0) -> Passage:
        """A new passage, already read as far as it agrees with one that is kept."""
        passage = Passage(self._shape, tokens, prefix, spare)
        # The last token is always read afresh, since what follows it is the answer.
        overlaps = {
            kept: _overlap(kept, tokens[:-1]) for kept in self._kept if kept.prefix is prefix
        }
        if overlaps:
            source = max(overlaps, key=overlaps.__getitem__)
            passage.read = count = overlaps[source]
            passage.keys[:, :, :count] = source.keys[:, :, :count]
            passage.values[:, :, :count] = source.values[:, :, :count]
        return passage

    def keep(self, passage: Passage) -> None:
        """A prefix counts as used after what follows it, so that it outlives all that needs it."""
        used = [passage, passage.prefix] if passage.prefix else [passage]
        self._kept = [kept for kept in self._kept if kept not in used] + used
        while len(self._kept) > 1 and sum(kept.capacity for kept in self._kept) > self._room:
            del self._kept[0]


def _overlap(kept: Passage, tokens: Sequence[int]) -> int:
    """How many of the first tokens have been read in a kept passage."""
    for place, (old, new) in enumerate(zip(kept.tokens[: kept.read], tokens, strict=False)):
        if old != new:
            return place
    return min(kept.read, len(tokens))
