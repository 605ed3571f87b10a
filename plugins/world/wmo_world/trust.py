"""How many traces must agree on a tool's result before it is replayed for another."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from wmo_world.states import Scope

_ACCURACY = 0.99
# A tool that is not trusted by default needs this many confirmed results.
_PROOF = 30
_THRESHOLDS = (1, 2, 3, 5, 8)


@dataclass
class TrackRecord:
    """Two histograms: how often a tool's result was given again, and how often it was not.

    The key is the number of traces that had agreed on the result until then. If four traces get A,
    A, A and B, then `confirmed_after` is {1: 1, 2: 1} and `contradicted_after` is {3: 1}.
    """

    confirmed_after: Counter[int] = field(default_factory=Counter)
    contradicted_after: Counter[int] = field(default_factory=Counter)

    def add_confirmation(self, agreeing_traces: int) -> None:
        self.confirmed_after[agreeing_traces] += 1

    def add_contradiction(self, agreeing_traces: int) -> None:
        self.contradicted_after[agreeing_traces] += 1


def traces_needed(
    records: Mapping[Scope, TrackRecord], *, is_trusted_by_default: bool
) -> dict[Scope, int]:
    """For each scope, the fewest agreeing traces after which the next nearly always agreed too.

    A scope in which no number is enough is left out.
    """
    needed = {}
    for scope, record in records.items():
        if scope == Scope.TOUCHING_WRITES and Scope.UNTOUCHED in records:
            # What varies in an untouched world varies after a write too.
            contradicted = record.contradicted_after + records[Scope.UNTOUCHED].contradicted_after
            record = TrackRecord(record.confirmed_after, contradicted)
        for threshold in _THRESHOLDS:
            if _is_enough(threshold, record, is_trusted_by_default=is_trusted_by_default):
                needed[scope] = threshold
                break
    return needed


def _is_enough(threshold: int, record: TrackRecord, *, is_trusted_by_default: bool) -> bool:
    """Whether a result that this many traces agree on can be believed.

    If the tool is trusted by default, one trace is believed until the tool contradicts itself, and
    three if it did so for one call only. Any other trust must be earned.
    """
    right = _count_from(threshold, record.confirmed_after)
    wrong = _count_from(threshold, record.contradicted_after)
    if right < _ACCURACY * (right + wrong):
        return False
    if right >= _PROOF:
        return True
    slipped_once = record.contradicted_after.total() == 1
    return is_trusted_by_default and (threshold == 1 or (threshold == 3 and slipped_once))


def _count_from(threshold: int, counts: Counter[int]) -> int:
    return sum(count for agreeing, count in counts.items() if agreeing >= threshold)
