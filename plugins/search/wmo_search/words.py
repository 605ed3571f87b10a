"""Numbers, lists and flags as a person would write them."""

import math
from collections.abc import Sequence
from pathlib import Path
from shlex import quote

from wmo_core import default_root
from wmo_search.records import headline

MOST_LISTED = 3


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def some_of(names: Sequence[str]) -> str:
    listed = ", ".join(headline(name, 40) for name in names[:MOST_LISTED])
    return listed if len(names) <= MOST_LISTED else f"{listed} and {len(names) - MOST_LISTED} more"


def figure(value: float, *, beside: float | None = None) -> str:
    """Three digits, or as many as show two digits of its distance from the one `beside` it."""
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.3g}" if beside is None else f"{value:.6g}"
    decimals = 2 - math.floor(math.log10(abs(value)))
    if beside is not None and beside != value:
        decimals = max(decimals, min(12, 1 - math.floor(math.log10(abs(value - beside)))))
    text = f"{value:,.{max(0, decimals)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def signed(value: float) -> str:
    return f"+{figure(abs(value))}" if value >= 0 else figure(value)


def root_flag(root: Path) -> str:
    """What a suggested command must end with to find this root: nothing, for the default one."""
    root = root.resolve()
    if root == default_root().resolve():
        return ""
    if root.is_relative_to(Path.cwd()):
        root = root.relative_to(Path.cwd())
    return f" --root {quote(str(root))}"
