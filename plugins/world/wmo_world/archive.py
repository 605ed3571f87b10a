"""The traces that a world was built from."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError

from wmo_core import Message, ToolSpec, Trace
from wmo_world.calls import Call, calls_of, digest
from wmo_world.database import Database, damaged, writing

# Learning looks at this many steps, and beyond them only at traces with a tool that is rare.
SAMPLE_STEPS = 6000
_RARE = 300

_SCHEMA = """
CREATE TABLE traces (id INTEGER PRIMARY KEY, setting INTEGER, trace TEXT);
CREATE TABLE messages (id INTEGER PRIMARY KEY, messages TEXT);
CREATE TABLE settings (id INTEGER PRIMARY KEY, setting TEXT);
"""


class _Setting(BaseModel):
    """What many traces share, and so is stored once."""

    system_prompt: str = ""
    tools: list[ToolSpec] = []


class _Messages(BaseModel):
    messages: list[Message] = []


@dataclass
class Census:
    traces: int = 0
    calls: Counter[str] = field(default_factory=Counter)
    steps: int = 0
    tools: dict[str, ToolSpec] = field(default_factory=dict)
    prompts: Counter[str] = field(default_factory=Counter)


def write_archive(path: Path, traces: Iterable[Trace], known: Iterable[Trace] = ()) -> Census:
    """Store the `known` traces, and then those of `traces` that are not among them."""
    census, old = Census(), set()
    settings: dict[bytes, int] = {}
    with writing(path, _SCHEMA) as database:
        for is_new, source in enumerate((known, traces)):
            for trace in source:
                core = _dump(trace, exclude={"messages", "system_prompt", "tools"})
                if not is_new:
                    old.add(digest(core))
                elif old and digest(core) in old:
                    continue
                setting = _dump(trace, include={"system_prompt", "tools"})
                if (name := digest(setting)) not in settings:
                    settings[name] = len(settings)
                    database.execute(
                        "INSERT INTO settings VALUES (?, ?)", (settings[name], setting)
                    )
                    _note_tools(census.tools, trace.tools)
                talk = _dump(trace, include={"messages"})
                number = census.traces = census.traces + 1
                database.execute(
                    "INSERT INTO traces VALUES (?,?,?)", (number, settings[name], core)
                )
                database.execute("INSERT INTO messages VALUES (?, ?)", (number, talk))
                census.steps += len(trace.steps)
                census.calls.update(s.action.name for s in trace.steps if s.action.name)
                if trace.system_prompt in census.prompts or len(census.prompts) < 1000:
                    census.prompts[trace.system_prompt] += bool(trace.system_prompt)
    return census


class Archive:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._database = Database(path)

    def traces(self, *, messages: bool = True) -> Iterator[Trace]:
        last = 0
        while page := self._database.rows("SELECT * FROM traces WHERE id > ? LIMIT 64", last):
            for last, setting, text in page:
                try:
                    trace = Trace.model_validate_json(text)
                    yield self._complete(trace, last, setting) if messages else trace
                except ValidationError as error:
                    raise damaged(self._path, f"trace {last} is unreadable") from error

    def _complete(self, trace: Trace, number: int, setting: int) -> Trace:
        [(talk,)] = self._database.rows("SELECT messages FROM messages WHERE id = ?", number)
        [(text,)] = self._database.rows("SELECT setting FROM settings WHERE id = ?", setting)
        shared = _Setting.model_validate_json(text)
        trace.messages = _Messages.model_validate_json(talk).messages
        trace.system_prompt, trace.tools = shared.system_prompt, shared.tools
        return trace


def sample(traces: Iterable[Trace]) -> list[tuple[str, list[Call]]]:
    """The episodes to learn from, each with its group. Their size is bounded, whatever the data."""
    taken, steps = [], 0
    seen: Counter[tuple[str | None, bool]] = Counter()
    for number, trace in enumerate(traces):
        kinds = [(step.action.name, step.observation.is_error) for step in trace.steps]
        rare = steps < 3 * SAMPLE_STEPS and any(seen[kind] < _RARE for kind in kinds)
        if kinds and (steps < SAMPLE_STEPS or rare):
            taken.append((trace.group or str(number), calls_of(trace.steps)))
            steps += len(kinds)
            seen.update(kinds)
    return taken


def _note_tools(tools: dict[str, ToolSpec], specs: Iterable[ToolSpec]) -> None:
    """A recorded schema beats a guess. Guesses add up, and require only what all of them do."""
    for spec in specs:
        old = tools.setdefault(spec.name, spec)
        if old.inferred and not spec.inferred:
            tools[spec.name] = spec
        elif old.inferred and old != spec:
            one, other = old.parameters, spec.parameters
            merged = one | {"properties": other.get("properties", {}) | one.get("properties", {})}
            merged["required"] = [
                f for f in one.get("required", []) if f in other.get("required", [])
            ]
            tools[spec.name] = old.model_copy(update={"parameters": merged})


def _dump(trace: Trace, include: set[str] | None = None, exclude: set[str] | None = None) -> str:
    try:
        return trace.model_dump_json(include=include, exclude=exclude, exclude_none=True)
    except PydanticSerializationError:  # half of a surrogate pair, which UTF-8 cannot hold
        text = json.dumps(
            trace.model_dump(include=include, exclude=exclude), ensure_ascii=False, default=str
        )
        return re.sub("[\ud800-\udfff]", "\ufffd", text)
