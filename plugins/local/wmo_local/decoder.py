"""A Llama-shaped transformer in NumPy, which reads pieces of many passages in one step."""

from collections.abc import Mapping, Sequence

import numpy as np

from wmo_local.attention import Piece, attention, remember
from wmo_local.cache import Passage
from wmo_local.checkpoint import ModelShape
from wmo_local.cores import Cores
from wmo_local.linear import Linear
from wmo_local.weights import Floats, Weights


class _Norm:
    def __init__(self, weights: Weights, name: str, shape: ModelShape) -> None:
        self._gain, self._epsilon = weights[f"{name}.weight"], shape.rms_norm_eps

    def __call__(self, inputs: Floats) -> Floats:
        power = np.square(inputs).mean(axis=-1, keepdims=True)
        outputs: Floats = inputs / np.sqrt(power + self._epsilon) * self._gain
        return outputs


class _Layer:
    def __init__(self, weights: Weights, index: int, shape: ModelShape, cores: Cores) -> None:
        at = f"layers.{index}"
        self._index, self._head_size, self._cores = index, shape.head_size, cores
        self._before_attention = _Norm(weights, f"{at}.input_layernorm", shape)
        self._before_mixing = _Norm(weights, f"{at}.post_attention_layernorm", shape)
        self._query, self._key, self._value, self._output = (
            Linear(weights, f"{at}.self_attn.{part}_proj", cores) for part in "qkvo"
        )
        self._gate, self._up, self._down = (
            Linear(weights, f"{at}.mlp.{part}_proj", cores) for part in ("gate", "up", "down")
        )
        self._head_norms = [
            _Norm(weights, f"{at}.self_attn.{part}_norm", shape)
            for part in "qk"
            if f"{at}.self_attn.{part}_norm.weight" in weights
        ]

    def __call__(self, hidden: Floats, pieces: Sequence[Piece], rotation: Floats) -> Floats:
        normal, by_head = self._before_attention(hidden), (len(hidden), -1, self._head_size)
        queries, keys, values = (
            project(normal).reshape(by_head) for project in (self._query, self._key, self._value)
        )
        if self._head_norms:
            queries, keys = self._head_norms[0](queries), self._head_norms[1](keys)
        queries, keys = _rotate(queries, rotation) * self._head_size**-0.5, _rotate(keys, rotation)
        remember(self._index, pieces, keys, values)
        attended = attention(self._index, pieces, queries, self._cores)
        hidden = hidden + self._output(attended.reshape(len(hidden), -1))
        normal = self._before_mixing(hidden)
        gated = self._up(normal)
        gated *= _silu(self._gate(normal))
        return hidden + self._down(gated)


class Decoder:
    def __init__(self, weights: Weights, shape: ModelShape, cores: Cores) -> None:
        self._cores = cores
        self._layers = [_Layer(weights, at, shape, cores) for at in range(shape.num_hidden_layers)]
        self._norm = _Norm(weights, "norm", shape)
        self._embeddings = Linear(weights, "embed_tokens", cores)
        untied = "lm_head.weight" in weights
        self._head = Linear(weights, "lm_head", cores) if untied else self._embeddings
        self._frequencies = _frequencies(shape)

    def read(
        self, counts: Mapping[Passage, int], guesses: Mapping[Passage, Sequence[int]]
    ) -> dict[Passage, Floats]:
        """Read that many more tokens of each passage, and then any guesses at what follows it.

        Each passage gets a row of scores for what may follow its tokens, and a row for each guess.
        A guess leaves its keys and values in the passage, but is not counted as read.
        """
        pieces: list[Piece] = []
        tokens: list[int] = []
        positions: list[int] = []
        scored: list[range] = []
        for passage, count in counts.items():
            guessed = guesses.get(passage, ())
            new = [*passage.tokens[passage.read : passage.read + count], *guessed]
            rows = range(len(tokens), len(tokens) + len(new))
            pieces.append(Piece(passage, rows))
            scored.append(rows[count - 1 :])
            tokens += new
            positions += range(passage.position, passage.position + len(new))
        angles = np.outer(positions, self._frequencies)[:, None]
        rotation = np.array([np.cos(angles), np.sin(angles)], np.float32)
        hidden = self._embeddings.rows(tokens)
        with self._cores.claimed():
            for layer in self._layers:
                hidden = layer(hidden, pieces, rotation)
            scores = self._head(self._norm(hidden[np.concatenate(scored)]))
        for passage, count in counts.items():
            passage.read += count
        ends = np.cumsum([len(rows) for rows in scored])
        return dict(zip(counts, np.split(scores, ends[:-1]), strict=True))


def _silu(inputs: Floats) -> Floats:
    """`x / (1 + exp(-x))`, in place. Where that overflows, the result is rightly 0."""
    divisors = np.negative(inputs)
    with np.errstate(over="ignore"):
        np.exp(divisors, out=divisors)
    divisors += 1
    inputs /= divisors
    return inputs


def _rotate(heads: Floats, rotation: Floats) -> Floats:
    (cos, sin), half = rotation, heads.shape[-1] // 2
    first, second = heads[..., :half], heads[..., half:]
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def _frequencies(shape: ModelShape) -> Floats:
    """How fast each pair of a head's places turns with position. Llama 3 slows the slow ones."""
    rope = shape.rope
    plain: Floats = rope["rope_theta"] ** -(np.arange(0, shape.head_size, 2) / shape.head_size)
    if rope["rope_type"] != "llama3":
        return plain
    turns = rope["original_max_position_embeddings"] * plain / (2 * np.pi)
    bounds = rope["low_freq_factor"], rope["high_freq_factor"]
    slowed: Floats = plain * np.interp(turns, bounds, (1 / rope["factor"], 1))
    return slowed
