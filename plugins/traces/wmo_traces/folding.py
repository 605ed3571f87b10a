"""One conversation from successive views of it."""

from collections.abc import Hashable, Iterable, Sequence

from pydantic_core import to_json

from wmo_core import Message, ToolResult

_RANDOM_ID = 16


def fold(histories: Iterable[Sequence[Message]]) -> list[Message]:
    """Each view adds what it does not repeat. The first system prompt stands."""
    system: list[Message] = []
    known: list[Message] = []
    keys: list[Hashable] = []
    for history in histories:
        system = system or [message for message in history if message.role == "system"]
        view = [message for message in history if message.role != "system"]
        view_keys = [_identity(message) for message in view]
        places = _places(keys, view_keys)
        for place, message in zip(places, view, strict=False):
            if isinstance(old := known[place], ToolResult) and old.cut:
                known[place] = max(old, message, key=lambda m: len(m.content))
        known += view[len(places) :]
        keys += view_keys[len(places) :]
    return system + known


def beginnings(conversation: str, messages: Sequence[Message]) -> list[int]:
    """A hash of each beginning of a conversation, from none of it to all of it.

    A random call id shows two records to be of one conversation, whatever each is called.
    """
    hashes, said = [hash(conversation)], 0
    for message in messages:
        if conversation and any(len(call.id) >= _RANDOM_ID for call in message.tool_calls):
            conversation = ""
        said = hash((said, _identity(message)))
        hashes.append(hash((conversation, said)))
    return hashes


def _identity(message: Message) -> Hashable:
    """Equal for two records of one message."""
    if calls := message.tool_calls:
        return tuple([(c.id, c.name, to_json(sorted(c.arguments.items()))) for c in calls])
    if not (id := message.tool_call_id):
        return message.role, message.content
    # Clients shorten old results, so a result goes by its id, unless that may be a mere counter.
    return message.role, id, "" if len(id) >= _RANDOM_ID else message.content


def _places(known: list[Hashable], view: list[Hashable]) -> list[int]:
    """Where each of a view's leading messages already stands.

    A view may repeat the start of the conversation, then a later stretch (a sliding window).
    """
    start = _run(known, 0, view)
    rest = view[start:]
    for at in range(start, len(known)) if rest else ():
        if known[at] == rest[0]:
            length = _run(known, at, rest)
            # A stretch with a call is a repeat wherever it ends; a lone "yes" may be said again.
            has_call = any(isinstance(k, tuple) and isinstance(k[0], tuple) for k in rest[:length])
            if at + length == len(known) or (has_call and length == len(rest)):
                return [*range(start), *range(at, at + length)]
    return list(range(start))


def _run(known: list[Hashable], at: int, view: list[Hashable]) -> int:
    length, most = 0, min(len(known) - at, len(view))
    while length < most and known[at + length] == view[length]:
        length += 1
    return length
