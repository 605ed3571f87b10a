"""Read safetensors files with NumPy alone, which has no bfloat16 of its own."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wmo_core import UsageError
from wmo_local.checkpoint import damaged

Floats = NDArray[np.float32]
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


class Weights:
    """The tensors of a model by name, each read as float32 when it is asked for."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._folder = paths[0].parent
        self._mapped: dict[str, NDArray[Any]] = {}
        for path in paths:
            try:
                self._map(np.asarray(np.memmap(path, mode="r")))
            except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
                raise damaged(path, error) from error
        needed = 4 * sum(tensor.size for tensor in self._mapped.values())
        if needed > _installed_memory():
            raise UsageError(
                f"the model needs {needed / 2**30:.0f} GB of memory, more than this machine has. "
                "Choose a smaller one, or serve it quantized and use openai:MODEL."
            )

    def __contains__(self, name: str) -> bool:
        return name in self._mapped

    def __getitem__(self, name: str) -> Floats:
        return _as_floats(self._stored(name))

    def transposed(self, name: str) -> Floats:
        return _as_floats(self._stored(name).T)

    def _stored(self, name: str) -> NDArray[Any]:
        if name not in self._mapped:
            raise UsageError(f"the weights in {self._folder} lack {name}. Choose another model.")
        return self._mapped[name]

    def _map(self, data: NDArray[np.uint8]) -> None:
        start = 8 + int.from_bytes(data[:8].tobytes(), "little")
        if start > len(data):
            raise ValueError("not a safetensors file")
        for name, entry in json.loads(data[8:start].tobytes()).items():
            if name != "__metadata__" and entry["dtype"] in _STORED_AS:
                first, last = entry["data_offsets"]
                values = data[start + first : start + last].view(_STORED_AS[entry["dtype"]])
                self._mapped[name.removeprefix("model.")] = values.reshape(entry["shape"])


def _as_floats(values: NDArray[Any]) -> Floats:
    """A copy, laid out row by row."""
    if values.dtype == np.uint16:  # bfloat16 is the upper half of a float32
        widened: Floats = np.left_shift(values, 16, dtype=np.uint32, order="C").view(np.float32)
        return widened
    return values.astype(np.float32, order="C")


def _installed_memory() -> float:
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError):  # Windows does not say
        return float("inf")
