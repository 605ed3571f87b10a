"""What an agent said, and whether that holds what it had to say."""

import json
import re
import unicodedata
from collections.abc import Iterable

from wmo_core import Episode

_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
# For each kind of character at an output's end: what may not come before it, and what not after.
# Only Latin letters have edges, since some scripts put no space between words.
_NOT_INSIDE_A_NUMBER = r"(?<!\d)(?<!\d[./])(?<!(?<![\w.])[-.])"
_EDGES = (
    (r"\d", _NOT_INSIDE_A_NUMBER, r"(?!\d|\.\d*[1-9]|/\d|e[-+]?\d)"),
    ("[a-z]", "(?<![a-z])", "(?![a-z])"),
)


def replies(episode: Episode) -> list[str]:
    """The agent's own words, without those of tools and users."""
    return [m.content for m in episode.messages if m.role == "assistant"] + [episode.answer]


def unsaid(outputs: Iterable[str], episode: Episode) -> list[str]:
    said = replies(episode)
    return [output for output in outputs if not any(contains(text, output) for text in said)]


def contains(text: str, output: str) -> bool:
    """Case, spacing and thousands commas do not count, nor does part of a word or number."""
    if re.fullmatch("[A-Z]", output.strip()):  # a choice's letter, and not the word "a"
        is_all_it_says = _plain(text).strip("().") == _plain(output)
        return is_all_it_says or output.strip() in re.findall(r"\w+", text)
    wanted = _plain(output)
    before = "".join(edge for kind, edge, _ in _EDGES if re.fullmatch(kind, wanted[:1]))
    after = "".join(edge for kind, _, edge in _EDGES if re.fullmatch(kind, wanted[-1:]))
    return re.search(before + re.escape(wanted) + after, _plain(text)) is not None


def unfenced(text: str) -> str:
    """What is inside the text's only code block, or else the whole text."""
    blocks = re.findall(r"^```\w*[ \t]*\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return blocks[0] if len(blocks) == 1 else text


def show(value: object, limit: int = 300) -> str:
    """A value as a reason quotes it."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= limit else f"{text[:limit]}…"


def _plain(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\N{MINUS SIGN}", "-")
    return _THOUSANDS.sub("", " ".join(folded.split()))
