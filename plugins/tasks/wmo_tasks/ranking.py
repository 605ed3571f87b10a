"""Put a world's traces in order, with the likeliest failure first."""

from collections.abc import Sequence
from typing import NamedTuple

from wmo_core import Trace
from wmo_tasks.labelling import Label
from wmo_tasks.mining import Miner
from wmo_tasks.suspects import Signal, signals_in, suspicion
from wmo_tasks.traces import conversation

_ORDER: tuple[Label, ...] = ("failed", "unlabelled", "passed")


class Ranked(NamedTuple):
    """A trace, with its label and the signs in it that something went wrong."""

    trace: Trace
    label: Label
    signals: list[Signal]


def ranked(miner: Miner, traces: Sequence[Trace]) -> list[Ranked]:
    """Failed traces, then unlabelled ones, then passed ones. Within each, signals decide.

    Of two with equal signals, the longer had more room to go wrong.
    """
    harmless = set(miner.roles.harmless)
    found = []
    for trace in traces:
        signals = signals_in(conversation(trace), harmless, prompt=trace.system_prompt)
        found.append(Ranked(trace, miner.label(trace), signals))
    return sorted(found, key=_rank)


def _rank(one: Ranked) -> tuple[int, float, int]:
    return _ORDER.index(one.label), -suspicion(one.signals), -len(one.trace.messages)
