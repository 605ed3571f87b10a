"""Each tool call that a conversation has shown, and which of them a further record is of."""

from collections.abc import Hashable
from dataclasses import dataclass
from math import inf

from wmo_core import Message, ToolCall
from wmo_traces.spans.comparing import is_shortened, same_call, same_random_id, same_text
from wmo_traces.spans.span import Span
from wmo_traces.spans.tool_runs import ToolRun

NEVER = inf  # a time later than any other


@dataclass(eq=False)
class KnownCall:
    """One real tool call, with the best of what all its records say."""

    call: ToolCall
    span: Span  # the model span that asked for it, or else the span that first showed it
    result: Message | None = None
    run: ToolRun | None = None
    result_seen_at: float = NEVER  # by this time, a model had surely seen the result

    def update_call(self, call: ToolCall) -> None:
        """Take in a later record of the call, which may have its id, or all of what was cut."""
        if self.call.unparsed is not None and call.unparsed is None:
            self.call = call
        if not self.call.id:
            self.call.id = call.id

    def update_result(self, result: Message, seen_at: float) -> None:
        """Take in a record of the result. The first stands, unless it was shortened."""
        if self.result is None:
            self.result = result
            self.result_seen_at = seen_at
        elif is_shortened(self.result, result):
            self.result = result


class CallIndex:
    """The known calls of one conversation, by id and by arguments."""

    def __init__(self) -> None:
        self._by_id: dict[str, list[KnownCall]] = {}
        self._by_arguments: dict[Hashable, list[KnownCall]] = {}

    def add(self, call: ToolCall, span: Span) -> KnownCall:
        known = KnownCall(call, span)
        self._by_arguments.setdefault(_arguments_key(call), []).append(known)
        if call.id:
            self._by_id.setdefault(call.id, []).append(known)
        return known

    def with_id(self, call_id: str) -> list[KnownCall]:
        return self._by_id.get(call_id, [])

    def candidates_for_new(self, call: ToolCall) -> list[KnownCall]:
        """The known calls that one in a new reply may be: only unanswered ones of its random id."""
        unanswered = [known for known in self.with_id(call.id) if known.result is None]
        return _equal_to(call, _sharing_random_id(call, unanswered))

    def candidates_for_old(self, call: ToolCall) -> list[KnownCall]:
        """The known calls that one in a history may be, by the surest evidence that finds any."""
        with_id = self.with_id(call.id)
        if equal := _equal_to(call, with_id):
            return equal
        with_arguments = self._by_arguments.get(_arguments_key(call), [])
        if equal := _equal_to(call, with_arguments):
            return equal
        # A client may have rewritten the arguments.
        same_name = [known for known in with_id if known.call.name == call.name]
        return _sharing_random_id(call, same_name)


def likeliest(
    candidates: list[KnownCall], call: ToolCall, result: Message | None, *, is_latest: bool
) -> KnownCall | None:
    """Which of several equal calls a record is of, or None if it is of a further one.

    `is_latest` says that the record is among the last calls in its history. A client may rewrite
    an old result, but not the latest: if that differs from every known one, the call is new.
    """
    if len(candidates) == 1:
        only = candidates[0]
        if not is_latest or result is None or same_random_id(only.call, call):
            return only

    best_first = _ranked(candidates, result, is_latest=is_latest)
    return best_first[0] if best_first else None


def _ranked(
    candidates: list[KnownCall], result: Message | None, *, is_latest: bool
) -> list[KnownCall]:
    """The candidates that a record with this result may be of, the likeliest first."""
    unanswered = [known for known in candidates if known.result is None]
    if result is None:
        return unanswered + candidates
    agreeing = [known for known in candidates if _agree(known.result, result)]
    if not is_latest:
        return agreeing + unanswered + candidates
    last_asked = [known for known in unanswered if known.span is unanswered[-1].span]
    return last_asked + agreeing


def _equal_to(call: ToolCall, known_calls: list[KnownCall]) -> list[KnownCall]:
    return [known for known in known_calls if same_call(known.call, call)]


def _sharing_random_id(call: ToolCall, known_calls: list[KnownCall]) -> list[KnownCall]:
    return [known for known in known_calls if same_random_id(known.call, call)]


def _agree(known: Message | None, result: Message) -> bool:
    """Whether two results are the same, but for one being shortened."""
    if known is None:
        return False
    return same_text(known, result) or is_shortened(known, result) or is_shortened(result, known)


def _arguments_key(call: ToolCall) -> Hashable:
    """A key that is equal for equal calls. It leaves out the arguments that cannot be hashed."""
    scalars = [item for item in call.arguments.items() if not isinstance(item[1], dict | list)]
    return call.name, frozenset(scalars)
