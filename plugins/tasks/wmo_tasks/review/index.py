"""Write a world's traces, and what has been decided of them, into the tables that lists read."""

import hashlib
import json
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass

from wmo_core import Trace, printable
from wmo_tasks.faults import MAKES_THE_RIGHT_CALLS, pattern_of
from wmo_tasks.labelling import Labeller
from wmo_tasks.labels import TraceFacts
from wmo_tasks.review.words import searched_text
from wmo_tasks.suspects import signals_in, suspicion
from wmo_tasks.traces import conversation

_REQUEST_LENGTH = 160
_NAME_LENGTH = 200
_FACTS = "SELECT number, trace_id, key, earlier_keys, reward FROM traces"

NumberedFacts = tuple[int, TraceFacts]


@dataclass
class Progress:
    """How many of a world's traces have been `read`, and how many `decided`.

    They were decided by the judgements of this stamp, so many `corrections`, and this `min_reward`.
    """

    read: int = 0
    decided: int = 0
    judgements: str = ""
    corrections: int = 0
    min_reward: float = 1.0


class TraceIndex:
    """The writing side of the cache. A trace's number is its place in the world, from 1."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        (saved,) = database.execute("SELECT progress FROM progress").fetchone()
        self.progress = Progress(**json.loads(saved))

    def commit(self) -> None:
        self._database.execute(
            "UPDATE progress SET progress = ?", [json.dumps(asdict(self.progress))]
        )
        self._database.commit()

    def add(self, number: int, trace: Trace, harmless: Collection[str]) -> None:
        messages = conversation(trace)
        signals = signals_in(messages, harmless, prompt=trace.system_prompt)
        remarks = json.dumps([(one.name, one.reason, one.message) for one in signals])
        asked = next((message.content for message in messages if message.role == "user"), "")
        order = (-suspicion(signals), -len(trace.messages))
        self._database.execute(
            "INSERT INTO traces (number, minus_suspicion, minus_length, trace_id, key, "
            "earlier_keys, reward, request, signals) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (number, *order, *TraceFacts.of(trace), _shortened(asked), remarks),
        )
        text = searched_text(trace.trace_id, messages)
        self._database.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (number, text))

    def decide(self, labeller: Labeller, traces: Iterable[NumberedFacts]) -> None:
        for number, facts in traces:
            label, by, faults = labeller.decision(facts)
            self._database.execute(
                "UPDATE traces SET label = ?1, decider = ?2 "
                "WHERE number = ?3 AND (label, decider) IS NOT (?1, ?2)",
                (label, by, number),
            )
            self._database.execute("DELETE FROM faults WHERE number = ?", [number])
            for fault in faults:
                name, pattern = _listed_name(fault.name), pattern_of(printable(fault.name))
                has_right_calls = fault.assertion == MAKES_THE_RIGHT_CALLS
                self._database.execute(
                    "INSERT OR IGNORE INTO faults VALUES (?, ?, ?, ?, ?, ?)",
                    (number, name, pattern, by, has_right_calls, json.dumps(fault.model_dump())),
                )

    def best_reward(self) -> float:
        query = "SELECT max(reward) FROM traces WHERE reward IS NOT NULL"
        return self._database.execute(query).fetchone()[0] or 0.0

    def facts_between(self, after: int, last: int) -> list[NumberedFacts]:
        return self._facts("number > ? AND number <= ?", after, last)

    def facts_of_id(self, trace_id: str) -> list[NumberedFacts]:
        return self._facts("trace_id = ?", trace_id)

    def renames_a_finding(self, labeller: Labeller, note: str) -> bool:
        """Whether a finding that is worded like this note is now named otherwise.

        "Refunded O1 late" becomes "Refunded N late" once a note says "Refunded O2 late".
        """
        query = "SELECT finding, min(number) FROM faults WHERE pattern = ? GROUP BY finding"
        alike = self._database.execute(query, [pattern_of(printable(note))]).fetchall()
        for name, number in alike:
            [(_, facts)] = self._facts("number = ?", number)
            if all(_listed_name(fault.name) != name for fault in labeller.decision(facts).faults):
                return True
        return False

    def _facts(self, condition: str, *values: object) -> list[NumberedFacts]:
        rows = self._database.execute(f"{_FACTS} WHERE {condition}", values)
        return [(number, TraceFacts(*facts)) for number, *facts in rows]


def _listed_name(finding: str) -> str:
    """A name fit for a table and an address. A hash tells apart long ones that begin alike."""
    name = printable(finding)
    if len(name) <= _NAME_LENGTH:
        return name
    return f"{name[:_NAME_LENGTH]}… ({hashlib.sha256(name.encode()).hexdigest()[:8]})"


def _shortened(text: str) -> str:
    line = " ".join(text[: 4 * _REQUEST_LENGTH].split())
    return line if len(line) <= _REQUEST_LENGTH else f"{line[:_REQUEST_LENGTH]}…"
