"""Recorded steps, found by the words of a call."""

import json
import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tantivy import Document, Index, Occur, Query, SchemaBuilder

from wmo_core import Action, Trace, World
from wmo_world.calls import Call, calls_of, digest
from wmo_world.database import Database, damaged, writing
from wmo_world.sampling import group_of

EXAMPLE_CHARS = 2000
_WORD = re.compile(r"\w+")
_SCHEMA = """
CREATE TABLE examples (id INTEGER PRIMARY KEY, tool TEXT, task TEXT, text TEXT);
CREATE INDEX by_tool ON examples (tool);
"""


class Example(NamedTuple):
    id: int
    tool: str
    group: str
    text: str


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


def _write_examples(world: World, folder: Path) -> None:
    schema = SchemaBuilder()
    schema.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    schema.add_unsigned_field("id", fast=True)
    (folder / "index").mkdir()
    writer = Index(schema.build(), str(folder / "index")).writer(15_000_000, 1)
    with writing(folder / "examples.db", _SCHEMA) as database:
        for number, (trace, call, is_record) in enumerate(_distinct(world)):
            row = number, call.tool, group_of(trace), step_text(call)
            database.execute("INSERT INTO examples VALUES (?, ?, ?, ?)", row)
            document = Document()
            document.add_unsigned("id", number)
            document.add_text("terms", " ".join(_terms(call) + (_names(call) if is_record else [])))
            writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()


class Examples:
    """The index is made on first use, so a world that never has a model never pays for one."""

    def __init__(self, world: World, folder: Path) -> None:
        self._world, self._home = world, folder / "examples"
        self._lock, self._ready = threading.Lock(), False

    def prepare(self) -> None:
        with self._lock:
            if self._ready:
                return
            if not self._home.exists():
                self._write()
            self._database = Database(self._home / "examples.db")
            try:
                index = Index.open(str(self._home / "index"))
                index.config_reader("manual")
                self._schema, self._searcher = index.schema, index.searcher()
            except (ValueError, OSError) as error:
                raise damaged(self._home, "its index is unreadable") from error
            self._ready = True

    def _write(self) -> None:
        """Beside the world, or in a passing folder if that is read-only or was rebuilt."""
        writable = os.access(self._home.parent, os.W_OK)
        self._scratch = TemporaryDirectory(dir=self._home.parent if writable else None)
        (draft := Path(self._scratch.name, "examples")).mkdir()
        _write_examples(self._world, draft)
        if not writable:
            self._home = draft
            return
        with self._scratch, suppress(OSError):  # another process may have been quicker
            draft.rename(self._home)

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
        self.prepare()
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
