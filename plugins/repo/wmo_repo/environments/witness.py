"""Read the list, which `startup.py` writes, of what a command's Pythons loaded."""

import os
from pathlib import Path
from typing import NamedTuple


class Loaded(NamedTuple):
    """`module` is empty for a file that was only opened. `path` has no links in it."""

    module: str
    path: str


def read_log(log: Path, checkout: str) -> list[Loaded]:
    """What was loaded from outside the checkout."""
    if not log.exists():
        return []
    loaded = []
    for line in dict.fromkeys(os.fsdecode(log.read_bytes()).replace("\0", "").splitlines()):
        module, _, path = line.partition("\t")
        real = os.path.realpath(path)
        if not real.startswith(f"{checkout}/"):
            loaded.append(Loaded(module, real))
    return loaded
