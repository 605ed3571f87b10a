"""Answer a read from another trace, where nothing contradicts that trace."""

from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile

from wmo_core import Observation
from wmo_world.assumed.answer import EVERYTHING, assumed
from wmo_world.assumed.versions import Version, Versions
from wmo_world.calls import Call, mentions
from wmo_world.recorded import RecordedRung
from wmo_world.records import differing_fields, known_records, records_in
from wmo_world.volatile import CODE, masked

# A tool that was asked for this many different things is told which record is meant.
_MANY_RECORDS = 10


def borrowed(
    call: Call,
    key: bytes,
    history: Sequence[Call],
    recorded: RecordedRung,
    versions: Versions,
    now: datetime | None,
) -> Observation | None:
    """The one version of the read that fits what this episode's start is known to be."""
    own = recorded.start.own.calls if recorded.start.own else []
    at_the_start = [*_before_any_write(own, recorded), *_before_any_write(history, recorded)]
    every = versions.of(key)
    possible = [one for one in every if not _is_contradicted(one, at_the_start, own, recorded)]
    if len(possible) > 1 and now and all(version.days for version in possible):
        # A version that was seen on this day, or both before and after it, held then.
        today = now.date().isoformat()
        possible = [one for one in possible if one.days[0] <= today <= one.days[1]]
    if len(possible) != 1:
        return None
    [version] = possible
    is_stable = len(every) == 1 and len(version.starts) > 1
    # A call that names no record, such as get_cart(), is about its own trace's situation.
    names_its_record = bool(call.names) or versions.records.get(call.tool, 0) >= _MANY_RECORDS
    if not is_stable and not names_its_record:
        return None
    if not is_stable and all(_started_otherwise(s, at_the_start, recorded) for s in version.starts):
        return None
    seen = version.observation
    guessed = versions.changing.get(call.tool) or [EVERYTHING]
    return assumed(seen.content, guessed, is_error=seen.is_error)


def _before_any_write(calls: Sequence[Call], recorded: RecordedRung) -> list[Call]:
    reads = takewhile(lambda call: not recorded.learned.reach.writes(call), calls)
    return [call for call in reads if call.whole]


def _is_contradicted(
    version: Version, at_the_start: Sequence[Call], own: Sequence[Call], recorded: RecordedRung
) -> bool:
    """Whether it shows a known record otherwise, or what the own trace had yet to create."""
    known = known_records(at_the_start)
    for name, record in records_in(version.observation.value):
        if differing_fields(known.get(name, {}), record):
            return True
    earlier = ""
    for call in own:
        earlier += " ".join(call.values) + " "
        if recorded.learned.reach.writes(call):
            made = [code for code in CODE.findall(call.result) if _is_a_new_id(code, earlier)]
            if any(mentions(version.observation.content, code) for code in made):
                return True
        earlier += call.result
    return False


def _is_a_new_id(code: str, earlier: str) -> bool:
    return code[0].isalpha() and not mentions(earlier, code)


def _started_otherwise(start: str, at_the_start: Sequence[Call], recorded: RecordedRung) -> bool:
    """Whether that trace names another starting state, or got another result to the same read."""
    lender, own = recorded.starts.named(start).own, recorded.start.own
    if lender is None:
        return False
    states = {str(one.trace.metadata.get("start")) if one else "None" for one in (lender, own)}
    if len(states) > 1:
        return True
    ours = {call.key: masked(call.result) for call in at_the_start}
    theirs = _before_any_write(lender.calls, recorded)
    return any(ours.get(call.key, masked(call.result)) != masked(call.result) for call in theirs)
