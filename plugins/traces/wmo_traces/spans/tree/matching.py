"""Give each tool span to the call that a model asked for."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import chain
from math import inf

from wmo_traces.spans.tree.calls import (
    Exchange,
    absorb,
    is_shortened,
    same_call,
    same_id,
    same_tool,
    says,
)
from wmo_traces.spans.tree.parts import Execution

Rule = Callable[[Exchange, Execution], bool]
_REACH = 200  # calls; a span is looked for near its time, so that a long session stays quick
_TWIN_REACH = 20


def match(exchanges: Sequence[Exchange], executions: Sequence[Execution]) -> list[Execution]:
    """Return the executions that no model asked for. Surer evidence claims its calls first."""
    free, left = sorted(exchanges, key=_asked_at), list(executions)
    has_ids = any(execution.call.id for execution in left)
    has_inputs = any(execution.has_input for execution in left)
    has_results = any(exchange.result for exchange in free)
    for rule, can_hold in (
        (_by_id_and_arguments, has_ids),
        (_by_id, has_ids),
        (_by_arguments_and_result, has_inputs and has_results),
        (_by_arguments, has_inputs),
        (_by_result, has_results),
        (_by_name, True),
    ):
        if can_hold and free:
            left = [execution for execution in left if not _claims(execution, free, rule)]
    unasked = _without_twins(executions, left)
    for exchange in exchanges:
        _settle(exchange)
    return unasked


def _asked_at(exchange: Exchange) -> int:
    return exchange.asker.start


def _claims(execution: Execution, free: list[Exchange], rule: Rule) -> bool:
    """Try the last reply before the tool started, then earlier ones, then later views."""
    start = execution.span.start
    after = bisect_right(free, start, key=_asked_at)
    last = after and bisect_left(free, _asked_at(free[after - 1]), key=_asked_at)
    earlier = reversed(range(max(last - _REACH, 0), last))
    for index in chain(range(last, after), earlier, range(after, min(after + _REACH, len(free)))):
        exchange = free[index]
        # A call whose result a model had already seen was an earlier one, however alike.
        in_time = exchange.answered_by >= start or same_id(exchange.call, execution.call)
        if in_time and rule(exchange, execution):
            free.pop(index).execution = execution
            return True
    return False


def _without_twins(executions: Sequence[Execution], unclaimed: list[Execution]) -> list[Execution]:
    """With no id, equal calls that overlap are one only if the model asked for one."""
    spare, kept = set(unclaimed), list[Execution]()
    for index, execution in enumerate(executions):
        if execution in spare:
            near = executions[max(index - _TWIN_REACH, 0) : index + _TWIN_REACH]
            others = [other for other in near if other not in spare]
            others += [
                other for other in kept[-_TWIN_REACH:] if same_id(other.call, execution.call)
            ]
            if twin := next((other for other in others if _are_twins(other, execution)), None):
                absorb(twin, execution)
            else:
                kept.append(execution)
    return kept


def _by_id_and_arguments(exchange: Exchange, execution: Execution) -> bool:
    return _by_id(exchange, execution) and same_call(exchange.call, execution.call)


def _by_id(exchange: Exchange, execution: Execution) -> bool:
    asked, ran = exchange.call, execution.call
    if not ran.id or asked.id != ran.id:
        return False
    # A span that does not name its tool has a name of its own, such as that of a function.
    agree = not execution.has_input or asked.arguments == ran.arguments
    return agree or same_id(asked, ran) or same_tool(asked.name, ran.name)


def _by_arguments_and_result(exchange: Exchange, execution: Execution) -> bool:
    return says(exchange.result, execution.result) and _by_arguments(exchange, execution)


def _by_arguments(exchange: Exchange, execution: Execution) -> bool:
    return execution.has_input and same_call(exchange.call, execution.call)


def _by_result(exchange: Exchange, execution: Execution) -> bool:
    return says(exchange.result, execution.result) and _by_name(exchange, execution)


def _by_name(exchange: Exchange, execution: Execution) -> bool:
    """A framework may add, drop or convert arguments.

    Other values mean another call, unless this one was answered and has no span of its own.
    """
    asked, ran = exchange.call, execution.call
    if (asked.id and ran.id and asked.id != ran.id) or not same_tool(asked.name, ran.name):
        return False
    if exchange.answered_by < inf or says(exchange.result, execution.result):
        return True
    shared = asked.arguments.keys() & ran.arguments.keys()
    return all(_alike(asked.arguments[key], ran.arguments[key]) for key in shared)


def _alike(one: object, other: object) -> bool:
    converted = type(one) is not type(other) or isinstance(one, dict | list)
    return one == other or converted


def _are_twins(one: Execution, other: Execution) -> bool:
    """Whether two instrumentations recorded one call side by side."""
    if not (one.span.overlaps(other.span) and same_tool(one.call.name, other.call.name)):
        return False
    if one.has_input and other.has_input:
        return same_call(one.call, other.call)
    return same_id(one.call, other.call) or says(one.result, other.result)


def _settle(exchange: Exchange) -> None:
    """What the model wrote and saw stands. The tool's span fills in what is missing or cut."""
    if (execution := exchange.execution) is None:
        return
    asked, ran, seen = exchange.call, execution.call, exchange.result
    asked.name, asked.id = asked.name or ran.name, asked.id or ran.id
    if ran.arguments and not asked.arguments:
        asked.arguments, asked.unparsed = ran.arguments, None
    if seen is None or is_shortened(seen, execution.result):
        exchange.result = execution.result
    elif execution.result and execution.result.is_error:
        seen.is_error = True
