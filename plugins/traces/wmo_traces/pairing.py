"""Give each call its own result. Every reader's messages pass through here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from wmo_core import Message, ToolCall, ToolResult


@dataclass(eq=False)
class Pair:
    call: ToolCall
    result: Message | None = None


@dataclass
class Paired:
    """In `messages`, call ids are unique and results follow their calls. `lost` says what went."""

    messages: list[Message] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)


def pair(messages: Sequence[Message]) -> Paired:
    if (in_order := _in_order(messages)) is not None:
        return in_order
    paired, ids = Paired(), set[str]()
    for message, pairs in _matched(messages, paired.lost):
        if not pairs:
            if message.content:
                paired.messages.append(message)
            continue
        for each in [p for p in pairs if _is_a_guess(p, pairs)]:
            paired.lost.append("a result could belong to either of two calls")
            each.result = None
        named = [p for p in pairs if p.call.name]
        paired.lost += ["a call has no tool name"] * (len(pairs) - len(named))
        for each in named:
            _make_unique(each, ids)
        if (calls := [p.call for p in named]) != message.tool_calls:
            message = Message(role="assistant", content=message.content, tool_calls=calls)
        if message.content or message.tool_calls:
            paired.messages += [message, *(p.result for p in named if p.result is not None)]
        paired.pairs += named
    return paired


def pairs_in(messages: Sequence[Message]) -> list[tuple[ToolCall, Message | None]]:
    return [(p.call, p.result) for _, pairs in _matched(messages, []) for p in pairs]


def _in_order(messages: Sequence[Message]) -> Paired | None:
    """A short cut for the usual log, in which results follow their calls in order and by id."""
    paired, ids, rest = Paired(), set[str](), iter(messages)
    for message in rest:
        if message.role == "tool" or not (message.content or message.tool_calls):
            return None
        paired.messages.append(message)
        for call in message.tool_calls:
            result = next(rest, None)
            if not (result and result.role == "tool" and call.name and call.id):
                return None
            if result.tool_call_id != call.id or call.id in ids:
                return None
            ids.add(call.id)
            paired.messages.append(result)
            paired.pairs.append(Pair(call, result))
    return paired


def _matched(messages: Sequence[Message], lost: list[str]) -> list[tuple[Message, list[Pair]]]:
    turns: list[tuple[Message, list[Pair]]] = []
    waiting: dict[str, list[list[Pair]]] = {}  # by id: the unanswered calls of each message
    latest: list[list[Pair]] = []  # the calls made since the last result, by message
    strays: list[Message] = []
    for are_results, run in groupby(messages, lambda message: message.role == "tool"):
        if are_results:
            results = list(run)
            recent = _last_calls(latest, len(results))
            # Results with an id go first, so that one without cannot take their call.
            for result in sorted(results, key=lambda result: not result.tool_call_id):
                if owner := _owner(result, waiting, recent):
                    owner.result = result
                else:
                    strays.append(result)
            continue
        said = [(message, [Pair(call) for call in message.tool_calls]) for message in run]
        turns += said
        calls = [pairs for _, pairs in said if pairs]
        latest = calls or latest
        for pairs in calls:
            for id in {p.call.id for p in pairs}:
                waiting.setdefault(id, []).append([p for p in pairs if p.call.id == id])
    for message in strays:
        # Rows can be written out of order, so a result may come before the call of its id.
        if message.tool_call_id and (owner := _owner(message, waiting, [])):
            owner.result = message
        elif not _is_repeat(message, turns):
            lost.append(f"the result {message.tool_call_id or 'with no id':.50} has no call")
    return turns


def _last_calls(latest: list[list[Pair]], results: int) -> list[Pair]:
    """The calls of as few of the latest messages as can account for so many results."""
    calls: list[Pair] = []
    for pairs in reversed(latest):
        if len(calls) < results:
            calls = pairs + calls
    return calls


def _owner(
    result: Message, waiting: dict[str, list[list[Pair]]], latest: list[Pair]
) -> Pair | None:
    """The latest unanswered call of the result's id.

    Where either side has no id, it is the first of the latest calls that is unanswered, and to the
    tool that the result names. Two different ids never pair.
    """
    name, id = _tool_named(result), result.tool_call_id
    for pairs in reversed(waiting.get(id, [])) if id else ():
        if free := [p for p in pairs if p.result is None]:
            return next((p for p in free if p.call.name == name), free[0])
    free = [p for p in latest if p.result is None and not (id and p.call.id)]
    return next((p for p in free if name in ("", p.call.name)), None)


def _tool_named(result: Message) -> str:
    return result.name if isinstance(result, ToolResult) else ""


def _is_a_guess(each: Pair, parallel: list[Pair]) -> bool:
    """Order tells results apart only while none is missing."""
    call, result = each.call, each.result
    return result is not None and any(
        other.result is None
        and (other.call.id == call.id or not result.tool_call_id)
        and _tool_named(result) in ("", other.call.name)
        and (other.call.name, other.call.arguments) != (call.name, call.arguments)
        for other in parallel
    )


def _is_repeat(result: Message, turns: list[tuple[Message, list[Pair]]]) -> bool:
    return bool(result.tool_call_id) and any(
        p.call.id == result.tool_call_id and p.result and p.result.content == result.content
        for _, pairs in reversed(turns)
        for p in pairs
    )


def _make_unique(each: Pair, ids: set[str]) -> None:
    id, number = each.call.id, len(ids)
    while not id or id in ids:
        number += 1
        id = f"{each.call.id or 'call'}_{number}"
    ids.add(id)
    if id != each.call.id:
        each.call = each.call.model_copy(update={"id": id})
    if each.result is not None and each.result.tool_call_id != id:
        each.result = each.result.model_copy(update={"tool_call_id": id})
