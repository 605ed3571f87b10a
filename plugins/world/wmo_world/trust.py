"""How many traces must agree on a tool's result before it is replayed for another."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from wmo_world.states import Scope

_ACCURACY = 0.99
# Trust that is not presumed takes this many confirmed results.
_PROOF = 30
_THRESHOLDS = (1, 2, 3, 5, 8)


@dataclass
class TrackRecord:
    """How often a tool's result was given again, and how often not.

    Both are counted by the number of traces that had agreed on the result until then.
    """

    confirmed: Counter[int] = field(default_factory=Counter)
    contradicted: Counter[int] = field(default_factory=Counter)


def traces_needed(records: Mapping[Scope, TrackRecord], *, is_presumed: bool) -> dict[Scope, int]:
    """For each scope, the fewest agreeing traces after which the next nearly always agreed too.

    A scope in which no number is enough is left out.
    """
    needed = {}
    for scope, record in records.items():
        if scope == Scope.TOUCHING_WRITES and Scope.UNTOUCHED in records:
            # What varies in an untouched world varies after a write too.
            contradicted = record.contradicted + records[Scope.UNTOUCHED].contradicted
            record = TrackRecord(record.confirmed, contradicted)
        for threshold in _THRESHOLDS:
            if _is_enough(threshold, record, is_presumed=is_presumed):
                needed[scope] = threshold
                break
    return needed


def _is_enough(threshold: int, record: TrackRecord, *, is_presumed: bool) -> bool:
    """Whether a result that this many traces agree on can be believed.

    If the tool is presumed steady, one trace is believed until the tool contradicts itself, and
    three if it did so for one call only. Any other trust must be earned.
    """
    right = _count_from(threshold, record.confirmed)
    wrong = _count_from(threshold, record.contradicted)
    if right < _ACCURACY * (right + wrong):
        return False
    if right >= _PROOF:
        return True
    slipped_once = record.contradicted.total() == 1
    return is_presumed and (threshold == 1 or (threshold == 3 and slipped_once))


def _count_from(threshold: int, counts: Counter[int]) -> int:
    return sum(count for agreeing, count in counts.items() if agreeing >= threshold)
