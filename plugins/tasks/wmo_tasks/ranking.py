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
    """Failed traces, then unlabelled ones, then passed ones. Within each, signals decide."""
    harmless = set(miner.roles.harmless)
    found = [
        Ranked(trace, miner.label(trace), signals_in(conversation(trace), harmless))
        for trace in traces
    ]
    return sorted(found, key=lambda one: (_ORDER.index(one.label), -suspicion(one.signals)))
