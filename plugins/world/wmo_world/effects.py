"""Learn whether each tool reads, writes, or does neither."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from wmo_core import ToolSpec
from wmo_world.calls import Call, leaves, words
from wmo_world.changes import repeats
from wmo_world.free_text import is_an_explanation
from wmo_world.sampling import TraceCalls
from wmo_world.tool_names import (
    _PROGRAM,
    _SHELL,
    Effect,
    described_effect,
    verb_effect,
)

_MANY_IDS = 5
_OF_A_CALL = {("request", "id"), ("trace", "id")}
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
    done: dict[str, list[Call]] = defaultdict(list)
    for _, episode in episodes:
        for call in episode:
            if not call.failed:
                done[call.tool].append(call)
    tools = [spec.name for spec in specs]
    effects = {s.name: declared.get(s.name) or _likely_effect(s, done[s.name]) for s in specs}
    open_to_doubt = {t for t in tools if effects[t] != "write" and t not in declared}
    writers = _changed_a_read(episodes, effects, open_to_doubt)
    writers |= _changed_a_record(episodes, effects, open_to_doubt)
    return effects | dict.fromkeys(writers, "write")


def runs_programs(call: Call) -> bool:
    """Whether the call carries a shell command or a statement, whose reach nobody can tell."""
    return any(
        (field in _PROGRAM and (" " in text or text in _SHELL))
        or (" " in text and text.partition(" ")[0] in _SHELL)
        or _SQL_WRITE.match(text)
        for field, value in leaves(call.action.arguments)
        if (text := str(value))
    )


def _likely_effect(tool: ToolSpec, calls: Sequence[Call]) -> Effect:
    verb = verb_effect(tool.name)
    if verb != "read" and any(map(runs_programs, calls)):
        return "write"
    if any(_SQL_WRITE.match(value) for call in calls for value in call.values):
        return "write"
    if calls and verb != "write" and not any(call.result.strip() for call in calls):
        return "none"
    # Nobody gives a reason for a look-up.
    is_explained = any(map(is_an_explanation, tool.parameters.get("properties") or ()))
    if verb is None and calls and (is_explained or all(map(_reports_an_act, calls))):
        return "write"
    if (suggested := described_effect(tool)) or not calls:
        return suggested or "write"
    # What is left of a result once the arguments are taken out is what the tool told.
    told = {_without_arguments(call) for call in calls}
    if len(told) == 1 and (len({call.key for call in calls}) > 1 or _DONE.search(min(told)[:80])):
        return "write"
    return "write" if _files_records(calls) else "read"


def _reports_an_act(call: Call) -> bool:
    """Whether the result says what was done.

    "Raised the limit" does so for raise_limit, and `{"added": 2}` for a call that gave the 2.
    """
    verb, opening = ("".join(words(text)[:1]) for text in (call.tool, call.result[:40]))
    is_prose = not isinstance(call.value, dict | list)
    if is_prose and opening.endswith("ed") and len(verb) > 2 and opening.startswith(verb[:-1]):
        return opening not in _LOOKING
    if report := _REPORT.search(call.result, 0, 200):
        return (report["verb"] or report["first"]).lower() not in _LOOKING
    given = list(call.action.arguments.values())
    return isinstance(call.value, dict) and any(
        field.endswith("ed") and field not in (*_LOOKING, *call.action.arguments) and value in given
        for field, value in call.value.items()
    )


def _files_records(calls: Sequence[Call]) -> bool:
    """Whether each result is the arguments under an id of its own.

    That takes free text among the arguments, or several calls that never shared an id.
    """
    ids = [_filed_under(call) for call in calls]
    are_wordy = all(any(" " in value for value in call.values) for call in calls)
    return all(ids) and (are_wordy or len(set(ids)) == len(ids) >= _MANY_IDS)


def _filed_under(call: Call) -> tuple[str, ...]:
    record, given = call.value, call.action.arguments
    if not isinstance(record, dict) or len(given) < 2:
        return ()
    if any(record.get(name) != given[name] for name in given):
        return ()
    added = [field for field in record if field not in given and words(field) not in _OF_A_CALL]
    return tuple(str(record[field]) for field in added if words(field)[-1:] == ("id",))


def _without_arguments(call: Call) -> str:
    text = call.result
    for value in sorted(call.values, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "", text) if value in text else text
    return text


def _changed_a_read(
    episodes: Sequence[TraceCalls], effects: Mapping[str, Effect], doubted: set[str]
) -> set[str]:
    """Tools that alone can explain why a repeated call got another result."""
    writers: set[str] = set()
    unnamed = {tool for tool in doubted if verb_effect(tool) is None}
    # A name that says "read" is overruled only by more evidence, and once the others have had
    # their turn.
    for suspects, needed in ((unnamed, 1), (doubted, 3)):
        active = suspects | {tool for tool in effects if effects[tool] == "write"}
        found = [
            (repeat.after.tool, {call.tool for call in repeat.between}, repeat.changed)
            for repeat in repeats(episodes, partial(_is_done_by, active))
        ]
        # A call that changed with nothing in between is a clock, and accuses nobody.
        clocks = {reader for reader, between, changed in found if changed and not between}
        steady = {reader for reader, _, changed in found if not changed}
        while True:
            alone: Counter[tuple[str, str, bool]] = Counter()
            for reader, between, changed in found:
                # The repeated call lies between its own twins, so it is suspected only if alone.
                others = between - {reader} or between
                believed = reader in steady - clocks or (others == {reader} and needed == 1)
                if believed and len(others) == 1 and between <= suspects - writers:
                    alone[min(others), reader, changed] += 1
            guilty = [
                (tool != reader, tool)
                for (tool, reader, changed), count in alone.items()
                if changed
                and count >= needed
                and (needed == 1 or count >= alone[tool, reader, False])
            ]
            if not guilty:
                break
            writers.add(min(guilty)[1])
    return writers


def _is_done_by(tools: set[str], call: Call) -> bool:
    return call.tool in tools and not call.failed


def _changed_a_record(
    episodes: Sequence[TraceCalls], effects: Mapping[str, Effect], doubted: set[str]
) -> set[str]:
    """Tools that gave back a record that another tool had just shown, with a field changed."""
    writers = set()
    unnamed = {tool for tool in doubted if verb_effect(tool) is None}
    for _, episode in episodes:
        if not any(call.tool in unnamed for call in episode):
            continue
        shown: dict[str, tuple[str, dict[str, Any]]] = {}
        for call in episode:
            record = call.value
            if effects[call.tool] == "write":
                shown.clear()
            elif not call.failed and isinstance(record, dict) and call.names:
                name = next(iter(call.names))
                tool, old = shown.setdefault(name, (call.tool, record))
                differ = sum(record.get(field) != value for field, value in old.items())
                alike = old.keys() <= record.keys() and 2 * differ < len(old) and old != record
                if alike and differ and call.tool in unnamed and verb_effect(tool) == "read":
                    writers.add(call.tool)
    return writers
