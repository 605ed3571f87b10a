"""Attention over a passage and the prefix that it shares with others.

Arrays have the token first, then the head, then the place within the head.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wmo_local.cache import Passage
from wmo_local.cores import Cores
from wmo_local.weights import Floats


@dataclass(frozen=True)
class Piece:
    """The next tokens of a passage, as `rows` among all the tokens of a step."""

    passage: Passage
    rows: range


def remember(layer: int, pieces: Sequence[Piece], keys: Floats, values: Floats) -> None:
    for piece in pieces:
        passage = piece.passage
        new = np.s_[layer, :, passage.read : passage.read + len(piece.rows)]
        passage.keys[new] = keys[piece.rows].swapaxes(0, 1)
        passage.values[new] = values[piece.rows].swapaxes(0, 1)


def attention(layer: int, pieces: Sequence[Piece], queries: Floats, cores: Cores) -> Floats:
    """Each token attends to its own passage so far, and to its prefix.

    All the tokens that follow one prefix attend to it in one product, so a long system prompt
    passes through memory once a step, however many conversations share it.
    """
    attended, mass = np.empty_like(queries), np.empty_like(queries[..., :1])
    followers: dict[Passage, list[int]] = {}
    for piece in pieces:
        passage, rows = piece.passage, slice(piece.rows.start, piece.rows.stop)
        held = np.s_[layer, :, : passage.read + len(piece.rows)]
        memory = passage.keys[held], passage.values[held]
        attended[rows], mass[rows] = _attend(queries[rows], *memory, cores, causal=True)
        if passage.prefix:
            followers.setdefault(passage.prefix, []).extend(piece.rows)
    for prefix, after in followers.items():
        held = np.s_[layer, :, : prefix.read]
        shared, its_mass = _attend(queries[after], prefix.keys[held], prefix.values[held], cores)
        share = np.exp(its_mass - np.logaddexp(its_mass, mass[after]))
        attended[after] += share * (shared - attended[after])
    return attended


def _attend(
    queries: Floats, keys: Floats, values: Floats, cores: Cores, *, causal: bool = False
) -> tuple[Floats, Floats]:
    """The weighted values, and the logarithm of the weights' sum, by which two results merge.

    Keys and values have the head first, and each of their heads serves a group of the queries'.
    """
    (count, heads, size), (groups, length, _) = queries.shape, keys.shape
    grouped = queries.swapaxes(0, 1).reshape(groups, -1, size)
    mixed, mass = np.empty_like(grouped), np.empty_like(grouped[..., :1])

    def weigh(some: slice) -> None:
        scores = grouped[some] @ keys[some].swapaxes(1, 2)
        if causal and count > 1:
            future = np.triu(np.full((count, count), -np.inf, np.float32), 1)
            scores.reshape(-1, count, length)[..., -count:] += future
        top = scores.max(axis=-1, keepdims=True)
        scores -= top
        total = np.exp(scores, out=scores).sum(axis=-1, keepdims=True)
        mixed[some], mass[some] = scores @ values[some] / total, top + np.log(total)

    cores.share(weigh, groups, queries.size * length)
    by_head = (heads, count, -1)
    return mixed.reshape(by_head).swapaxes(0, 1), mass.reshape(by_head).swapaxes(0, 1)
