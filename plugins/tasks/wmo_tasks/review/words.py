"""What a search looks in, and what it looks for, as SQLite's full-text index needs them."""

import re
from collections.abc import Iterator, Sequence

from wmo_core import Message, ToolCall

# A shorter word must match whole: so many words begin with it that the search would be slow.
_SHORTEST_PREFIX = 3
# Thai, kana and Han are written without spaces, so each character is taken as a word.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def searched_text(trace_id: str, messages: Sequence[Message]) -> str:
    """All that was said, called and answered. The system prompt is in every trace, and left out."""
    parts = [trace_id]
    for message in messages:
        parts.append(message.content)
        for call in message.tool_calls:
            parts += _words_of_call(call)
        for inner in message.inner_calls or ():
            parts += [*_words_of_call(inner.call), inner.result]
    return _spaced(" ".join(parts))


def match_expression(search: str) -> str:
    """Every word, as the start of one in the trace. Quotes keep it from being read as syntax."""
    phrases = []
    for word in search.replace("\0", " ").split():
        quoted = _spaced(word).replace('"', '""')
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


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)
