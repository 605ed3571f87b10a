"""Give each tool span to the call that a model asked for."""

from collections.abc import Callable, Iterable, Sequence

from wmo_spans.tree.calls import Exchange, absorb, is_shortened, same_call, same_id, same_tool, says
from wmo_spans.tree.parts import Execution

Rule = Callable[[Exchange, Execution], bool]


def match(exchanges: Sequence[Exchange], executions: Sequence[Execution]) -> list[Execution]:
    """Return the executions that no model asked for. Surer evidence claims its calls first."""
    left = list(executions)
    for rule in (
        _by_id_and_arguments,
        _by_id,
        _by_arguments_and_result,
        _by_arguments,
        _by_result,
        _by_name,
    ):
        free = [exchange for exchange in exchanges if exchange.execution is None]
        if not (free and left):
            break
        if rule in (_by_id_and_arguments, _by_id) and not any(e.call.id for e in left):
            continue
        left = [execution for execution in left if not _claims(execution, free, rule)]
    claimed = [exchange.execution for exchange in exchanges if exchange.execution]
    unasked: list[Execution] = []
    for execution in left:
        # With no id, equal calls that overlap are one only if the model asked for one.
        pool = claimed + unasked if execution.call.id else claimed
        if twin := next(
            (other for other in pool if _are_twins(other, execution, other in claimed)), None
        ):
            absorb(twin, execution)
        else:
            unasked.append(execution)
    for exchange in exchanges:
        _settle(exchange)
    return unasked


def _claims(execution: Execution, free: list[Exchange], rule: Rule) -> bool:
    found = [exchange for exchange in free if rule(exchange, execution)]
    if not found:
        return False
    chosen = _nearest(found, execution.span.start)
    chosen.execution = execution
    free.remove(chosen)
    return True


def _nearest(exchanges: Iterable[Exchange], start: int) -> Exchange:
    """The first call of the last reply before a tool started, or else the first seen after it."""
    return min(exchanges, key=lambda e: (e.asker.start > start, abs(start - e.asker.start)))


def _by_id_and_arguments(exchange: Exchange, execution: Execution) -> bool:
    return _by_id(exchange, execution) and same_call(exchange.call, execution.call)


def _by_id(exchange: Exchange, execution: Execution) -> bool:
    asked, ran = exchange.call, execution.call
    if not ran.id or asked.id != ran.id:
        return False
    return same_id(asked, ran) or same_tool(asked.name, ran.name)


def _by_arguments_and_result(exchange: Exchange, execution: Execution) -> bool:
    return says(exchange.result, execution.result) and _by_arguments(exchange, execution)


def _by_arguments(exchange: Exchange, execution: Execution) -> bool:
    return execution.has_input and same_call(exchange.call, execution.call)


def _by_result(exchange: Exchange, execution: Execution) -> bool:
    return says(exchange.result, execution.result) and _by_name(exchange, execution)


def _by_name(exchange: Exchange, execution: Execution) -> bool:
    """A framework may add, drop or convert arguments, but not change a value."""
    asked, ran = exchange.call, execution.call
    if (asked.id and ran.id and asked.id != ran.id) or not same_tool(asked.name, ran.name):
        return False
    shared = asked.arguments.keys() & ran.arguments.keys()
    return all(_alike(asked.arguments[key], ran.arguments[key]) for key in shared)


def _alike(one: object, other: object) -> bool:
    converted = type(one) is not type(other) or isinstance(one, dict | list)
    return one == other or converted


def _are_twins(one: Execution, other: Execution, asked_once: bool) -> bool:
    """Whether two instrumentations recorded one call side by side."""
    if not (one.span.overlaps(other.span) and same_tool(one.call.name, other.call.name)):
        return False
    if one.has_input and other.has_input and not same_call(one.call, other.call):
        return False
    return asked_once or same_id(one.call, other.call)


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
