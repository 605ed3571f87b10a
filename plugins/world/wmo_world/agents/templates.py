"""The fixed text of a group of prompts, and the slots in which they differ."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from wmo_world.agents.alignment import Alignment, align
from wmo_world.agents.cues import label_ending, label_opening
from wmo_world.agents.words import (
    NAME_PARTICLES,
    SENTENCE_END,
    UNSPACED,
    is_prose,
    tokens_of,
    words_of,
)

# Aligning is slow and matching is quick, so only so many prompts at a time are aligned.
_ALIGNED_AT_ONCE = 12
# So many distinct values stand for a slot: enough to show a wording that 2% of them have.
_JUDGED_VALUES = 400
# Free texts seldom share so many words in a row by chance.
_WORDS_BEYOND_CHANCE = 6
# What free texts may open with by chance, such as "The user is ", is no more tokens than this.
_CHANCE_OPENING_TOKENS = 8

_NAME_PART = r"[^\W\d_]+(?:['-][^\W\d_]+)*"
_NEXT_WORD = re.compile(rf" (?:(?:{'|'.join(sorted(NAME_PARTICLES))}) )*({_NAME_PART})")
_PREVIOUS_WORD = re.compile(rf"(?<=[^.!?\s] |.[(\"=>])({_NAME_PART}) \Z")
_UP_TO_LAST_NAME = re.compile(rf"{_NAME_PART} [A-Z]\. ")
_UNSPACED_OPENING = re.compile(rf"(?<=[:\uff1a ])[{UNSPACED}]{{1,2}}\Z")


@dataclass(frozen=True)
class Slot:
    """A place where prompts differ: the fixed text on each side, and every prompt's value."""

    before: str
    after: str
    values: list[str]

    @cached_property
    def sample(self) -> list[str]:
        """The distinct values that the slot is judged by."""
        return list(dict.fromkeys(self.values))[:_JUDGED_VALUES]

    @cached_property
    def label(self) -> str:
        """The label before the slot, or else the one that all its values open with, or ""."""
        if label := label_ending(self.before):
            return label
        openings = {label_opening(value) for value in self.sample if value.strip()}
        return openings.pop() if len(openings) == 1 else ""

    @cached_property
    def holds_prose(self) -> bool:
        return any(map(is_prose, self.sample))


@dataclass(frozen=True)
class Template:
    """Fixed parts with a slot between each two. It fits every prompt that it was made from."""

    fixed: list[str]
    slots: list[Slot]


def template_of(texts: Sequence[str]) -> Template:
    """The template of some distinct prompts."""
    if len(texts) == 1:
        return Template([texts[0]], [])
    aligned = list(texts[:_ALIGNED_AT_ONCE])
    while True:
        fixed = _fixed_parts(aligned)
        rows, misfits = _match_all(fixed, texts)
        if not misfits:
            break
        aligned += misfits
    columns = zip(*rows, strict=True)
    slots = [Slot(fixed[i], fixed[i + 1], list(values)) for i, values in enumerate(columns)]
    return Template(fixed, slots)


def values_in(fixed: Sequence[str], text: str) -> list[str] | None:
    """What stands between two or more fixed parts, found as `RecordedAgent` finds it."""
    start, end = len(fixed[0]), len(text) - len(fixed[-1])
    if start > end or not text.startswith(fixed[0]) or not text.endswith(fixed[-1]):
        return None
    values = []
    for part in fixed[1:-1]:
        place = text.find(part, start, end)
        if place < 0:
            return None
        values.append(text[start:place])
        start = place + len(part)
    return [*values, text[start:end]]


def _match_all(fixed: list[str], texts: Sequence[str]) -> tuple[list[list[str]], list[str]]:
    """The values of each text, and the first few texts that do not fit."""
    rows, misfits = [], []
    for text in texts:
        values = values_in(fixed, text)
        if values is not None:
            rows.append(values)
            continue
        misfits.append(text)
        if len(misfits) == _ALIGNED_AT_ONCE:
            break
    return rows, misfits


