"""What a search looks in, and what it looks for, as SQLite's full-text index needs them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from wmo_core import Message, ToolCall

# A shorter word must match whole: so many words begin with it that the search would be slow.
_SHORTEST_PREFIX = 3
# Thai, Lao, Burmese, Khmer, kana and Han are written without spaces, and Korean joins particles
# to its words. So each of their characters is taken as a word.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uac00-\ud7a3\U00020000-\U000323af]"
)
_NEITHER_ASCII_NOR_WORD = re.compile(r"[^\w\x00-\x7f]")
# Normalising takes quadratic time on a run of accents, so a long text is taken in pieces.
_PIECE = re.compile(r".{1,1000}[^\s]{0,100}", re.DOTALL)


def searched_text(trace_id: str, messages: Sequence[Message]) -> str:
    """All that was said, called and answered. The system prompt is in every trace, and left out."""
    parts = [trace_id]
    for message in messages:
        parts.append(message.content)
        for call in message.tool_calls:
            parts += _words_of_call(call)
        for inner in message.inner_calls or ():
            parts += [*_words_of_call(inner.call), inner.result]
    return _folded(" ".join(parts))


def match_expression(search: str) -> str:
    """Every word, as the start of one in the trace. Quotes keep it from being read as syntax."""
    phrases = []
    for word in dict.fromkeys(search.replace("\0", " ").split()):
        quoted = _folded(word).replace('"', '""')
        phrases.append(f'"{quoted}"*' if len(word) >= _SHORTEST_PREFIX else f'"{quoted}"')
    return " ".join(phrases) or '""'


def _words_of_call(call: ToolCall) -> list[str]:
    return [call.name, call.unparsed or "", *_words_of_value(call.arguments)]


def _words_of_value(value: object) -> Iterator[str]:
    """Not as JSON, in which the word after a line break would begin with the n of its escape."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield name
            yield from _words_of_value(item)
    elif isinstance(value, list):
        for item in value:
            yield from _words_of_value(item)
    else:
        yield str(value)


def _folded(text: str) -> str:
    """One spelling for each case and width of a letter, with spaces around one-character words."""
    if text.isascii():
        return text
    text = _NEITHER_ASCII_NOR_WORD.sub(_spaced_if_symbol, text)
    text = "".join(unicodedata.normalize("NFKC", piece) for piece in _PIECE.findall(text))
    return _UNSPACED.sub(r" \g<0> ", text.casefold())


def _spaced_if_symbol(match: re.Match[str]) -> str:
    """Accents stay with their letters. Anything else, such as an emoji, stands alone."""
    character = match[0]
    is_accent = unicodedata.category(character).startswith("M")
    return character if is_accent else f" {character} "
