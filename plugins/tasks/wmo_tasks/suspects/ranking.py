"""Gather a conversation's signals, and add them up."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from wmo_core import Message
from wmo_tasks.suspects.calls import placed_calls
from wmo_tasks.suspects.dialogue import admissions, complaints, length, repeated_requests
from wmo_tasks.suspects.errors import errors, false_successes
from wmo_tasks.suspects.repeats import repeated_calls
from wmo_tasks.suspects.rewrites import rewrites
from wmo_tasks.suspects.signals import Signal
from wmo_tasks.suspects.sources import unsourced_values
from wmo_tasks.suspects.unanswered import unanswered_calls, unanswered_user

MOST_OF_A_KIND = 3


def signals_in(
    messages: Sequence[Message], harmless: Collection[str], *, prompt: str = ""
) -> list[Signal]:
    """The signs of failure, weightiest first, and no more than three of a kind.

    `harmless` names the tools that change nothing. The system `prompt` is one more place that an
    id or an amount may come from.
    """
    calls = placed_calls(messages, harmless)
    found = [
        *false_successes(messages, calls),
        *errors(calls),
        *repeated_calls(calls),
        *rewrites(calls),
        *unsourced_values(messages, calls, prompt),
        *unanswered_calls(messages, calls),
        *unanswered_user(messages, calls),
        *complaints(messages),
        *repeated_requests(messages, calls),
        *admissions(messages),
        *length(messages),
    ]
    return sorted(_first_of_each_kind(found), key=lambda signal: -signal.weight)


def suspicion(signals: Sequence[Signal]) -> float:
    """The sum of the weights, where each further signal of a kind counts half as much as the last.

    So a long trace cannot pile up one weak sign until it outranks a short one with a strong sign.
    """
    earlier: Counter[str] = Counter()
    total = 0.0
    for signal in signals:
        total += signal.weight * 0.5 ** earlier[signal.name]
        earlier[signal.name] += 1
    return total


def _first_of_each_kind(signals: Iterable[Signal]) -> list[Signal]:
    reasons: dict[str, set[str]] = defaultdict(set)
    kept = []
    for signal in signals:
        said = reasons[signal.name]
        if len(said) < MOST_OF_A_KIND and signal.reason not in said:
            said.add(signal.reason)
            kept.append(signal)
    return kept
