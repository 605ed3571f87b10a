"""One conversation from the views of its model spans, each of which may repeat earlier ones."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from math import inf

from wmo_core import Decoder, Message, ToolCall, ToolResult
from wmo_traces.spans.span import Span
from wmo_traces.spans.tree.calls import Exchange, is_shortened, same_call, same_id, says
from wmo_traces.spans.tree.parts import View


@dataclass(eq=False)
class Turn:
    """A message with its calls. `time` is when it was first seen."""

    message: Message
    time: int
    exchanges: list[Exchange] = field(default_factory=list)


class Conversation:
    """A view adds a message only if it holds it more often than the conversation does.

    Unlike matching from the start, that survives agents that take turns, sliding windows, and
    histories that a client rewrote. `strays` are the results whose call no view has shown.
    """

    def __init__(self, decode: Decoder) -> None:
        self.turns: list[Turn] = []
        self.strays: list[tuple[Message, Span]] = []
        self._decode = decode
        self._texts: Counter[tuple[str, str]] = Counter()
        self._by_id: dict[str, list[Exchange]] = {}
        self._by_gist: dict[Hashable, list[Exchange]] = {}
        self._last: View | None = None

    def add(self, view: View) -> None:
        last, self._last = self._last, view
        twin = last is not None and _are_twins(last, view)
        said = [message for message in view.history + view.reply if message.role != "system"]
        pairs = self._decode.pairs(said) if any(m.role == "tool" for m in said) else []
        results = {id(call): result for call, result in pairs if result is not None}
        answers = {id(result) for result in results.values()}
        replies = {id(message) for message in view.reply}
        latest = next((m for m in reversed(view.history) if m.tool_calls), None)
        is_state = any(message.role == "user" for message in view.reply)
        fresh = None if twin else self._said_again(view, last)
        texts: Counter[tuple[str, str]] = Counter()
        taken: set[Exchange] = set()
        for message in said:
            if message.role == "tool":
                if id(message) not in answers:
                    self._answer(message, view.span, inf if id(message) in replies else view.by)
                continue
            is_new = message is fresh or (id(message) in replies and not (twin or is_state))
            turn = Turn(message, view.span.start)
            for call in message.tool_calls:
                result = results.get(id(call))
                free = [e for e in self._like(call, is_new) if e not in taken]
                exchange = _likeliest(free, call, result, message is latest)
                if exchange is None:
                    turn.exchanges.append(exchange := self._asked(call, view.span))
                _complete(exchange, call, result, inf if id(result) in replies else view.by)
                taken.add(exchange)
            texts[key := (message.role, message.content.strip())] += 1
            if turn.exchanges or (
                not message.tool_calls and (is_new or texts[key] > self._texts[key])
            ):
                self._texts[key] += 1
                self.turns.append(turn)
                if id(message) in replies and not turn.exchanges:
                    turn.time = max(view.span.start, view.span.end)  # after the tools below it

    def exchanges(self) -> Iterable[Exchange]:
        return (exchange for turn in self.turns for exchange in turn.exchanges)

    def _said_again(self, view: View, last: View | None) -> Message | None:
        """The user's last words, if they are new even though the user has said them before."""
        if not (last and self.turns and view.history and view.history[-1].role == "user"):
            return None
        before = [message for message in view.history[-2:-1] if message.role != "system"]
        ending = self.turns[-1].message
        follows = says(before[0], ending) if before else view.span.trace != last.span.trace
        return view.history[-1] if follows and ending.role == "assistant" else None

    def _like(self, call: ToolCall, is_new: bool) -> list[Exchange]:
        """The known calls that this one may be."""
        by_id = self._by_id.get(call.id, [])
        if is_new:
            return [
                e
                for e in by_id
                if same_id(e.call, call) and same_call(e.call, call) and e.result is None
            ]
        return (
            [e for e in by_id if same_call(e.call, call)]
            or [e for e in self._by_gist.get(_gist(call), []) if same_call(e.call, call)]
            or [e for e in by_id if same_id(e.call, call) and e.call.name == call.name]
        )

    def _asked(self, call: ToolCall, asker: Span) -> Exchange:
        exchange = Exchange(call, asker)
        self._by_gist.setdefault(_gist(call), []).append(exchange)
        if call.id:
            self._by_id.setdefault(call.id, []).append(exchange)
        return exchange

    def _answer(self, result: Message, span: Span, by: float) -> None:
        """Give a result to a call of an earlier view, as when the server keeps the history."""
        id, name = result.tool_call_id or "", result.name if isinstance(result, ToolResult) else ""
        if owners := self._by_id.get(id, []):
            owner = next((e for e in reversed(owners) if e.result is None), owners[-1])
            _complete(owner, owner.call, result, by)
            return
        latest = next((turn.exchanges for turn in reversed(self.turns) if turn.exchanges), [])
        for exchange in latest:
            call = exchange.call
            if not (exchange.result or (id and call.id)) and name in ("", call.name):
                _complete(exchange, call, result, by)
                return
        known = [exchange.result for exchange in self.exchanges()] + [m for m, _ in self.strays]
        if result.content and not any(says(result, other) for other in known):
            self.strays.append((result, span))


def _gist(call: ToolCall) -> Hashable:
    """Equal for calls of equal arguments."""
    flat = (pair for pair in call.arguments.items() if not isinstance(pair[1], dict | list))
    return call.name, frozenset(flat)


def _are_twins(one: View, other: View) -> bool:
    """Whether two instrumentations recorded one model call side by side."""
    if not one.span.overlaps(other.span):
        return False
    calls = [
        [call for message in view.reply for call in message.tool_calls] for view in (one, other)
    ]
    if calls[0] or calls[1]:
        asked = [[m.content for m in view.history if m.role == "user"] for view in (one, other)]
        alike = asked[0] == asked[1] or not all(asked)
        return alike and len(calls[0]) == len(calls[1]) and all(map(same_call, *calls))
    return [m.content for m in one.reply] == [m.content for m in other.reply]


def _likeliest(
    free: list[Exchange], call: ToolCall, result: Message | None, is_latest: bool
) -> Exchange | None:
    """Which of several equal calls this is. Only an old result may since have been rewritten."""
    if len(free) == 1 and (not is_latest or result is None or same_id(free[0].call, call)):
        return free[0]
    waiting = [e for e in free if e.result is None]
    if result is None:
        return next(iter(waiting or free), None)
    agreeing = [
        e
        for e in free
        if e.result
        and (
            says(e.result, result)
            or is_shortened(e.result, result)
            or is_shortened(result, e.result)
        )
    ]
    if is_latest:
        waiting = [e for e in waiting if e.asker is waiting[-1].asker]
    return next(iter((waiting + agreeing) if is_latest else (agreeing + waiting + free)), None)


def _complete(exchange: Exchange, call: ToolCall, result: Message | None, by: float) -> None:
    """A later record may have the id, or the whole of what was cut."""
    if exchange.call.unparsed is not None and call.unparsed is None:
        exchange.call = call
    exchange.call.id = exchange.call.id or call.id
    if result is not None and exchange.result is None:
        exchange.answered_by = by
    if result is not None and (exchange.result is None or is_shortened(exchange.result, result)):
        exchange.result = result
