"""A Llama-shaped transformer in NumPy, which reads pieces of many passages in one pass.

Its arrays have the token first, then the head, then the place within the head.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from wmo_local.cache import Passage
from wmo_local.checkpoint import Shape
from wmo_local.weights import Floats, Weights


@dataclass(frozen=True)
class _Piece:
    """The next tokens of a passage, and their `rows` among all the tokens of the pass."""

    passage: Passage
    rows: range


class _Linear:
    def __init__(self, weights: Weights, name: str) -> None:
        self.matrix = weights[f"{name}.weight"]
        bias = f"{name}.bias"
        self._bias = weights[bias] if bias in weights else np.float32(0)

    def __call__(self, inputs: Floats) -> Floats:
        # In this order, BLAS is at its fastest on the few rows of a decoding step.
        outputs: Floats = (self.matrix @ inputs.T).T
        outputs += self._bias
        return outputs


class _Norm:
    def __init__(self, weights: Weights, name: str, shape: Shape) -> None:
        self._gain, self._epsilon = weights[f"{name}.weight"], shape.rms_norm_eps

    def __call__(self, inputs: Floats) -> Floats:
        power = np.square(inputs).mean(axis=-1, keepdims=True)
        outputs: Floats = inputs / np.sqrt(power + self._epsilon) * self._gain
        return outputs


class _Layer:
    def __init__(self, weights: Weights, index: int, shape: Shape) -> None:
        at = f"layers.{index}"
        self._index, self._head_size = index, shape.head_size
        self._before_attention = _Norm(weights, f"{at}.input_layernorm", shape)
        self._before_mixing = _Norm(weights, f"{at}.post_attention_layernorm", shape)
        self._query, self._key, self._value, self._output = (
            _Linear(weights, f"{at}.self_attn.{part}_proj") for part in "qkvo"
        )
        self._gate, self._up, self._down = (
            _Linear(weights, f"{at}.mlp.{part}_proj") for part in ("gate", "up", "down")
        )
        self._head_norms = [
            _Norm(weights, f"{at}.self_attn.{part}_norm", shape)
            for part in "qk"
            if f"{at}.self_attn.{part}_norm.weight" in weights
        ]

    def __call__(self, hidden: Floats, pieces: Sequence[_Piece], turn: Floats) -> Floats:
        normal, by_head = self._before_attention(hidden), (len(hidden), -1, self._head_size)
        queries, keys, values = (
            np.ascontiguousarray(project(normal)).reshape(by_head)
            for project in (self._query, self._key, self._value)
        )
        if self._head_norms:
            queries, keys = self._head_norms[0](queries), self._head_norms[1](keys)
        queries, keys = _rotate(queries, turn) * self._head_size**-0.5, _rotate(keys, turn)
        attended = _attention(self._index, pieces, queries, keys, values)
        hidden = hidden + self._output(attended.reshape(len(hidden), -1))
        normal = self._before_mixing(hidden)
        half = self._gate(normal) / 2  # SiLU by way of tanh, which cannot overflow
        gated: Floats = np.tanh(half)
        gated += 1
        return hidden + self._down(gated * half * self._up(normal))


class Decoder:
    def __init__(self, weights: Weights, shape: Shape) -> None:
        self._layers = [_Layer(weights, index, shape) for index in range(shape.num_hidden_layers)]
        self._norm = _Norm(weights, "norm", shape)
        self._embeddings = _Linear(weights, "embed_tokens")
        untied = "lm_head.weight" in weights
        self._head = _Linear(weights, "lm_head") if untied else self._embeddings
        self._frequencies = _frequencies(shape)

    def read(self, counts: dict[Passage, int]) -> dict[Passage, Floats]:
        """Read that many more tokens of each passage, and score every token that might follow."""
        pieces = [
            _Piece(passage, range(end - count, end))
            for (passage, count), end in zip(
                counts.items(), accumulate(counts.values()), strict=True
            )
        ]
        tokens = [t for p, count in counts.items() for t in p.tokens[p.read : p.read + count]]
        positions = [p.position + step for p, count in counts.items() for step in range(count)]
        angles = np.outer(positions, self._frequencies)[:, None]
        turn = np.array([np.cos(angles), np.sin(angles)], np.float32)
        hidden = self._embeddings.matrix[tokens]
        for layer in self._layers:
            hidden = layer(hidden, pieces, turn)
        for passage, count in counts.items():
            passage.read += count
        scores = self._head(self._norm(hidden[[piece.rows[-1] for piece in pieces]]))
        return dict(zip(counts, scores, strict=True))


def _attention(
    layer: int, pieces: Sequence[_Piece], queries: Floats, keys: Floats, values: Floats
) -> Floats:
    """Each token attends to its own passage so far, and to its prefix.

    All the tokens that follow one prefix attend to it in one product, so a long system prompt
    passes through memory once a step, however many conversations share it.
    """
    attended, mass = np.empty_like(queries), np.empty_like(queries[..., :1])
    followers: dict[Passage, list[int]] = {}
    for piece in pieces:
        passage, rows = piece.passage, slice(piece.rows.start, piece.rows.stop)
        end = passage.read + len(piece.rows)
        own_keys, own_values = passage.keys[layer, :, :end], passage.values[layer, :, :end]
        own_keys[:, passage.read :] = keys[rows].swapaxes(0, 1)
        own_values[:, passage.read :] = values[rows].swapaxes(0, 1)
        attended[rows], mass[rows] = _attend(queries[rows], own_keys, own_values, causal=True)
        if passage.prefix:
            followers.setdefault(passage.prefix, []).extend(piece.rows)
    for prefix, after in followers.items():
        held = np.s_[layer, :, : prefix.read]
        shared, its_mass = _attend(queries[after], prefix.keys[held], prefix.values[held])
        share = np.exp(its_mass - np.logaddexp(its_mass, mass[after]))
        attended[after] += share * (shared - attended[after])
    return attended


def _attend(
    queries: Floats, keys: Floats, values: Floats, *, causal: bool = False
) -> tuple[Floats, Floats]:
    """The weighted values, and the logarithm of the weights' sum, by which two results merge."""
    (count, heads, size), groups = queries.shape, len(keys)
    grouped = queries.swapaxes(0, 1).reshape(groups, -1, size)
    scores = (grouped @ keys.swapaxes(1, 2)).reshape(heads, count, -1)
    if causal and count > 1:
        scores[:, :, -count:] += np.triu(np.full((count, count), -np.inf, np.float32), 1)
    top = scores.max(axis=-1, keepdims=True)
    scores -= top
    np.exp(scores, out=scores)
    total = scores.sum(axis=-1, keepdims=True)
    mixed = (scores.reshape(groups, -1, scores.shape[-1]) @ values).reshape(heads, count, size)
    return (mixed / total).swapaxes(0, 1), (top + np.log(total)).swapaxes(0, 1)


def _rotate(heads: Floats, turn: Floats) -> Floats:
    (cos, sin), half = turn, heads.shape[-1] // 2
    first, second = heads[..., :half], heads[..., half:]
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def _frequencies(shape: Shape) -> Floats:
    """How fast each pair of a head's places turns with position. Llama 3 slows the slow ones."""
    rope = shape.rope
    plain: Floats = rope["rope_theta"] ** -(np.arange(0, shape.head_size, 2) / shape.head_size)
    if rope["rope_type"] != "llama3":
        return plain
    turns = rope["original_max_position_embeddings"] * plain / (2 * np.pi)
    bounds = rope["low_freq_factor"], rope["high_freq_factor"]
    slowed: Floats = plain * np.interp(turns, bounds, (1 / rope["factor"], 1))
    return slowed
