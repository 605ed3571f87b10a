"""Learn whether each tool reads, writes, or does neither."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from wmo_core import ToolSpec
from wmo_world.calls import Call, last_word, leaves, without_values, words
from wmo_world.free_text import is_an_explanation
from wmo_world.hidden_writes import hidden_writers
from wmo_world.sampling import TraceCalls, all_calls
from wmo_world.tool_names import (
    PROGRAM_ARGUMENTS,
    SHELL_COMMANDS,
    Effect,
    described_effect,
    verb_effect,
)

_MANY_IDS = 5
# These ids name the call itself, and not a record that it made.
_IDS_OF_A_CALL = {("request", "id"), ("trace", "id")}
_DONE = re.compile(r"\b(ok|done|sent|true|success\w*|\w{3,}ed)\b", re.I)
_REPORT = re.compile(r"\b(successfully (?P<verb>\w+ed)|(?P<first>\w+ed) successfully)\b", re.I)
_LOOKING = ("fetched", "retrieved", "loaded", "listed", "searched", "checked", "queried", "matched")
_SQL_WRITE = re.compile(
    r"\s*(insert\s+into|update\s+\S+\s+set|delete\s+from|(create|drop|alter)\s+table)\b", re.I
)


def learn_effects(
    specs: Sequence[ToolSpec], episodes: Sequence[TraceCalls], declared: Mapping[str, Effect]
) -> dict[str, Effect]:
    """What is declared, else evidence of a write, else what the name and the results suggest."""
    successes: dict[str, list[Call]] = defaultdict(list)
    for call in all_calls(episodes):
        if not call.failed:
            successes[call.tool].append(call)
    effects: dict[str, Effect] = {}
    for spec in specs:
        effects[spec.name] = declared.get(spec.name) or _likely_effect(spec, successes[spec.name])
    suspects = {tool for tool in effects if effects[tool] != "write" and tool not in declared}
    for tool in hidden_writers(episodes, effects, suspects):
        effects[tool] = "write"
    return effects


def runs_programs(call: Call) -> bool:
    """Whether the call carries a shell command or a statement, which may change anything."""
    return any(_is_a_program(field, str(value)) for field, value in leaves(call.action.arguments))


def _is_a_program(field: str, text: str) -> bool:
    first_word, space, _ = text.partition(" ")
    if field in PROGRAM_ARGUMENTS and (space or text in SHELL_COMMANDS):
        return True
    if space and first_word in SHELL_COMMANDS:
        return True
    return _SQL_WRITE.match(text) is not None


def _likely_effect(tool: ToolSpec, calls: Sequence[Call]) -> Effect:
    """What the tool's name and its successful calls suggest. The first sign decides."""
    if not calls:
        return described_effect(tool) or "write"
    verb = verb_effect(tool.name)
    if verb != "read" and any(map(runs_programs, calls)):
        return "write"
    if any(map(_holds_an_sql_write, calls)):
        return "write"
    if verb != "write" and not any(call.result.strip() for call in calls):
        return "none"
    if verb is None and (_takes_a_reason(tool) or all(map(_reports_an_act, calls))):
        return "write"
    if described := described_effect(tool):
        return described
    if _only_acknowledges(calls) or _creates_records(calls):
        return "write"
    return "read"


def _holds_an_sql_write(call: Call) -> bool:
    return any(map(_SQL_WRITE.match, call.values))


def _takes_a_reason(tool: ToolSpec) -> bool:
    """Whether an argument says why. Nobody gives a reason for a look-up."""
    return any(map(is_an_explanation, tool.parameters.get("properties") or ()))


def _reports_an_act(call: Call) -> bool:
    """Whether the result says that something was done, and not just looked up."""
    verb = _opening_verb(call) or _verb_of_success(call)
    if verb:
        return verb not in _LOOKING
    return _reports_an_argument(call)


def _opening_verb(call: Call) -> str:
    """The tool's own verb in the past tense, as in "Raised the limit" from raise_limit."""
    if isinstance(call.value, dict | list):
        return ""
    verb = next(iter(words(call.tool)), "")
    opening = next(iter(words(call.result[:40])), "")
    is_its_past = len(verb) > 2 and opening.startswith(verb[:-1]) and opening.endswith("ed")
    return opening if is_its_past else ""


def _verb_of_success(call: Call) -> str:
    """The verb in "successfully waived" or "waived successfully"."""
    report = _REPORT.search(call.result, 0, 200)
    return (report["verb"] or report["first"]).lower() if report else ""


def _reports_an_argument(call: Call) -> bool:
    """Whether an argument comes back under a verb, as in `{"added": 2}` for a call that gave 2."""
    if not isinstance(call.value, dict):
        return False
    arguments = call.action.arguments
    for field, value in call.value.items():
        is_a_verb = field.endswith("ed") and field not in _LOOKING and field not in arguments
        if is_a_verb and value in arguments.values():
            return True
    return False


def _only_acknowledges(calls: Sequence[Call]) -> bool:
    """Whether the results are one text around the arguments, as "Sent to ana" and "Sent to bo"."""
    texts = {without_values(call.result, call.values) for call in calls}
    if len(texts) > 1:
        return False
    calls_differ = len({call.key for call in calls}) > 1
    return calls_differ or _DONE.search(texts.pop()[:80]) is not None


def _creates_records(calls: Sequence[Call]) -> bool:
    """Whether each result is the arguments under an id of its own.

    That takes free text among the arguments, or several calls that never shared an id.
    """
    ids = [_new_ids(call) for call in calls]
    if not all(ids):
        return False
    if all(map(_holds_several_words, calls)):
        return True
    return len(ids) >= _MANY_IDS and len(set(ids)) == len(ids)


def _holds_several_words(call: Call) -> bool:
    return any(" " in value for value in call.values)


def _new_ids(call: Call) -> tuple[str, ...]:
    """The ids that the result adds, if it gives back all of two or more arguments."""
    record, given = call.value, call.action.arguments
    if not isinstance(record, dict) or len(given) < 2:
        return ()
    if any(record.get(name) != given[name] for name in given):
        return ()
    added = [field for field in record if field not in given and words(field) not in _IDS_OF_A_CALL]
    return tuple(str(record[field]) for field in added if last_word(field) == "id")
