"""What each read returned in traces that had not yet touched it, for other traces to borrow."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from wmo_core import Observation, World, WorldInfo
from wmo_world.assumed.cases import time_of_trace
from wmo_world.assumed.rewording import Wording
from wmo_world.calls import Call, calls_of
from wmo_world.database import Database, writing
from wmo_world.json_style import value_of
from wmo_world.recording import Learned
from wmo_world.records import differing_fields, records_in, unwrapped
from wmo_world.starts import origin_of
from wmo_world.volatile import masked

_SCHEMA = """
CREATE TABLE versions (key BLOB, content TEXT, is_error INTEGER, lists TEXT);
CREATE INDEX by_key ON versions (key);
CREATE TABLE tools (tool TEXT PRIMARY KEY, records INTEGER, changing TEXT);
"""
_FILE = "versions.db"
_VERSIONS_OF_A_RECORD, _RESULTS_OF_A_SEARCH = 200, 2000
_STARTS_KEPT, _QUERIES_KEPT = 3, 20


@dataclass
class Version:
    """One result of a read. `starts` names a few traces that saw it, each of another origin.

    `days` are the first and the last day on which it was seen, where the traces tell.
    """

    observation: Observation
    queries: list[str] = field(default_factory=list)
    starts: list[str] = field(default_factory=list)
    days: list[str] = field(default_factory=list)


def write_versions(folder: Path, world: World, learned: Learned, wording: Wording) -> None:
    versions: dict[tuple[str, bytes], dict[str, Version]] = defaultdict(dict)
    origins: set[tuple[bytes, str, str]] = set()
    for start, origin, day, call in _untouched_reads(world, learned, wording):
        key, query = wording.key(call), wording.query(call)
        found = versions[call.tool, key]
        # Of a record that is named, two results that differ only in their times are one version.
        content = masked(call.result) if call.names else call.result
        if content not in found:
            if len(found) >= (_RESULTS_OF_A_SEARCH if query else _VERSIONS_OF_A_RECORD):
                continue
            found[content] = Version(call.observation)
        version = found[content]
        if query and query not in version.queries and len(version.queries) < _QUERIES_KEPT:
            version.queries.append(query)
        if day:
            version.days = [min([day, *version.days]), max([day, *version.days])]
        if len(version.starts) < _STARTS_KEPT and (key, content, origin) not in origins:
            origins.add((key, content, origin))
            version.starts.append(start)

    changing: dict[str, set[str]] = defaultdict(set)
    with writing(folder / _FILE, _SCHEMA) as database:
        for (tool, key), found in versions.items():
            changing[tool] |= _fields_that_differ([one.observation for one in found.values()])
            for one in found.values():
                lists = json.dumps([one.queries, one.starts, one.days])
                row = key, one.observation.content, one.observation.is_error, lists
                database.execute("INSERT INTO versions VALUES (?, ?, ?, ?)", row)
        for tool, records in Counter(tool for tool, _ in versions).items():
            fields = json.dumps(sorted(changing[tool]))
            database.execute("INSERT INTO tools VALUES (?, ?, ?)", (tool, records, fields))


class Versions:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / _FILE)
        rows = self._database.rows("SELECT * FROM tools")
        # How many different records each tool was asked for, and the fields seen to change.
        self.records: dict[str, int] = {tool: count for tool, count, _ in rows}
        self.changing: dict[str, list[str]] = {tool: json.loads(text) for tool, _, text in rows}

    def of(self, key: bytes) -> list[Version]:
        query = "SELECT content, is_error, lists FROM versions WHERE key = ?"
        return [
            Version(Observation(content=content, is_error=is_error), *json.loads(lists))
            for content, is_error, lists in self._database.rows(query, key)
        ]


def _untouched_reads(
    world: World, learned: Learned, wording: Wording
) -> Iterator[tuple[str, str, str, Call]]:
    """Those that the recorded rung will not lend, each with its trace's start, origin and day."""
    dependencies = learned.dependencies
    tools = {
        tool for tool, effect in dependencies.effects.items() if effect == "read"
    } - learned.clocks
    if not learned.drifts:
        tools &= learned.varying | wording.tools_with_free_text
    info = WorldInfo.of(world)
    for trace in world.traces(messages=learned.drifts) if tools else ():
        now = time_of_trace(trace, info, dependencies) if learned.drifts else None
        names = trace.start, origin_of(trace), now.date().isoformat() if now else ""
        calls = calls_of(trace.steps)
        for place, call in enumerate(calls):
            if (
                call.tool in tools
                and call.is_reliable
                and not dependencies.touching(call, call.result, calls[:place])
            ):
                yield *names, call


def _fields_that_differ(results: list[Observation]) -> set[str]:
    first, *others = (unwrapped(value_of(result)) for result in results)
    records, fields = dict(records_in(first)), set()
    for other in others:
        if isinstance(first, dict) and isinstance(other, dict):
            fields.update(differing_fields(first, other))
        for name, record in records_in(other):
            fields.update(differing_fields(records.get(name, {}), record))
    return fields
