"""Answer a read from another trace, where nothing contradicts that trace."""

from collections.abc import Sequence

from wmo_core import Observation, Trace
from wmo_world.assumed.answer import EVERYTHING, assumed
from wmo_world.assumed.moment import Moment
from wmo_world.assumed.versions import Version, Versions
from wmo_world.calls import Call, mentions
from wmo_world.drift import is_about_its_caller
from wmo_world.json_style import value_of
from wmo_world.records import are_of_a_kind, differing_fields, known_records, records_in
from wmo_world.replay import Replay
from wmo_world.volatile import CODE, day_in, masked

# A tool that was asked for this many different things is told which record is meant.
_MANY_RECORDS = 10


def borrowed(
    call: Call, history: Sequence[Call], moment: Moment, versions: Versions
) -> Observation | None:
    """The one version of the read that fits what this episode's start is known to be."""
    at_the_start = moment.before_any_write(moment.own_calls) + moment.before_any_write(history)
    every = versions.of(moment.lessons.wording.key(call))
    possible = [one for one in every if not _is_contradicted(one, at_the_start, moment)]
    if len(possible) > 1 and moment.now and all(version.days for version in possible):
        # A version that was seen on this day, or both before and after it, held then.
        today = moment.now.date().isoformat()
        possible = [one for one in possible if one.days[0] <= today <= one.days[1]]
    if len(possible) != 1 or is_about_its_caller(call):
        return None

    [version] = possible
    lenders = [own for start in version.starts if (own := moment.recorded.starts.named(start).own)]
    is_stable = len(every) == 1 and _are_strangers([one.trace for one in lenders], moment)
    # A call that names no record, such as get_cart(), is about its own trace's situation.
    names_its_record = bool(call.names) or versions.records.get(call.tool, 0) >= _MANY_RECORDS
    started_alike = any(_may_have_started_alike(one, at_the_start, moment) for one in lenders)
    if not is_stable and not (names_its_record and started_alike):
        return None
    guessed = versions.changing.get(call.tool) or [EVERYTHING]
    return assumed(version.observation.content, guessed, is_error=version.observation.is_error)


def _is_contradicted(version: Version, at_the_start: Sequence[Call], moment: Moment) -> bool:
    """Whether it shows a known record otherwise, or what the own trace had yet to create."""
    known = known_records(at_the_start)
    for name, record in records_in(value_of(version.observation)):
        ours = known.get(name, {})
        if are_of_a_kind(ours, record) and differing_fields(ours, record):
            return True
    return any(mentions(version.observation.content, code) for code in ids_made(moment))


def ids_made(moment: Moment) -> list[str]:
    """The ids that first appeared in the replies to the own trace's writes."""
    made, earlier = [], ""
    for call in moment.own_calls:
        earlier += " ".join(["", *call.values, ""])
        if moment.lessons.dependencies.writes(call):
            codes = CODE.findall(call.result)
            made += [code for code in codes if code[0].isalpha() and not mentions(earlier, code)]
        earlier += call.result
    return made


def _are_strangers(traces: Sequence[Trace], moment: Moment) -> bool:
    """Whether there are several, and not all of one user. Their prompts' variables tell."""
    found = [moment.lessons.info.variables_of(trace.system_prompt) or {} for trace in traces]
    personal = [tuple(value for value in one.values() if not day_in(value)) for one in found]
    shared = [values for values in zip(*personal, strict=False) if len(set(values)) == 1]
    return len(traces) > 1 and not shared


def _may_have_started_alike(lender: Replay, at_the_start: Sequence[Call], moment: Moment) -> bool:
    """Not if that trace names another starting state, or got another result to the same read."""
    own_state = moment.own.trace.metadata.get("start") if moment.own else None
    if lender.trace.metadata.get("start") != own_state:
        return False
    ours = {call.key: masked(call.result) for call in at_the_start}
    theirs = {call.key: masked(call.result) for call in moment.before_any_write(lender.calls)}
    return all(ours[key] == theirs[key] for key in ours.keys() & theirs.keys())
