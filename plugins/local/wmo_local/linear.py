"""Multiply tokens by a matrix of weights, which is where most of a model's time goes."""

import math
from collections.abc import Sequence

import numpy as np

from wmo_local.cores import Cores
from wmo_local.weights import Floats, Weights

# BLAS repacks a matrix to multiply two. For this few tokens, that costs more than it saves.
FEW_TOKENS = 4
BLOCK_ROWS = 32
# BLAS works on this many tokens at a time, and takes longer over a remainder than over a full set.
TOKENS_AT_A_TIME = 8


class Linear:
    """The matrix is kept transposed, with a row for each input: BLAS repacks that form faster."""

    def __init__(self, weights: Weights, name: str, cores: Cores) -> None:
        self._matrix, self._cores = weights.transposed(f"{name}.weight"), cores
        bias = f"{name}.bias"
        self._bias = weights[bias] if bias in weights else np.float32(0)

    def __call__(self, inputs: Floats) -> Floats:
        outputs = self._by_vectors(inputs) if len(inputs) <= FEW_TOKENS else self._at_once(inputs)
        outputs += self._bias
        return outputs

    def rows(self, places: Sequence[int]) -> Floats:
        """Rows of the matrix as its file has it, such as the embeddings of some tokens."""
        return np.ascontiguousarray(self._matrix.T[list(places)])

    def _at_once(self, inputs: Floats) -> Floats:
        count, width = len(inputs), self._matrix.shape[1]
        if missing := -count % TOKENS_AT_A_TIME:
            inputs = np.concatenate([inputs, np.zeros((missing, inputs.shape[1]), np.float32)])
        outputs = np.empty((len(inputs), width), np.float32)
        self._cores.share(
            lambda some: np.matmul(inputs, self._matrix[:, some], out=outputs[:, some]),
            width,
            self._matrix.size * count,
        )
        return outputs[:count]

    def _by_vectors(self, inputs: Floats) -> Floats:
        """Each token in turn meets a block of rows, while that is in the processor's cache."""
        rows, width = self._matrix.shape
        size = math.gcd(rows, BLOCK_ROWS)
        blocks = self._matrix.reshape(-1, 1, size, width)
        vectors = inputs.reshape(len(inputs), -1, 1, size).swapaxes(0, 1)
        parts = np.empty((len(blocks), len(inputs), 1, width), np.float32)
        self._cores.share(
            lambda some: np.matmul(vectors[some], blocks[some], out=parts[some]),
            len(blocks),
            self._matrix.size * len(inputs),
        )
        outputs: Floats = parts.sum(axis=0)[:, 0]
        return outputs
