"""Answer a read from another trace, where nothing contradicts that trace."""

from collections.abc import Sequence

from wmo_core import Observation
from wmo_world.assumed.answer import EVERYTHING, assumed
from wmo_world.assumed.episode_context import EpisodeContext
from wmo_world.assumed.versions import Version, Versions
from wmo_world.calls import Call, mentions
from wmo_world.drift import is_about_its_caller
from wmo_world.json_style import value_of
from wmo_world.records import are_of_a_kind, differing_fields, known_records, records_in
from wmo_world.replay import Replay
from wmo_world.volatile import day_in, masked

# A tool that was asked for this many different things is told which record is meant.
_MANY_RECORDS = 10


def borrowed(
    call: Call, history: Sequence[Call], episode: EpisodeContext, versions: Versions
) -> Observation | None:
    """The one version of the read that fits what this episode's start is known to be."""
    opening_reads = episode.before_any_write(episode.own_calls) + episode.before_any_write(history)
    every = versions.of(episode.knowledge.normaliser.key(call))
    possible = _possible_versions(every, opening_reads, episode)
    if len(possible) != 1 or is_about_its_caller(call):
        return None

    [version] = possible
    other_traces = _traces_that_saw(version, episode)
    is_the_same_for_all = len(every) == 1 and _are_of_different_users(other_traces, episode)
    if not is_the_same_for_all:
        # A call that names no record, such as get_cart(), is about its own trace's situation.
        if not call.names and versions.records.get(call.tool, 0) < _MANY_RECORDS:
            return None
        if not any(
            _may_have_started_alike(other, opening_reads, episode) for other in other_traces
        ):
            return None
    guessed = versions.changing.get(call.tool) or [EVERYTHING]
    return assumed(version.observation.content, guessed, is_error=version.observation.is_error)


def _possible_versions(
    versions: Sequence[Version], opening_reads: Sequence[Call], episode: EpisodeContext
) -> list[Version]:
    """Those that nothing contradicts. Of several, those that held on the episode's day."""
    possible = [one for one in versions if not _is_contradicted(one, opening_reads, episode)]
    if len(possible) > 1 and episode.now and all(version.days for version in possible):
        today = episode.now.date().isoformat()
        return [version for version in possible if version.held_on(today)]
    return possible


def _is_contradicted(
    version: Version, opening_reads: Sequence[Call], episode: EpisodeContext
) -> bool:
    """Whether it shows a known record otherwise, or what the own trace had yet to create."""
    known = known_records(opening_reads)
    for name, record in records_in(value_of(version.observation)):
        ours = known.get(name, {})
        if are_of_a_kind(ours, record) and differing_fields(ours, record):
            return True
    return any(mentions(version.observation.content, code) for code in episode.ids_created)


def _traces_that_saw(version: Version, episode: EpisodeContext) -> list[Replay]:
    traces = [episode.recorded.starts.named(start).own_trace for start in version.starts]
    return [trace for trace in traces if trace is not None]


def _are_of_different_users(other_traces: Sequence[Replay], episode: EpisodeContext) -> bool:
    """Whether there are several, and no variable of their prompts but a date is the same in all."""
    if len(other_traces) < 2:
        return False
    personal_values = []
    for other in other_traces:
        variables = episode.knowledge.info.variables_of(other.trace.system_prompt) or {}
        personal_values.append([value for value in variables.values() if not day_in(value)])
    return all(len(set(values)) > 1 for values in zip(*personal_values, strict=False))


def _may_have_started_alike(
    other: Replay, opening_reads: Sequence[Call], episode: EpisodeContext
) -> bool:
    """Not if that trace names another starting state, or got another result to the same read."""
    own_state = episode.own_trace.trace.metadata.get("start") if episode.own_trace else None
    if other.trace.metadata.get("start") != own_state:
        return False
    ours = {call.key: masked(call.result) for call in opening_reads}
    theirs = {call.key: masked(call.result) for call in episode.before_any_write(other.calls)}
    return all(ours[key] == theirs[key] for key in ours.keys() & theirs.keys())
