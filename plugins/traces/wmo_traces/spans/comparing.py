"""Whether two sightings are of one call, or of one result."""

from wmo_core import Message, ToolCall
from wmo_traces.decoding.results import was_cut
from wmo_traces.pairing import is_random_id

_NAME_SEPARATORS = "_./: -"
_LONGEST_NOTE = 60  # characters, of a note such as "... [truncated]"
_SHORTEST_BEGINNING = 8


def same_random_id(one: ToolCall, other: ToolCall) -> bool:
    """Whether the ids alone show that these are one call."""
    return one.id == other.id and is_random_id(one.id)


def ids_differ(one: ToolCall, other: ToolCall) -> bool:
    """Whether both calls have an id, and not the same one."""
    return one.id != other.id and bool(one.id and other.id)


def same_call(one: ToolCall, other: ToolCall) -> bool:
    """Whether nothing tells two sightings apart. Arguments that were cut tell nothing."""
    if ids_differ(one, other) or not same_tool(one.name, other.name):
        return False
    if one.unparsed is None and other.unparsed is None:
        return one.arguments == other.arguments
    share_an_id = bool(one.id and other.id)
    return share_an_id or one.unparsed == other.unparsed


def same_tool(one: str, other: str) -> bool:
    """Whether two names may be of one tool.

    One may be missing, or lack the other's prefix: `pay` is `mcp__bank__pay`, but not `repay`.
    """
    if one == other or not one or not other:
        return True
    short, long = sorted((one, other), key=len)
    return long.endswith(short) and long.removesuffix(short)[-1] in _NAME_SEPARATORS


def same_text(one: Message | None, other: Message | None) -> bool:
    """Whether both messages are there, and say the same."""
    return one is not None and other is not None and one.content == other.content


def is_shortened(result: Message, other: Message | None) -> bool:
    """Whether `other` holds more of the same result."""
    if other is None or other.content == result.content:
        return False
    if was_cut(result) or result.content in ("", "__REDACTED__"):
        return not was_cut(other) or len(other.content) > len(result.content)
    return other.content.startswith(_without_cut_note(result.content))


def _without_cut_note(text: str) -> str:
    """The text, or only its beginning if it ends in a note that it was shortened."""
    if "truncated" in text[-_LONGEST_NOTE:] or text.endswith(("...", "…")):
        length = max(len(text) - _LONGEST_NOTE, len(text) // 2, _SHORTEST_BEGINNING)
        return text[:length]
    return text
