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

from wmo_core import Action, World
from wmo_world.calls import Call, calls_of, digest
from wmo_world.database import Database, damaged, writing
from wmo_world.sampling import group_of

EXAMPLE_CHARS = 2000
_MOST_TERMS = 32
_WORD = re.compile(r"\w+")
_SCHEMA = """
CREATE TABLE examples (id INTEGER PRIMARY KEY, tool TEXT, task TEXT, text TEXT);
CREATE INDEX by_tool ON examples (tool);
"""


class StepText(NamedTuple):
    """A recorded step as a prompt shows it, with its row, its tool and its trace's group."""

    id: int
    tool: str
    group: str
    text: str


class _DistinctStep(NamedTuple):
    """A step to index. It `shows_a_record` if it is a successful read of the untouched world."""

    call: Call
    group: str
    shows_a_record: bool


def clipped(text: str, limit: int = EXAMPLE_CHARS) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}… ({len(text) - limit:,} more characters)"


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
        for number, step in enumerate(_distinct_steps(world)):
            row = StepText(number, step.call.tool, step.group, step_text(step.call))
            database.execute("INSERT INTO examples VALUES (?, ?, ?, ?)", row)
            terms = _terms(step.call)
            if step.shows_a_record:
                terms += _names(step.call)
            document = Document()
            document.add_unsigned("id", number)
            document.add_text("terms", " ".join(terms))
            writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()


class Examples:
    """A search index of recorded steps.

    It is made on first use, so a world that never has a model never pays for one.
    """

    def __init__(self, world: World, folder: Path) -> None:
        self._world = world
        self._home = folder / "examples"
        self._lock = threading.Lock()
        self._ready = False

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
                self._schema = index.schema
                self._searcher = index.searcher()
            except (ValueError, OSError) as error:
                raise damaged(self._home, "its index is unreadable") from error
            self._ready = True

    def _write(self) -> None:
        """Write the index in the build or, if that is read-only or gone, in a temporary folder."""
        writable = os.access(self._home.parent, os.W_OK)
        self._scratch = TemporaryDirectory(dir=self._home.parent if writable else None)
        draft = Path(self._scratch.name, "examples")
        draft.mkdir()
        _write_examples(self._world, draft)
        if not writable:
            self._home = draft
            return
        with self._scratch, suppress(OSError):  # another process may have been quicker
            draft.rename(self._home)

    def like(self, call: Call, limit: int) -> list[StepText]:
        """Steps of the same tool, the most alike first."""
        found = self._search(_terms(call), limit)
        if len(found) < limit:
            others = self._where("tool = ? LIMIT ?", call.tool, limit)
            found += [other for other in others if other not in found]
        return found[:limit]

    def records(self, call: Call, limit: int) -> list[StepText]:
        """What reads showed, before any write, of the records that the call names."""
        return self._search(_names(call), limit)

    def _search(self, terms: Iterable[str], limit: int) -> list[StepText]:
        self.prepare()
        parts = [Query.term_query(self._schema, "terms", term, "freq") for term in terms]
        if not parts or not limit:
            return []
        query = Query.boolean_query([(Occur.Should, part) for part in parts])
        hits = [address for _, address in self._searcher.search(query, limit, count=False).hits]
        found = []
        for number in self._searcher.fast_field_values("id", hits):
            found += self._where("id = ?", number)
        return found

    def _where(self, condition: str, *values: object) -> list[StepText]:
        rows = self._database.rows(f"SELECT * FROM examples WHERE {condition}", *values)
        return [StepText(*row) for row in rows]


def _distinct_steps(world: World) -> Iterator[_DistinctStep]:
    writers = {tool.name for tool in world.tools if tool.effect == "write"}
    seen: set[bytes] = set()
    for trace in world.traces(messages=False):
        is_untouched = True
        for call in calls_of(trace.steps):
            if call.tool in writers and not call.failed:
                is_untouched = False
            if call.key_with_result not in seen:
                seen.add(call.key_with_result)
                yield _DistinctStep(call, group_of(trace), is_untouched and not call.failed)


def _terms(call: Call) -> list[str]:
    """The words of a call. Marking each with its tool spares every search a filter."""
    tool = digest(call.tool)[:3].hex()
    text = " ".join([call.action.content or "", *call.values]).lower()
    different_words = dict.fromkeys(_WORD.findall(text[:EXAMPLE_CHARS]))
    return [tool + word for word in different_words][:_MOST_TERMS]


def _names(call: Call) -> list[str]:
    """A term for each record that a call names, which is the same for every tool."""
    return [f"={digest(name).hex()}" for name in call.names][:_MOST_TERMS]
