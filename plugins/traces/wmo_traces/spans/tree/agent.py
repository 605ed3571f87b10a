"""One agent's trace, from its model spans, its tool spans and the spans around them."""

from collections.abc import Callable, Container
from heapq import merge

from wmo_core import Action, Decoder, Message, Observation, Step, ToolSpec, Trace
from wmo_traces.spans.span import Span
from wmo_traces.spans.tree.calls import Exchange, has_random_id, is_cut, says
from wmo_traces.spans.tree.conversation import Conversation, Turn
from wmo_traces.spans.tree.matching import match
from wmo_traces.spans.tree.parts import Branch, Execution, View, view_of


class Agent:
    def __init__(self, decode: Decoder) -> None:
        self._decode = decode
        self._conversation = Conversation(decode)
        self._executions: list[Execution] = []
        self._tools: dict[str, ToolSpec] = {}
        self._listed: object = None
        self._opening: list[Message] = []
        self._acts = False

    def add(self, branch: Branch) -> None:
        for view in self._with_wrappers(branch):
            self._conversation.add(view)
            # A router or a guard may speak first: the agent is the first model that has tools.
            acts = bool(view.span.tools) or any(message.tool_calls for message in view.reply)
            shown = [m for m in view.history + view.reply if m.role in ("system", "user")]
            if shown and (not self._opening or (acts and not self._acts)):
                self._opening, self._acts = shown, acts
            self._learn_tools(view.span)
        for execution in branch.executions:
            self._learn_tools(execution.span)
        self._executions += branch.executions

    def ran(self) -> set[str]:
        """The unique ids of the calls that its tool spans answered."""
        return {e.call.id for e in self._executions if e.result and has_random_id(e.call)}

    def saw(self, *, answered: bool) -> set[str]:
        """The same for the calls in its model spans."""
        shown = (e for e in self._conversation.exchanges() if e.result or not answered)
        return {exchange.call.id for exchange in shown if has_random_id(exchange.call)}

    def trace(self, foreign: Container[str], skip: Callable[[Span, str], None]) -> Trace:
        """`foreign` are the calls of other agents, which this one's history may repeat."""
        turns = self._turns(skip)
        for turn in turns if foreign else ():
            turn.exchanges = [e for e in turn.exchanges if e.execution or e.call.id not in foreign]
        messages = [message for turn in turns for message in _messages(turn)]
        opening = self._opening
        task = next((message.content for message in opening if message.role == "user"), None)
        answered = [(e, e.result) for turn in turns for e in turn.exchanges if e.result]
        detailed = any(exchange.asker.step for exchange, _ in answered)
        return Trace(
            trace_id="",
            messages=messages,
            steps=[_step(e, result, task) for e, result in answered] if detailed else [],
            system_prompt="\n\n".join(
                dict.fromkeys(m.content for m in opening if m.role == "system")
            ),
            tools=list(self._tools.values()),
            task=task,
        )

    def _learn_tools(self, span: Span) -> None:
        """A model's own list of tools is fuller than a tool span's schema."""
        if span.tools and span.tools != self._listed:
            self._listed = span.tools
            found = {tool.name: tool for tool in self._decode.tools(span.tools)}
            self._tools = found | self._tools if span.kind == "tool" else self._tools | found
        span.input = span.output = span.tools = None  # a session may be long
        span.events = []

    def _with_wrappers(self, branch: Branch) -> list[View]:
        """An agent's own span supplies the prompt, question and answer that model spans lack."""
        views = branch.views
        roles = {message.role for view in views for message in view.history}
        replied = any(view.reply for view in views)
        if not branch.wrappers or (replied and roles >= {"system", "user"}):
            return views
        around = (view_of(span, self._decode) for span in branch.wrappers)
        whole = next((view for view in around if view.history or view.reply), None)
        if whole is None or not (views or branch.executions or whole.span.kind or whole.reply):
            return views
        if not views:
            return [whole]
        missing = [m for m in whole.history if m.role in {"system", "user"} - roles]
        views[0].history = missing + views[0].history
        last = [message for message in whole.reply[-1:] if message.role == "assistant"]
        return views if replied else [*views, View(whole.span, [], last, whole.by)]

    def _turns(self, skip: Callable[[Span, str], None]) -> list[Turn]:
        """A call that only a tool span shows goes in by its time."""
        conversation, unasked = self._conversation, []
        for execution in match(list(conversation.exchanges()), self._executions):
            exchange = Exchange(execution.call, execution.span, execution.result, execution)
            if execution.call.name:
                unasked.append(Turn(Message(role="assistant"), execution.span.start, [exchange]))
            else:
                skip(execution.span, "a tool span has no name")
        turns = list(merge(conversation.turns, unasked, key=lambda turn: turn.time))
        exchanges = [exchange for turn in turns for exchange in turn.exchanges]
        for result, span in conversation.strays:
            id = result.tool_call_id
            alike = (e for e in exchanges if says(e.result, result))
            if owner := next((e for e in exchanges if e.call.id == id), None) or next(alike, None):
                owner.result = owner.result or result
            else:
                skip(span, f"the result {id or 'with no id':.50} has no call")
        return turns


def _messages(turn: Turn) -> list[Message]:
    """Each result right after its call, and with its id, so that no later rule can part them."""
    if not (turn.exchanges or turn.message.tool_calls):
        return [turn.message]
    ids: set[str] = set()
    results = []
    for exchange in turn.exchanges:
        call, span = exchange.call, exchange.execution.span if exchange.execution else None
        if not call.id or call.id in ids:
            call.id = f"call_{span.id}" if span and span.id else f"{call.id or 'call'}_{len(ids)}"
        ids.add(call.id)
        if exchange.result:
            exchange.result.tool_call_id = call.id
            results.append(exchange.result)
    turn.message.tool_calls = [exchange.call for exchange in turn.exchanges]
    return [turn.message, *results]


def _step(exchange: Exchange, result: Message, task: str | None) -> Step:
    marks = {"cut": True} if is_cut(result) else {}
    seen = Observation(content=result.content, is_error=result.is_error, metadata=marks)
    more = exchange.asker.step or {}
    return Step(action=Action.of(exchange.call), observation=seen, task=task, **more)
