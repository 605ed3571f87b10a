"""When two records are of one call, and which of them to believe."""

from dataclasses import dataclass
from math import inf

from wmo_core import Message, ToolCall, ToolResult
from wmo_traces.spans.span import Span
from wmo_traces.spans.tree.parts import Execution

_RANDOM_ID = 16  # a shorter id may be a counter, which starts again
_NAME_JOINTS = "_./: -"


@dataclass(eq=False)
class Exchange:
    """One real call. `asker` is the model span that made it, or else that first showed it."""

    call: ToolCall
    asker: Span
    result: Message | None = None
    execution: Execution | None = None
    answered_by: float = inf  # when a model had surely seen the result


def has_random_id(call: ToolCall) -> bool:
    return len(call.id) >= _RANDOM_ID


def same_id(one: ToolCall, other: ToolCall) -> bool:
    """Whether the ids alone show that these are one call."""
    return one.id == other.id and has_random_id(one)


def same_call(one: ToolCall, other: ToolCall) -> bool:
    """Whether nothing tells two records apart. Arguments that were cut tell nothing."""
    if (one.id and other.id and one.id != other.id) or not same_tool(one.name, other.name):
        return False
    if one.unparsed is None and other.unparsed is None:
        return one.arguments == other.arguments
    return one.unparsed == other.unparsed or bool(one.id and other.id)


def same_tool(one: str, other: str) -> bool:
    """One name may be missing, or lack the other's prefix, such as that of an MCP server."""
    if one == other or not (one and other):
        return True
    short, long = sorted((one, other), key=len)
    return long.endswith(short) and long[-len(short) - 1] in _NAME_JOINTS


def same_execution(outer: Execution, inner: Execution) -> bool:
    """Whether a tool span repeats the one around it, and is not a call that the tool made."""
    one, other = outer.call, inner.call
    if not same_tool(one.name, other.name):
        return same_id(one, other)
    if one.id and one.id == other.id:
        return True
    if not (outer.has_input and inner.has_input):
        return True
    # The inner record may have gained defaults, or come from a protocol with ids of its own.
    fewer, more = sorted((one.arguments, other.arguments), key=len)
    if one.unparsed is None and other.unparsed is None and fewer.items() <= more.items():
        return True
    return outer.result is not None and says(inner.result, outer.result)


def absorb(kept: Execution, repeat: Execution) -> None:
    if repeat.has_input and (not kept.has_input or kept.call.unparsed is not None):
        kept.call.arguments, kept.call.unparsed = repeat.call.arguments, repeat.call.unparsed
        kept.has_input = True
    kept.call.name, kept.call.id = (
        kept.call.name or repeat.call.name,
        kept.call.id or repeat.call.id,
    )
    if kept.result is None or is_shortened(kept.result, repeat.result):
        kept.result = repeat.result


def says(one: Message | None, other: Message | None) -> bool:
    return one is not None and other is not None and one.content == other.content


def is_shortened(result: Message, other: Message | None) -> bool:
    """Whether `other` holds more of the same result."""
    if other is None or other.content == result.content:
        return False
    if is_cut(result) or result.content in ("", "__REDACTED__"):
        return not is_cut(other) or len(other.content) > len(result.content)
    kept = result.content[: max(len(result.content) - 60, len(result.content) // 2, 8)]
    ends_early = "truncated" in result.content[-60:] or result.content.endswith(("...", "…"))
    return other.content.startswith(kept if ends_early else result.content)


def is_cut(result: Message) -> bool:
    return isinstance(result, ToolResult) and result.cut
