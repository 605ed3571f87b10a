"""Learn whether each tool reads, writes, or does neither."""

import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, Literal

from wmo_world.calls import Call, leaves, value_of, words
from wmo_world.changes import Episode, repeats

Effect = Literal["read", "write", "none"]

_LISTS = tomllib.loads(files("wmo_world").joinpath("verbs.toml").read_text(encoding="utf-8"))
_READ, _WRITE, _CREATE, _REMOVE, _PROGRAM = (
    frozenset(_LISTS[name].split()) for name in ("read", "write", "create", "remove", "program")
)
_SQL_WRITE = re.compile(
    r"\s*(insert\s+into|update\s+\S+\s+set|delete\s+from|(create|drop|alter)\s+table)\b", re.I
)


def learn_effects(
    tools: Sequence[str], episodes: Sequence[Episode], declared: Mapping[str, Effect]
) -> dict[str, Effect]:
    """What is declared, else evidence of a write, else what the name and the results suggest."""
    done: dict[str, list[Call]] = defaultdict(list)
    for episode in episodes:
        for call in episode:
            if not call.failed:
                done[call.tool].append(call)
    effects = {tool: declared.get(tool) or _likely_effect(tool, done[tool]) for tool in tools}
    open_to_doubt = {t for t in tools if effects[t] != "write" and t not in declared}
    writers = _changed_a_read(episodes, effects, open_to_doubt)
    writers |= _changed_a_record(episodes, effects, open_to_doubt)
    return effects | dict.fromkeys(writers, "write")


def verb_effect(tool: str) -> Effect | None:
    """What the first verb in the name suggests."""
    for word in words(tool):
        if word in _READ:
            return "write" if {"or", "and", "in", "out"} & set(words(tool)[1:2]) else "read"
        if word in _WRITE:
            return "write"
    return None


def creates(tool: str) -> bool:
    return verb_effect(tool) != "read" and not _CREATE.isdisjoint(words(tool))


def removes(tool: str) -> bool:
    return not _REMOVE.isdisjoint(words(tool))


def runs_programs(call: Call) -> bool:
    """Whether the call carries a shell command or a statement, whose reach nobody can tell."""
    return any(
        field in _PROGRAM or _SQL_WRITE.match(str(value))
        for field, value in leaves(call.action.arguments)
    )


def _likely_effect(tool: str, calls: Sequence[Call]) -> Effect:
    verb = verb_effect(tool)
    if any(map(runs_programs, calls)):
        return "write"
    if calls and verb != "write" and not any(call.result.strip() for call in calls):
        return "none"
    if verb or not calls:
        return verb or "write"
    # What is left of a result once the arguments are taken out is what the tool told.
    told = {_without_arguments(call) for call in calls}
    asked = {call.key for call in calls}
    brief = len(told) == 1 and (len(asked) > 1 or len(re.findall(r"\w+", min(told))) < 8)
    return "write" if brief else "read"


def _without_arguments(call: Call) -> str:
    text = call.result
    for value in sorted(call.values, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "", text) if value in text else text
    return text


def _changed_a_read(
    episodes: Sequence[Episode], effects: Mapping[str, Effect], doubted: set[str]
) -> set[str]:
    """Tools that alone can explain why a repeated call got another result."""

    def may_write(call: Call) -> bool:
        return not call.failed and (effects[call.tool] == "write" or call.tool in unnamed)

    unnamed = {tool for tool in doubted if verb_effect(tool) is None}
    writers: set[str] = set()
    # A name that says "read" is overruled only by what is left once the others are accounted for.
    for suspects, needed in ((unnamed, 1), (doubted, 2)):
        unnamed = suspects
        blamed: Counter[tuple[str, str]] = Counter()
        cleared: Counter[tuple[str, str]] = Counter()
        mysteries: Counter[str] = Counter()
        for repeat in repeats(episodes, may_write):
            between = {call.tool for call in repeat.between}
            if between - (suspects - writers):
                continue
            mysteries[repeat.after.tool] += repeat.changed
            (blamed if repeat.changed else cleared).update((t, repeat.after.tool) for t in between)
        for reader, count in mysteries.items():
            always = [t for t in sorted(suspects) if blamed[t, reader] == count >= needed]
            always = [t for t in always if needed == 1 or cleared[t, reader] <= count]
            # The repeated call lies between its own twins, so it is the last to be suspected.
            always = [t for t in always if t != reader] or always
            if always:
                writers.add(min(always, key=lambda tool: cleared[tool, reader]))
    return writers


def _changed_a_record(
    episodes: Sequence[Episode], effects: Mapping[str, Effect], doubted: set[str]
) -> set[str]:
    """Tools that gave back a record that another tool had just shown, with a field changed."""
    writers = set()
    unnamed = {tool for tool in doubted if verb_effect(tool) is None}
    for episode in episodes:
        if not any(call.tool in unnamed for call in episode):
            continue
        shown: dict[str, tuple[str, dict[str, Any]]] = {}
        for call in episode:
            record = value_of(call.result)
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
