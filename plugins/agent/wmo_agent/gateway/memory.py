"""What an episode's replies held that an agent may not send back: reasoning, and ids of calls."""

from collections import Counter, defaultdict

from wmo_core import Message, Reasoning

_Key = tuple[str, str, tuple[str, ...]]


class Memory:
    """The replies of one episode. Nothing that it invents is random, so an episode replays."""

    def __init__(self) -> None:
        self._call_ids: set[str] = set()
        self._reasoning: dict[_Key, list[Reasoning | None]] = defaultdict(list)

    def keep(self, spec: str, message: Message, position: int) -> Message:
        """Remember a reply to `position` messages. Return it with a unique id on each call."""
        calls = []
        for place, call in enumerate(message.tool_calls):
            call_id = self._unused(call.id or f"call_{position}_{place}")
            self._call_ids.add(call_id)
            calls.append(call.model_copy(update={"id": call_id}))
        message = message.model_copy(update={"tool_calls": calls})
        self._reasoning[_key(spec, message)].append(message.reasoning)
        return message

    def restore(self, spec: str, messages: list[Message]) -> None:
        """Make a conversation from the agent into the one that the model had."""
        self._rename_foreign_calls(messages)
        repeats: Counter[_Key] = Counter()
        for message in messages:
            if message.role != "assistant":
                continue
            # A model may say the same thing twice, and a vendor refuses the same reasoning twice.
            key = _key(spec, message)
            kept = self._reasoning.get(key, [])
            if repeats[key] < len(kept):
                message.reasoning = kept[repeats[key]]
            repeats[key] += 1

    def _unused(self, call_id: str) -> str:
        """Frameworks take two calls with one id for the same call."""
        unused, count = call_id, 1
        while unused in self._call_ids:
            count += 1
            unused = f"{call_id}_{count}"
        return unused

    def _rename_foreign_calls(self, messages: list[Message]) -> None:
        """Frameworks write calls of their own, as for a hand-off, and give them random ids."""
        names: dict[str, str] = {}

        def steady(call_id: str) -> str:
            if call_id in self._call_ids:
                return call_id
            return names.setdefault(call_id, f"call_agent_{len(names) + 1}")

        for message in messages:
            for call in message.tool_calls:
                call.id = steady(call.id)
            if message.role == "tool":
                message.tool_call_id = steady(message.tool_call_id or "")


def _key(spec: str, message: Message) -> _Key:
    """Reasoning is signed for one model, so it goes back to no other."""
    return spec, message.content.strip(), tuple(call.id for call in message.tool_calls)
