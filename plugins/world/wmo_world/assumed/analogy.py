"""Retell a recorded text for another call: what it took from its inputs, it takes from ours."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from wmo_world.assumed.cases import Case, Path
from wmo_world.assumed.fresh import Fresh
from wmo_world.calls import mentions
from wmo_world.volatile import CODE, TIME

# One part of several recorded replies, each with the call that got it.
Examples = Sequence[tuple[Case, Any]]

GAP = "\0"
TOKEN = re.compile(rf"{TIME.pattern}|\d+(?:[.,]\d+)+|\w+(?:[-@.]\w+)*|\S")
_TIME_OR_CODE = re.compile(f"{TIME.pattern}|{CODE.pattern}")
_QUANTITY = re.compile(r"\d{1,4}[A-Za-z]{0,3}")


def retold(text: str, examples: Examples, donor: Case, case: Case, fresh: Fresh) -> str:
    """The donor's text with our values for its own, and with new ids and times."""
    pairs = _replacements(examples, donor, case)
    others = [str(value) for _, value in examples]
    longest_first = sorted(pairs, key=len, reverse=True)
    known = [rf"(?<![^\W_]){re.escape(was)}(?![^\W_]|\.\d)" for was in longest_first]

    def replacement(found: re.Match[str]) -> str:
        part = found[0]
        if part in pairs:
            return pairs[part]
        if len(others) > 1 and all(part in other for other in others):
            return part
        if TIME.fullmatch(part):
            return fresh.times_in(part, donor)
        return fresh.id_like(_ids_like(part, others)) if _is_new(part, donor) else part

    return re.sub("|".join([*known, _TIME_OR_CODE.pattern]), replacement, text)


def changes_anything(text: Any, examples: Examples, donor: Case, case: Case) -> bool:
    """Whether a text that never varied holds a value which every example had, and ours has not.

    Two refusals of one order make its id look like a part of the wording.
    """
    if not isinstance(text, str) or any(value != text for _, value in examples):
        return False
    return any(mentions(text, was) for was in _replacements(examples, donor, case))


def with_our_words(text: str, examples: Examples, donor: Case, case: Case) -> str:
    """Mend a formula's text, which takes a word that every example was given for mere wording."""
    for was, now in _replacements(examples, donor, case).items():
        if was.isalpha() and all(was in one.call.values for one, _ in examples):
            text = now.join(re.split(rf"\b{was}\b", text))
    return text


def with_gaps(value: Any, case: Case) -> Any:
    """A text with a gap for each of its new ids and times."""
    for part in _new_parts(value, case) if isinstance(value, str) else ():
        value = value.replace(part, GAP, 1)
    return value


def gaps_filled(text: str, like: str, examples: Examples, donor: Case, fresh: Fresh) -> str:
    """The text with new ids and times, like those that the donor's had in the same places."""
    recorded = [_new_parts(str(value), case) for case, value in examples]
    for place, part in enumerate(_new_parts(like, donor)):
        alike = [part, *(parts[place] for parts in recorded if len(parts) > place)]
        new = fresh.times_in(part, donor) if TIME.match(part) else fresh.id_like(alike)
        text = text.replace(GAP, new, 1)
    return text.replace(GAP, "")


def _replacements(examples: Examples, donor: Case, case: Case) -> dict[str, str]:
    """For each value of the donor's inputs, ours in the same place. Arguments come first.

    A value is mere wording if another reply has it too, though that call knew nothing of it.
    """
    pairs: dict[str, str] = {}
    for path, theirs in donor.paths.items():
        for was, now in _counterparts(path, theirs, case.paths.get(path)):
            pairs.setdefault(was, now)

    def is_wording(was: str) -> bool:
        return any(
            mentions(str(text), was) and was not in one.heard
            for one, text in examples
            if one is not donor
        )

    return {
        was: now for was, now in pairs.items() if was.strip() and was != now and not is_wording(was)
    }


def _counterparts(path: Path, theirs: Any, own: Any) -> Iterator[tuple[str, str]]:
    """Their value and ours, in each way that a reply might write them."""
    if isinstance(theirs, bool) or isinstance(own, bool):
        return
    if isinstance(theirs, list) and isinstance(own, list):
        yield ", ".join(map(str, theirs)), ", ".join(map(str, own))
    elif isinstance(theirs, int | float) and isinstance(own, int | float):
        for spec in (",.2f", ".2f", ".1f", "g", ""):
            yield format(theirs, spec), format(own, spec)
    elif isinstance(theirs, str) and isinstance(own, str):
        yield from _in_step(theirs, own) if len(path) == 1 else [(theirs, own)]


def _in_step(theirs: str, own: str) -> Iterator[tuple[str, str]]:
    """The words that differ between two results in prose, up to where their wording parts."""
    for was, now in zip(TOKEN.findall(theirs), TOKEN.findall(own), strict=False):
        if was[0].isalnum() != now[0].isalnum() or was[0].isdigit() != now[0].isdigit():
            return
        if was != now:
            yield was, now


def _new_parts(text: str, case: Case) -> list[str]:
    return [part for part in _TIME_OR_CODE.findall(text) if _is_new(part, case)]


def _is_new(part: str, case: Case) -> bool:
    """Whether a part of the reply is a time or an id, and was not there before the write."""
    return len(part) >= 4 and not _QUANTITY.fullmatch(part) and not mentions(case.heard, part)


def _ids_like(code: str, texts: Sequence[str]) -> list[str]:
    """The code, and those in the texts that begin as it does and are as long."""
    start = re.match(r"[A-Za-z]+[_-]|[A-Z]+(?=\d+$)", code)
    prefix = start[0] if start else ""
    found = (other for text in texts for other in CODE.findall(text))
    return [code, *(one for one in found if one.startswith(prefix) and len(one) == len(code))]
