"""Find the tools that look like reads, but that the traces show to have changed something."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wmo_world.calls import Call
from wmo_world.changes import repeats
from wmo_world.records import Record
from wmo_world.sampling import TraceCalls
from wmo_world.tool_names import Effect, verb_effect

_CHANGES_TO_OVERRULE_A_NAME = 3


class _RepeatedCall(NamedTuple):
    """A repeated call of the tool `reader`, and the tools that were called in between."""

    reader: str
    between: set[str]
    changed: bool


class _Suspicion(NamedTuple):
    """That the tool `writer` changes what the tool `reader` returns."""

    writer: str
    reader: str


class _ShownRecord(NamedTuple):
    """A record, and the tool that showed it."""

    tool: str
    record: Record


def hidden_writers(
    episodes: Sequence[TraceCalls], effects: Mapping[str, Effect], suspects: set[str]
) -> set[str]:
    """Those of the suspects that write."""
    known = {tool for tool in effects if effects[tool] == "write"}
    verbless = {tool for tool in suspects if verb_effect(tool) is None}
    # A name that says "read" is overruled only by more evidence, and once the others have had
    # their turn.
    repeated = _repeated_calls(episodes, known | verbless)
    writers = _sole_causes(repeated, verbless, is_strict=False)
    repeated = _repeated_calls(episodes, known | suspects)
    writers |= _sole_causes(repeated, suspects - writers, is_strict=True)
    for episode in episodes:
        if any(call.tool in verbless for call in episode.calls):
            writers |= verbless.intersection(_returning_changed_records(episode.calls, effects))
    return writers


def _repeated_calls(
    episodes: Sequence[TraceCalls], possible_writers: set[str]
) -> list[_RepeatedCall]:
    def may_write(call: Call) -> bool:
        return call.tool in possible_writers and not call.failed

    found = []
    for repeat in repeats(episodes, may_write):
        between = {call.tool for call in repeat.between}
        found.append(_RepeatedCall(repeat.after.tool, between, repeat.changed))
    return found


def _sole_causes(
    repeated: Sequence[_RepeatedCall], suspects: set[str], *, is_strict: bool
) -> set[str]:
    """The suspects that alone can explain why a repeated call got another result.

    They are found one at a time, since each explains changes that then say nothing of the rest.
    """
    writers: set[str] = set()
    while suspicions := _borne_out(repeated, suspects - writers, is_strict=is_strict):
        # A tool that changed its own result is the plainest case.
        changed_itself = [one.writer for one in suspicions if one.writer == one.reader]
        writers.add(min(changed_itself or [one.writer for one in suspicions]))
    return writers


def _borne_out(
    repeated: Sequence[_RepeatedCall], suspects: set[str], *, is_strict: bool
) -> list[_Suspicion]:
    """The suspicions with enough evidence: one change or, if strict, three and half the cases."""
    steady_readers = _steady_readers(repeated)
    changes: Counter[_Suspicion] = Counter()
    non_changes: Counter[_Suspicion] = Counter()
    for reader, between, changed in repeated:
        # The first of the two calls lies between them too, so it is suspected only if alone.
        others = between - {reader} or between
        if len(others) != 1 or not between <= suspects:
            continue
        [writer] = others
        if reader in steady_readers or (writer == reader and not is_strict):
            counts = changes if changed else non_changes
            counts[_Suspicion(writer, reader)] += 1
    if not is_strict:
        return list(changes)
    return [
        suspicion
        for suspicion, count in changes.items()
        if count >= max(_CHANGES_TO_OVERRULE_A_NAME, non_changes[suspicion])
    ]


def _steady_readers(repeated: Sequence[_RepeatedCall]) -> set[str]:
    """The tools that have repeated a result, and that never changed with nothing in between."""
    unchanged = {one.reader for one in repeated if not one.changed}
    clocks = {one.reader for one in repeated if one.changed and not one.between}
    return unchanged - clocks


def _returning_changed_records(
    calls: Sequence[Call], effects: Mapping[str, Effect]
) -> Iterator[str]:
    """The tools that gave back a record that a read had just shown, with a field changed.

    `get_pet(p1)` shows a calm pet, and `tickle(p1)` returns the same pet, cross.
    """
    first_seen: dict[str, _ShownRecord] = {}
    for call in calls:
        if effects[call.tool] == "write":
            first_seen.clear()
        elif not call.failed and isinstance(call.value, dict) and call.names:
            name = next(iter(call.names))
            first = first_seen.setdefault(name, _ShownRecord(call.tool, call.value))
            if verb_effect(first.tool) == "read" and _is_an_edit(first.record, call.value):
                yield call.tool


def _is_an_edit(old: Record, new: Record) -> bool:
    """Whether the new record has all the old fields, and some but under half of them differ."""
    if not old.keys() <= new.keys():
        return False
    differing = [field for field in old if new[field] != old[field]]
    return 0 < len(differing) < len(old) / 2
