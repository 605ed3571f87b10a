"""Recorded steps, found by the words of a call."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tantivy import Document, Index, Occur, Query, SchemaBuilder

from wmo_core import Action, Trace, World
from wmo_world.calls import Call, calls_of, digest
from wmo_world.database import Database, damaged, writing

EXAMPLE_CHARS = 2000
_WORD = re.compile(r"\w+")
_SCHEMA = """
CREATE TABLE examples (id INTEGER PRIMARY KEY, tool TEXT, source TEXT, text TEXT);
CREATE INDEX by_tool ON examples (tool);
"""


class Example(NamedTuple):
    id: int
    tool: str
    source: str
    text: str


def source_of(trace: Trace) -> str:
    """Trials of one task are one source, since each gives the others' answers away."""
    return trace.group or trace.trace_id


def clipped(text: str, limit: int = EXAMPLE_CHARS) -> str:
    return (
        text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more characters)"
    )


def call_text(action: Action) -> str:
    if not action.name:
        return f"message: {action.content}"
    return f"{action.name} {action.content or json.dumps(action.arguments, ensure_ascii=False)}"


def step_text(call: Call) -> str:
    label = "Error" if call.observation.is_error else "Result"
    return f"Call: {clipped(call_text(call.action))}\n{label}: {clipped(call.result)}"


def write_examples(world: World, folder: Path) -> None:
    schema = SchemaBuilder()
    schema.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    schema.add_unsigned_field("id", fast=True)
    (folder / "index").mkdir()
    writer = Index(schema.build(), str(folder / "index")).writer(15_000_000, 1)
    with writing(folder / "examples.db", _SCHEMA) as database:
        for number, (trace, call, is_record) in enumerate(_distinct(world)):
            row = number, call.tool, source_of(trace), step_text(call)
            database.execute("INSERT INTO examples VALUES (?, ?, ?, ?)", row)
            document = Document()
            document.add_unsigned("id", number)
            document.add_text("terms", " ".join(_terms(call) + (_names(call) if is_record else [])))
            writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()


class Examples:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / "examples.db")
        try:
            index = Index.open(str(folder / "index"))
            index.config_reader("manual")
            self._schema, self._searcher = index.schema, index.searcher()
        except (ValueError, OSError) as error:
            raise damaged(folder, "its index is unreadable") from error

    def like(self, call: Call, limit: int) -> list[Example]:
        """Steps of the same tool, the most alike first."""
        found = self._search(_terms(call), limit)
        if len(found) < limit:
            rows = self._database.rows(
                "SELECT * FROM examples WHERE tool = ? LIMIT ?", call.tool, limit
            )
            found += [example for row in rows if (example := Example(*row)) not in found]
        return found[:limit]

    def records(self, call: Call, limit: int) -> list[Example]:
        """What reads showed, before any write, of the records that the call names."""
        return self._search(_names(call), limit)

    def _search(self, terms: Iterable[str], limit: int) -> list[Example]:
        parts = [Query.term_query(self._schema, "terms", term, "freq") for term in terms]
        if not parts or not limit:
            return []
        query = Query.boolean_query([(Occur.Should, part) for part in parts])
        hits = [address for _, address in self._searcher.search(query, limit, count=False).hits]
        return [
            Example(*row)
            for number in self._searcher.fast_field_values("id", hits)
            for row in self._database.rows("SELECT * FROM examples WHERE id = ?", number)
        ]


def _distinct(world: World) -> Iterator[tuple[Trace, Call, bool]]:
    """Each different step once, and whether it is a read of the untouched world."""
    writers = {tool.name for tool in world.tools if tool.effect == "write"}
    seen: set[bytes] = set()
    for trace in world.traces(messages=False):
        untouched = True
        for call in calls_of(trace.steps):
            untouched = untouched and (call.tool not in writers or call.failed)
            if call.outcome not in seen:
                seen.add(call.outcome)
                yield trace, call, untouched and not call.failed


def _terms(call: Call) -> list[str]:
    """Marking each word with its tool spares every search a filter."""
    tool = digest(call.tool)[:3].hex()
    text = " ".join([call.action.content or "", *call.values]).lower()
    return [tool + word for word in dict.fromkeys(_WORD.findall(text[:EXAMPLE_CHARS]))][:32]


def _names(call: Call) -> list[str]:
    return [f"={digest(name).hex()}" for name in call.names][:32]