def _fixed_parts(texts: list[str]) -> list[str]:
    """What the texts share, less what their values merely happen to share."""
    alignment = _without_chance_matches(align(texts), texts)
    fixed = list(alignment.fixed)
    for place, values in enumerate(alignment.gaps):
        if any(map(is_prose, values)):
            fixed[place : place + 2] = _around_free_text(fixed[place], values, fixed[place + 1])
        elif all(value[:1].isupper() and not re.search(r"\d", value) for value in values):
            fixed[place] = _without_first_names(fixed[place])
            fixed[place + 1] = _without_last_names(fixed[place + 1])
        elif all(re.match(f"[{UNSPACED}]", value) for value in values):
            fixed[place] = _UNSPACED_OPENING.sub("", fixed[place])
    between = [part for part in fixed[1:-1] if part.strip(" ")]
    return [fixed[0], *between, fixed[-1]]


def _without_chance_matches(alignment: Alignment, texts: list[str]) -> Alignment:
    """The alignment with one gap wherever a stray word or sign had cut a value in two."""
    fixed = [alignment.fixed[0]]
    gaps: list[list[str]] = []
    for right, following in zip(alignment.gaps, alignment.fixed[1:], strict=True):
        while gaps and _is_chance(gaps[-1], fixed[-1], right, texts):
            between, left = fixed.pop(), gaps.pop()
            right = [one + between + other for one, other in zip(left, right, strict=True)]
        gaps.append(right)
        fixed.append(following)
    return Alignment(fixed, gaps)


def _is_chance(left: list[str], between: str, right: list[str], texts: list[str]) -> bool:
    """Whether the text between two gaps is part of one value that spans them both."""
    if re.fullmatch(f"[ {UNSPACED}]?", between):
        return True
    prose_before, prose_after = any(map(is_prose, left)), any(map(is_prose, right))
    if not prose_before and not prose_after:
        return bool(_UP_TO_LAST_NAME.fullmatch(left[0] + between))
    words = len(words_of(between))
    if not prose_before:
        ends_sentence = all(SENTENCE_END.search(f"{between}{value[:2] or '.'} ") for value in right)
        return not ends_sentence and not label_ending(between) and words < _WORDS_BEYOND_CHANCE
    if _repeats(between, texts):
        return True
    if label_ending(_up_to_label(between)) or words >= _WORDS_BEYOND_CHANCE:
        return False
    # A short line of its own, or a new sentence that leads to a value: ". Today is ".
    own_line = re.search(r"\n.*\w.*\n", between)
    leads_to_value = SENTENCE_END.search(between) and words >= 2 and not prose_after
    return not (own_line or leads_to_value)


def _repeats(part: str, texts: list[str]) -> bool:
    """Whether a part, or the label that it ends in, stands before each item of a list."""
    if len(words_of(part)) < _WORDS_BEYOND_CHANCE and label_ending(part):
        part = part[part.rindex(label_ending(part)) - 1 :] or part
    pattern = re.compile(re.sub(r"\d+", r"\\d+", re.escape(part.strip())))
    return any(len(pattern.findall(text)) > 1 for text in texts)


def _around_free_text(before: str, values: list[str], after: str) -> tuple[str, str]:
    """The fixed text on each side of free text, with whole sentences left to the value."""
    before = _up_to_label(before)
    has_sentences = any(SENTENCE_END.search(value) for value in values)
    if not after.startswith(".") or not (has_sentences or before.endswith("\n")):
        return before, after
    if all(value[:1] in ("", ".") for value in values):
        before += "."
    return before, after[1:]


def _up_to_label(before: str) -> str:
    """The text before free text, without the few words after a label: "Memory: The user "."""
    shortened = before
    for token in reversed(tokens_of(before[-100:])[-_CHANCE_OPENING_TOKENS:]):
        if label_ending(shortened):
            return shortened
        if token in ".\n。":
            break
        shortened = shortened.removesuffix(token)
    return before


def _without_first_names(before: str) -> str:
    """The text before a name, without capitalised words that do not open a sentence."""
    while (found := _PREVIOUS_WORD.search(before[-100:])) and found[1].istitle():
        before = before.removesuffix(found[0])
    return before


def _without_last_names(after: str) -> str:
    while (found := _NEXT_WORD.match(after)) and found[1].istitle():
        if after[found.end() :].startswith(":"):
            break
        after = after[found.end() :]
    return after
