"""Writes that the real tool would likely reject, and that are never assumed to succeed."""

from collections.abc import Sequence
from typing import Any

from wmo_core import Json, ToolSpec
from wmo_world.assumed.cases import Case
from wmo_world.assumed.lessons import Lesson
from wmo_world.assumed.moment import Moment
from wmo_world.calls import Call, mentions
from wmo_world.rules.formulas import is_number


def is_well_formed(call: Call, tool: ToolSpec, accepted: Sequence[Json]) -> bool:
    """Whether the call fits the tool's schema, and the arguments that it has `accepted`."""
    given, declared = call.action.arguments, tool.parameters.get("properties") or {}
    required = set(tool.parameters.get("required") or ())
    if tool.inferred and accepted:
        required = set(accepted[0]).intersection(*accepted)
    if not required <= given.keys() <= set(declared).union(*accepted):
        return False
    return all(
        _fits(value, declared.get(name), [one[name] for one in accepted if name in one])
        for name, value in given.items()
        if value is not None or name in required
    )


def rests_on_known_values(case: Case, tool: ToolSpec, lesson: Lesson, moment: Moment) -> bool:
    """Whether each record that it names was shown somewhere, and each option offered somewhere."""
    calls = [*case.history, *moment.own_calls]
    shown = [
        " ".join([call.result, *call.values])
        for call in calls
        if call.is_reliable and not call.failed
    ]
    texts = [*shown, *map(str, case.records.values()), moment.request, moment.prompt]
    texts.append(moment.lessons.mentioned)
    for name, value in case.call.action.arguments.items():
        is_a_reference = name in lesson.references and isinstance(value, str | int)
        if is_a_reference and not any(mentions(text, str(value)) for text in texts):
            return False
        if isinstance(value, str) and value not in lesson.options.get(name, [value]):
            offers = (text.lower() for text in [tool.model_dump_json(), *texts])
            if not any(mentions(text, value.lower()) for text in offers):
                return False
    return True


def _fits(value: Any, schema: Any, accepted: Sequence[Any]) -> bool:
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
