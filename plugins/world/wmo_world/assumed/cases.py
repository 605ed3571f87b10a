"""A write together with all that its answer may depend on: its records, and the time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from wmo_core import Observation, Trace, WorldInfo
from wmo_world.calls import Call, is_failure, is_name, mentions
from wmo_world.dependencies import Dependencies
from wmo_world.drift import stamps_of
from wmo_world.json_style import content_of
from wmo_world.records import known_records, unwrapped
from wmo_world.rules.numerals import NUMBER, number_in
from wmo_world.rules.rulebook import View
from wmo_world.tool_names import nouns_in
from wmo_world.volatile import CODE, TIME, day_in, time_of

Path = tuple[str | int, ...]
Look = Callable[[Call], Observation | None]

PROMPT = "(prompt)"
_DEEPEST, _WIDEST, _FIGURES = 4, 40, 6


@dataclass(frozen=True)
class Case:
    """`records` holds what is known of the things that the write names, each under its read's
    name or its argument's. `missing` holds the reads of those that are known not to exist.
    `variables` are those of the prompt, which tell who the user is."""

    call: Call
    history: Sequence[Call]
    records: Mapping[str, Any]
    missing: Mapping[str, Observation]
    now: datetime | None
    variables: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def inputs(self) -> dict[str, Any]:
        return {"arguments": self.call.action.arguments, **self.records}

    @cached_property
    def paths(self) -> dict[Path, Any]:
        """Every value in the inputs and the variables, by the keys and places that lead to it."""
        own = {(PROMPT, name): value for name, value in self.variables.items()}
        return dict(_paths_in(self.inputs)) | own

    @cached_property
    def output(self) -> Any:
        return content_of(self.call.observation)

    @cached_property
    def heard(self) -> str:
        """All that was said in the episode up to this write, the write's own arguments too."""
        parts = [part for old in self.history for part in (*old.values, old.result)]
        known = [*self.records.values(), *self.variables.values()]
        return " ".join([*parts, *self.call.values, *map(str, known)])


def case_of(
    call: Call,
    history: Sequence[Call],
    views: Sequence[View],
    look: Look,
    now: datetime | None,
    reads: Sequence[Call],
    variables: Mapping[str, str],
) -> Case:
    """`reads` are those that the episode or its own trace made. `look` tells what one now shows."""
    records: dict[str, Any] = {}
    missing, looked = {}, set()
    for view in views:
        if (read := view.call(call)) is None or (seen := look(read)) is None:
            continue
        looked.add(read.tool)
        if is_failure(seen):
            missing[str(view)] = seen
        else:
            records[str(view)] = unwrapped(content_of(seen))

    # A record that no read shows whole may still have been in a list.
    for name, value in call.action.arguments.items():
        place = next((str(view) for view in views if view.arguments == (name,)), f"({name})")
        if place not in (*records, *missing) and (record := _listed(name, value, reads, history)):
            records[place] = record

    # What those records point to matters too, as a team's budget does to one of its members.
    pointed_to = " ".join([*call.values, *map(str, records.values())])
    for read in reversed(reads):
        if read.tool in looked or not all(mentions(pointed_to, value) for value in read.values):
            continue
        looked.add(read.tool)
        if (seen := look(read)) is not None and not is_failure(seen):
            records.setdefault(f"{read.tool}()", unwrapped(content_of(seen)))
    return Case(call, history, records, missing, now, variables)


def time_of_trace(trace: Trace, info: WorldInfo, dependencies: Dependencies) -> datetime | None:
    """When a trace took place: by the times that its writes gave, or the date in its prompt."""
    stamps = sorted(filter(None, map(time_of, stamps_of(trace, dependencies))))
    variables = info.variables_of(trace.system_prompt) or {}
    day = day_in(" ".join(variables.values())) or day_in(trace.system_prompt)
    if day is None or (stamps and not variables):
        return next(iter(stamps), None)
    same_day = (stamp for stamp in stamps if stamp.date() == day.date())
    return next(same_day, day if day.hour else day.replace(hour=12))


def figures_in(text: str) -> list[float]:
    """The first numbers in prose, less those inside dates and ids."""
    plain = CODE.sub(lambda code: code[0] if code[0][0].isdigit() else "", TIME.sub("", text))
    return [number_in(figure) for figure in NUMBER.findall(plain)[:_FIGURES]]


def _listed(name: str, value: Any, reads: Sequence[Call], history: Sequence[Call]) -> Any:
    """The record that an argument names. A plain number must come from a tool of its kind."""
    if not isinstance(value, str | int) or not is_name(name, value):
        return None
    calls = [*reads, *history]
    if str(value).isdigit():
        calls = [call for call in calls if set(nouns_in(call.tool)) & set(nouns_in(name))]
    return known_records(calls).get(str(value))


def _paths_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if path:
        yield path, value
    if len(path) < _DEEPEST and isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, inner in list(items)[:_WIDEST]:
            yield from _paths_in(inner, (*path, key))
