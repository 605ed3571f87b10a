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
        self._last_calls: list[ToolCall] = []
        self._taken: set[str] = set()
        self._tools_behind: dict[str, set[str]] = {}

    def note(self, request: ChatRequest, reply: ChatReply, steps_so_far: int) -> None:
        results = [message for message in request.messages if message.role == "tool"]
        self._results |= {message.tool_call_id: message.content for message in results}
        self._calls += [(steps_so_far, call) for call in reply.message.tool_calls]
        offered = {tool.name for tool in request.tools}
        for call in self._last_calls:
            if call.name not in offered:  # so this model is another agent's
                self._tools_behind.setdefault(call.name, set()).update(offered)
        self._last_calls = reply.message.tool_calls

    def take_finished(self, names: Collection[str]) -> list[ToolCall]:
        """The calls to these tools whose results a model has seen. Each is given only once."""
        seen = self._results.keys() - self._taken
        calls = [call for _, call in self._calls if call.name in names and call.id in seen]
        self._taken.update(call.id for call in calls)
        return calls

    def misread(self, names: Collection[str], tools: Sequence[ToolSpec]) -> list[str]:
        """A warning for each of these hand-offs that the world's traces did not show to be one."""
        effects = {tool.name: tool.effect for tool in tools}
        called = {call.name for _, call in self._calls}
        warnings = []
        for name in sorted(self._tools_behind.keys() & set(names)):
            behind = self._tools_behind[name] - set(names)
            effect = effects.get(name, "none")
            if behind & called and effects and behind.isdisjoint(effects):
                warnings.append(_lacks_the_calls(name))
            elif effect == "write" or (behind and effect == "read"):
                warnings.append(_taken_for_a_tool(name, effect))
        return warnings

    def with_hand_offs(self, steps: list[Step], names: Collection[str]) -> list[Step]:
        """The world's steps, and each call to one of these tools in the place where it was made."""
        merged, answered = list(steps), [step.action for step in steps]
        for place, call in reversed(self._calls):
            if call.name in names and Action.of(call) not in answered:
                content = self._results.get(call.id, "")
                result = Observation(content=content, metadata={"source": "agent"})
                merged.insert(place, Step(action=Action.of(call), observation=result))
        return merged


def _lacks_the_calls(name: str) -> str:
    return (
        f"{name} hands work to another agent, and the traces hold none of that agent's calls, so "
        "these scores are wrong. Build the world from traces that do, such as OpenTelemetry spans."
    )


def _taken_for_a_tool(name: str, effect: str) -> str:
    return (
        f"{name} hands work to another agent, but the world takes it for a {effect}, so these "
        "scores may be wrong. If the traces lack that agent's calls, build the world from "
        f'OpenTelemetry spans. If not, set effects = {{ {name} = "none" }} under [service.worlds] '
        "in wmo.toml, and build it again."
    )
