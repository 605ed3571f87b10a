"""Writes that the real tool would likely reject, and that are never assumed to succeed."""

from collections.abc import Sequence
from typing import Any

from wmo_core import Json, ToolSpec
from wmo_world.assumed.cases import Case
from wmo_world.assumed.episode_context import EpisodeContext
from wmo_world.assumed.profiles import WriteProfile
from wmo_world.calls import Call, mentions
from wmo_world.rules.formulas import is_number


def is_well_formed(call: Call, tool: ToolSpec, accepted: Sequence[Json]) -> bool:
    """Whether the call fits the tool's schema, and the arguments that it has `accepted`."""
    given = call.action.arguments
    declared = tool.parameters.get("properties") or {}
    required = set(tool.parameters.get("required") or ())
    if tool.inferred and accepted:
        required = set(accepted[0]).intersection(*accepted)
    known = set(declared).union(*accepted)
    if required - given.keys() or given.keys() - known:
        return False
    for name, value in given.items():
        if value is None and name not in required:
            continue
        accepted_values = [arguments[name] for arguments in accepted if name in arguments]
        if not _fits(value, declared.get(name), accepted_values):
            return False
    return True


def rests_on_known_values(
    case: Case, tool: ToolSpec, profile: WriteProfile, episode: EpisodeContext
) -> bool:
    """Whether each record that it names is in a known text, and each option is offered."""
    texts = _known_texts(case, episode)
    for name, value in case.call.action.arguments.items():
        is_a_reference = name in profile.references and isinstance(value, str | int)
        if is_a_reference and not any(mentions(text, str(value)) for text in texts):
            return False
        options = profile.options.get(name)
        if options and isinstance(value, str) and value not in options:
            offers = [tool.model_dump_json(), *texts]
            if not any(mentions(text.lower(), value.lower()) for text in offers):
                return False
    return True


def _known_texts(case: Case, episode: EpisodeContext) -> list[str]:
    """Everywhere that a value could have come from: calls, records, the user and the prompt."""
    calls = [*case.history, *episode.own_calls]
    worked = [call for call in calls if call.is_reliable and not call.failed]
    call_texts = [" ".join([call.result, *call.values]) for call in worked]
    records = map(str, case.records.values())
    elsewhere = episode.knowledge.sampled_text
    return [*call_texts, *records, episode.request, episode.prompt, elsewhere]


def _fits(value: Any, schema: Any, accepted: Sequence[Any]) -> bool:
    """Whether the value is in the schema's enum, and has a type and a sign that were accepted."""
    choices = schema.get("enum") if isinstance(schema, dict) else None
    if choices and value not in choices:
        return False
    kinds = {_kind(one) for one in accepted if one is not None}
    if kinds and _kind(value) not in kinds:
        return False
    is_negative = is_number(value) and value < 0
    return not is_negative or any(is_number(one) and one < 0 for one in accepted)


def _kind(value: Any) -> type:
    return float if is_number(value) else type(value)
