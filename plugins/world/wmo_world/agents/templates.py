"""The fixed text of a group of prompts, and the slots in which they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from wmo_world.agents.alignment import align
from wmo_world.agents.borders import fixed_parts
from wmo_world.agents.cues import label_ending, label_opening
from wmo_world.agents.words import Wording, both_ends, count_plain, is_prose, wording_of

# More wordings than this in one slot are data, and not versions of a prompt.
FEW_WORDINGS = 6
# Aligning is slow and matching is quick, so only so many prompts at a time are aligned.
_ALIGNED_AT_ONCE = 12
# So many distinct values stand for a slot: enough to show a wording that 2% of them have.
_SAMPLE_SIZE = 400
# So many characters at each end of a value tell its wording from others.
_WORDING_LENGTH = 1000


@dataclass(frozen=True)
class Slot:
    """A place where prompts differ: the fixed text on each side, and every prompt's value."""

    before: str
    after: str
    values: list[str]

    @cached_property
    def sample(self) -> list[str]:
        """The distinct values that the slot is judged by."""
        return list(dict.fromkeys(self.values))[:_SAMPLE_SIZE]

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

    @cached_property
    def wordings(self) -> set[Wording]:
        """The wordings of its values, or only as many as show that they are more than a few."""
        wordings: set[Wording] = set()
        for value in self.sample:
            wordings.add(wording_of_value(value))
            if len(wordings) > FEW_WORDINGS:
                break
        return wordings

    @property
    def has_few_wordings(self) -> bool:
        return len(self.wordings) <= FEW_WORDINGS

    @property
    def holds_plain_words(self) -> bool:
        """Whether each value has some word that is neither a name nor a number."""
        return all(count_plain(wording) for wording in self.wordings)


@dataclass(frozen=True)
class Template:
    """Fixed parts with a slot between each two. It fits every prompt that it was made from."""

    fixed: list[str]
    slots: list[Slot]


def template_of(texts: Sequence[str]) -> Template:
    """The template of some distinct prompts.

    A few are aligned, and the rest are matched against the result. Those that do not fit are
    aligned with them in the next round.
    """
    if len(texts) == 1:
        return Template([texts[0]], [])
    aligned = list(texts[:_ALIGNED_AT_ONCE])
    while True:
        fixed = fixed_parts(align(aligned), aligned)
        values_by_text, misfits = _match_all(fixed, texts)
        if not misfits:
            break
        aligned += misfits
    slots = []
    for index, values in enumerate(zip(*values_by_text, strict=True)):
        slots.append(Slot(before=fixed[index], after=fixed[index + 1], values=list(values)))
    return Template(fixed, slots)


def values_in(fixed: Sequence[str], text: str) -> list[str] | None:
    """What stands between two or more fixed parts, or None if the text does not fit them.

    It must agree with `RecordedAgent.variables_in`, which parses its template at each call and
    would double the time that learning takes.
    """
    start, end = len(fixed[0]), len(text) - len(fixed[-1])
    if start > end or not text.startswith(fixed[0]) or not text.endswith(fixed[-1]):
        return None
    values = []
    for part in fixed[1:-1]:
        index = text.find(part, start, end)
        if index < 0:
            return None
        values.append(text[start:index])
        start = index + len(part)
    return [*values, text[start:end]]


def wording_of_value(value: str) -> Wording:
    return wording_of(both_ends(value, _WORDING_LENGTH))


def _match_all(fixed: list[str], texts: Sequence[str]) -> tuple[list[list[str]], list[str]]:
    """The values of each text, and the first few texts that do not fit."""
    values_by_text, misfits = [], []
    for text in texts:
        values = values_in(fixed, text)
        if values is not None:
            values_by_text.append(values)
            continue
        misfits.append(text)
        if len(misfits) == _ALIGNED_AT_ONCE:
            break
    return values_by_text, misfits
