"""Move the borders between fixed text and values, where values only happen to share some text.

If every customer so far was called Ash, an alignment takes "Ash" for fixed text. It is not.
"""

import re

from wmo_world.agents.alignment import Alignment
from wmo_world.agents.cues import label_ending
from wmo_world.agents.words import (
    NAME_PARTICLES,
    SENTENCE_END,
    UNSPACED,
    is_prose,
    tokens_of,
    words_of,
)

# Free texts seldom share so many words in a row by chance.
_WORDS_BEYOND_CHANCE = 6
# What free texts may open with by chance, such as "The user is ", is no more tokens than this.
_CHANCE_OPENING_TOKENS = 8
_SENTENCE_BREAKS = frozenset({".", "\n", "。"})

_NAME_PART = r"[^\W\d_]+(?:['-][^\W\d_]+)*"
_NEXT_WORD = re.compile(rf" (?:(?:{'|'.join(sorted(NAME_PARTICLES))}) )*({_NAME_PART})")
_PREVIOUS_WORD = re.compile(rf"(?<=[^.!?\s] |.[(\"=>])({_NAME_PART}) \Z")
_FIRST_NAME_AND_INITIAL = re.compile(rf"{_NAME_PART} [A-Z]\. ")
_UNSPACED_OPENING = re.compile(rf"(?<=[:\uff1a ])[{UNSPACED}]{{1,2}}\Z")


def fixed_parts(alignment: Alignment, texts: list[str]) -> list[str]:
    """The fixed parts of the texts' alignment, less what their values merely happen to share."""
    alignment = _with_cut_values_joined(alignment, texts)
    fixed = list(alignment.fixed)
    for index, values in enumerate(alignment.gaps):
        before, after = fixed[index], fixed[index + 1]
        if any(map(is_prose, values)):
            before, after = _around_free_text(before, values, after)
        elif all(map(_looks_like_a_name, values)):
            before, after = _without_first_names(before), _without_last_names(after)
        elif all(re.match(f"[{UNSPACED}]", value) for value in values):
            before = _UNSPACED_OPENING.sub("", before)  # a family name, as 王 is in 王芳
        fixed[index], fixed[index + 1] = before, after
    # Two values with only spaces left between them are one.
    between = [part for part in fixed[1:-1] if part.strip(" ")]
    return [fixed[0], *between, fixed[-1]]


def _with_cut_values_joined(alignment: Alignment, texts: list[str]) -> Alignment:
    """The alignment with one gap wherever a stray word or sign had cut a value in two."""
    fixed = [alignment.fixed[0]]
    gaps: list[list[str]] = []
    for right, following in zip(alignment.gaps, alignment.fixed[1:], strict=True):
        while gaps and _is_inside_a_value(gaps[-1], fixed[-1], right, texts):
            between, left = fixed.pop(), gaps.pop()
            right = [one + between + other for one, other in zip(left, right, strict=True)]
        gaps.append(right)
        fixed.append(following)
    return Alignment(fixed, gaps)


def _is_inside_a_value(left: list[str], between: str, right: list[str], texts: list[str]) -> bool:
    """Whether the text `between` two gaps is part of one value that spans them both."""
    if re.fullmatch(f"[ {UNSPACED}]?", between):
        return True
    prose_follows = any(map(is_prose, right))
    if any(map(is_prose, left)):
        return _repeats(between, texts) or not _ends_free_text(between, prose_follows)
    if prose_follows:
        return not _introduces_free_text(between, right)
    return _FIRST_NAME_AND_INITIAL.fullmatch(left[0] + between) is not None  # "Fay J. Ash"


def _introduces_free_text(part: str, values: list[str]) -> bool:
    """Whether a shared part before free text is the prompt's own: long, a label or a sentence."""
    if len(words_of(part)) >= _WORDS_BEYOND_CHANCE or label_ending(part):
        return True
    # The full stop may have gone to the value, and an empty value ends a sentence too.
    junctions = [f"{part}{value[:2] or '.'} " for value in values]
    return all(SENTENCE_END.search(junction) for junction in junctions)


def _ends_free_text(part: str, prose_follows: bool) -> bool:
    """Whether a shared part after free text is the prompt's own."""
    words = len(words_of(part))
    if words >= _WORDS_BEYOND_CHANCE or label_ending(_cut_back_to_label(part)):
        return True
    if re.search(r"\n.*\w.*\n", part):  # a short line of its own
        return True
    # A new sentence that leads to a short value: ". Today is ".
    return words >= 2 and not prose_follows and SENTENCE_END.search(part) is not None


def _repeats(part: str, texts: list[str]) -> bool:
    """Whether a part, or the label that it ends in, stands before each item of a list."""
    label = label_ending(part)
    if label and len(words_of(part)) < _WORDS_BEYOND_CHANCE:
        part = part[part.rindex(label) - 1 :]
    with_any_numbers = re.compile(re.sub(r"\d+", r"\\d+", re.escape(part.strip())))
    return any(len(with_any_numbers.findall(text)) > 1 for text in texts)


def _around_free_text(before: str, values: list[str], after: str) -> tuple[str, str]:
    """The fixed text on each side of free text, with whole sentences left to the value."""
    before = _cut_back_to_label(before)
    are_sentences = before.endswith("\n") or any(SENTENCE_END.search(value) for value in values)
    if not (are_sentences and after.startswith(".")):
        return before, after
    # The full stop after the values is theirs. One that they all begin with is the prompt's.
    if all(value[:1] in ("", ".") for value in values):
        before += "."
    return before, after[1:]


def _cut_back_to_label(before: str) -> str:
    """The fixed text before free text, cut back to a label if one is among its last few words.

    If all memories happen to open alike, "Memory: The user " gives "Memory: ". A text with no such
    label in its last sentence, as "Memory: none. The user ", comes back whole.
    """
    shortened = before
    last_tokens = tokens_of(before[-100:])[-_CHANCE_OPENING_TOKENS:]
    for token in reversed(last_tokens):
        if label_ending(shortened):
            return shortened
        if token in _SENTENCE_BREAKS:
            break
        shortened = shortened.removesuffix(token)
    return before


def _looks_like_a_name(value: str) -> bool:
    return value[:1].isupper() and not re.search(r"\d", value)


def _without_first_names(before: str) -> str:
    """The text before a name, without capitalised words that do not open a sentence."""
    while True:
        found = _PREVIOUS_WORD.search(before[-100:])
        if found is None or not found[1].istitle():
            return before
        before = before.removesuffix(found[0])


def _without_last_names(after: str) -> str:
    """The text after a name, without the capitalised words that follow it and are no label."""
    while True:
        found = _NEXT_WORD.match(after)
        if found is None or not found[1].istitle() or after.startswith(":", found.end()):
            return after
        after = after[found.end() :]
