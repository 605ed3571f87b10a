"""Text as tokens, sentences and wordings."""

import re

Wording = tuple[str, ...]
"""A text's words, with `MASK` for each run of names and numbers."""

MASK = "#"

# Fewer plain words than this may be one value, such as "free trial".
PHRASE_WORDS = 3

_HAN = "\u3400-\u9fff"
_OTHER_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff"
UNSPACED = _HAN + _OTHER_UNSPACED
"""The characters of scripts that put no spaces between words."""

# `\w` leaves out accents and vowel signs that are characters of their own.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_LETTERS = rf"(?:[^\W{UNSPACED}]+|[{_MARKS}])++"
_WORD = rf"{_LETTERS}(?:(?:[-./@+]|['\u2019](?!s\b)|(?<=\d)[:,](?=\d)){_LETTERS})*"

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\b"
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? "
_DAY = r"\d{1,2}(?:st|nd|rd|th)?\b"
_DAYS = [
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
    r"\d{1,2}[-/.]\d{1,2}[-/.]\d{4}",
    r"\d{4}[年년] ?\d{1,2}[月월] ?\d{1,2}[日일]",
    rf"{_DAY}\.? (?:de |of )?[^\W\d]{{3,10}},? (?:de )?\d{{4}}",
    rf"{_MONTH}\.? {_DAY}(?:,? \d{{4}})?",
    rf"{_MONTH} \d{{4}}",
    rf"{_DAY} {_MONTH}",
]
TIME = (
    r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm]\b)?"
    r"(?:Z|[+-]\d\d:?\d\d| (?:UTC|GMT|[A-Z]{1,3}T)\b)?"
)
DATE = rf"(?:{_WEEKDAY})?(?:{'|'.join(_DAYS)})(?:(?:T|,? | at ){TIME})?"
_PHONE = r"(?:\+\d|\(\d{3}\))[\d ()-]{5,}\d"
_URL = r"https?://[\w\-./?=&%#~:+]*[\w/]"
_WHOLE_VALUE = rf"(?=[\dA-Z+(h])(?:{DATE}|{TIME}|{_PHONE}|{_URL})(?![-.]?[A-Za-z\d])"

_TOKEN = re.compile(rf"{_WHOLE_VALUE}|{_WORD}|.", re.DOTALL)
# Where no spaces mark words, a run of about a name's length counts as one.
_ANY_WORD = re.compile(rf"{_WHOLE_VALUE}|{_WORD}|[{_HAN}]{{1,3}}|[{_OTHER_UNSPACED}]{{1,6}}")
SENTENCE_END = re.compile(r"[.!?](?=\s)|[\n。\uff01\uff1f\u0964]")

NAME_PARTICLES = frozenset({"al", "bin", "da", "de", "del", "der", "di", "la", "van", "von"})


def tokens_of(text: str) -> list[str]:
    """The text in the pieces that no variable begins or ends within: words, dates, ids, signs."""
    return _TOKEN.findall(text)


def words_of(text: str) -> list[str]:
    return _ANY_WORD.findall(text)


def sentences_of(text: str) -> list[str]:
    """The text's sentences and lines, without those that have no word."""
    return [part.strip() for part in SENTENCE_END.split(text) if _ANY_WORD.search(part)]


def wording_of(text: str) -> Wording:
    """What stays of a text whoever it is about: "call Fay Ash at 9" is `call # at #`."""
    wording: list[str] = []
    for word in words_of(text):
        after_mask = bool(wording) and wording[-1] == MASK
        if after_mask and word in NAME_PARTICLES:
            continue
        if _is_plain(word):
            wording.append(word)
        elif not after_mask:
            wording.append(MASK)
    return tuple(wording)


def count_plain(wording: Wording) -> int:
    """How many words are neither names nor numbers."""
    return len(wording) - wording.count(MASK)


def is_prose(text: str) -> bool:
    """Whether the text is a phrase or more, and no mere value."""
    opening = text[:300]  # enough to tell, however long the text is
    return count_plain(wording_of(opening)) >= PHRASE_WORDS or len(text) > len(opening)


def both_ends(text: str, length: int) -> str:
    """The text, or if it is long, only so many characters from each of its ends."""
    if len(text) <= 2 * length:
        return text
    return f"{text[:length]} {text[-length:]}"


def _is_plain(word: str) -> bool:
    """Whether it is an ordinary word, and not a name, a number or an id."""
    is_shouted = len(word) > 1 and word.isupper()
    if word[0].isupper() and not is_shouted:
        return False
    return word.isalpha() or not re.search(r"[\d@/_]", word)
