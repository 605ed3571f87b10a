"""Read scores and named criteria from whatever a user's code gave as those."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import SupportsFloat

from wmo_core import terminal


def as_score(value: object) -> float | None:
    """Any kind of number from 0 to 1, or a bool, as a float. Anything else is None."""
    with suppress(OverflowError, TypeError, ValueError):
        if isinstance(value, SupportsFloat) and 0 <= float(value) <= 1:
            return float(value)
    return None


def read_criteria(given: object) -> tuple[dict[str, float], list[str]]:
    """The criteria that make sense, and what is wrong with each of the others."""
    if given is None:
        return {}, []
    if not isinstance(given, Mapping):
        return {}, [f"criteria must map names to scores, and are of type {type(given).__name__}"]
    criteria, faults = {}, []
    for name, value in given.items():
        if not isinstance(name, str) or not name.strip():
            faults.append(f"a criterion's name must be some text, and one is {name!r:.60}")
        elif (score := as_score(value)) is None:
            faults.append(f'the criterion "{name:.60}" is not a score from 0 to 1, True or False')
        else:
            criteria[name] = score
    return criteria, faults


def usable_criteria(given: object) -> dict[str, float]:
    """Beside a score, criteria only explain it. So one that makes no sense costs no episode."""
    criteria, faults = read_criteria(given)
    for fault in faults:
        warn_once(f"{fault}. That is left out, and the score stands.")
    return criteria


@cache
def warn_once(warning: str) -> None:
    terminal.say(f"warning: {warning}")
