"""Retell a recorded reply for another call: what it took from its inputs, it takes from ours."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from wmo_world.assumed.cases import Case
from wmo_world.assumed.fresh import Fresh
from wmo_world.calls import mentions
from wmo_world.volatile import CODE, TIME

Path = tuple[str | int, ...]

TOKEN = re.compile(rf"{TIME.pattern}|\d+(?:[.,]\d+)+|\w+(?:[-@.]\w+)*|\S")
_DEEPEST, _WIDEST = 4, 40


def paths_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every value inside, with the keys and places that lead to it."""
    if path:
        yield path, value
    if len(path) < _DEEPEST and isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, inner in list(items)[:_WIDEST]:
            yield from paths_in(inner, (*path, key))


def counterparts(donor: Case, case: Case) -> dict[str, str]:
    """For each value of the donor's inputs, ours in the same place. Arguments come first."""
    ours = dict(paths_in(case.inputs))
    pairs: dict[str, str] = {}
    for path, theirs in paths_in(donor.inputs):
        own = ours.get(path)
        if isinstance(theirs, list) and isinstance(own, list) and theirs:
            pairs.setdefault(", ".join(map(str, theirs)), ", ".join(map(str, own)))
        elif len(path) == 1 and isinstance(theirs, str) and isinstance(own, str):
            for was, now in _in_step(theirs, own):
                pairs.setdefault(was, now)
        elif isinstance(theirs, str | int | float) and isinstance(own, str | int | float):
            for was, now in _spellings(theirs, own):
                pairs.setdefault(was, now)
    return {was: now for was, now in pairs.items() if was.strip()}


def retold(text: str, donor: Case, case: Case, others: Sequence[str], fresh: Fresh) -> str:
    """`others` are the same part of other recorded replies, which show what is fixed wording."""
    pairs = {
        was: now
        for was, now in counterparts(donor, case).items()
        if not (len(others) > 1 and all(mentions(other, was) for other in others))
    }
    known = [
        rf"(?<![^\W_]){re.escape(was)}(?![^\W_]|\.\d)"
        for was in sorted(pairs, key=len, reverse=True)
    ]

    def replacement(found: re.Match[str]) -> str:
        if found[0] in pairs:
            return pairs[found[0]]
        if len(others) > 1 and all(found[0] in other for other in others):
            return found[0]
        if TIME.fullmatch(found[0]):
            return fresh.times_in(found[0], donor)
        if is_a_new_id(found[0], donor):
            return fresh.id_like(ids_like(found[0], others))
        return found[0]

    return re.sub("|".join([*known, TIME.pattern, CODE.pattern]), replacement, text)


def is_a_new_id(code: str, case: Case) -> bool:
    """Whether a word of the reply has the look of an id, and was not there before the write."""
    has_the_look = len(code) >= 4 and not re.fullmatch(r"\d{1,4}[A-Za-z]{0,3}", code)
    return has_the_look and not mentions(case.heard, code)


def ids_like(code: str, texts: Sequence[str]) -> list[str]:
    """The code, and those in the texts that begin as it does and are as long."""
    start = re.match(r"[A-Za-z]+[_-]|[A-Z]+(?=\d+$)|", code)
    prefix = start[0] if start else ""
    found = (other for text in texts for other in CODE.findall(text))
    return [code, *(o for o in found if o.startswith(prefix) and len(o) == len(code))]


def _spellings(theirs: str | float, own: str | float) -> Iterator[tuple[str, str]]:
    if isinstance(theirs, bool) or isinstance(own, bool):
        return
    if not isinstance(theirs, str) and not isinstance(own, str):
        yield from (
            (format(theirs, spec), format(own, spec)) for spec in (",.2f", ".2f", ".1f", "g")
        )
    yield str(theirs), str(own)


def _in_step(theirs: str, own: str) -> Iterator[tuple[str, str]]:
    """The words that differ between two results in prose, up to where their wording parts."""
    for was, now in zip(TOKEN.findall(theirs), TOKEN.findall(own), strict=False):
        if was[0].isalnum() != now[0].isalnum() or was[0].isdigit() != now[0].isdigit():
            return
        if was != now:
            yield was, now
