"""Put a turn's hand-offs on its record. They never reach the world, but a trace shows them."""

from collections.abc import Collection, Sequence

from wmo_core import Action, ChatReply, ChatRequest, Observation, Step, Task, ToolCall, ToolSpec


def shown_in_traces(names: Collection[str], task: Task, tools: Sequence[ToolSpec]) -> set[str]:
    """Some logs leave hand-offs out, and a judge would then take one for an extra write."""
    if task.expected is None:
        return {tool.name for tool in tools if tool.name in names}
    return {call.name for call in (*task.expected, *task.optional) if call.name in names}


class AskedCalls:
    """The tool calls that models wrote in one turn, and the results that models were given."""

    def __init__(self) -> None:
        self._calls: list[tuple[int, ToolCall]] = []
        self._results: dict[str | None, str] = {}

    def note(self, request: ChatRequest, reply: ChatReply, steps_so_far: int) -> None:
        results = [message for message in request.messages if message.role == "tool"]
        self._results |= {message.tool_call_id: message.content for message in results}
        self._calls += [(steps_so_far, call) for call in reply.message.tool_calls]

    def with_hand_offs(self, steps: list[Step], names: Collection[str]) -> list[Step]:
        """The world's steps, and each call to one of these tools in the place where it was made."""
        merged, answered = list(steps), [step.action for step in steps]
        for place, call in reversed(self._calls):
            if call.name in names and Action.of(call) not in answered:
                content = self._results.get(call.id, "")
                result = Observation(content=content, metadata={"source": "agent"})
                merged.insert(place, Step(action=Action.of(call), observation=result))
        return merged
