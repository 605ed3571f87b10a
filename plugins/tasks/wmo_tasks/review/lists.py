"""Read lists of traces and findings from the cache."""

import json
import sqlite3
from collections.abc import Sequence

from wmo_core import FindingRow, Remark, TraceQuery, TraceRow
from wmo_tasks.review.words import match_expression

_LABELS = ("failed", "passed", "unlabelled")
_NAMESAKES = 20


class Lists:
    """The reading side of the cache. A user's text reaches a query only as a bound value."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def label_counts(self) -> dict[str, int]:
        counts = dict(self._database.execute("SELECT label, count(*) FROM traces GROUP BY label"))
        return {label: counts.get(label, 0) for label in _LABELS}

    def count(self, query: TraceQuery) -> int:
        condition, values = _condition(query)
        statement = f"SELECT count(*) FROM traces WHERE {condition}"
        return int(self._database.execute(statement, values).fetchone()[0])

    def page(self, query: TraceQuery, skip: int, limit: int) -> list[TraceRow]:
        condition, values = _condition(query)
        order = ", ".join(_order(query))
        return self._rows(f"{condition} ORDER BY {order} LIMIT ? OFFSET ?", *values, limit, skip)

    def neighbour(self, query: TraceQuery, number: int, *, later: bool) -> TraceRow | None:
        """The next in the list, from where this trace is or would be.

        No label moves a trace in the order, so none is skipped when one leaves the list.
        """
        condition, values = _condition(query)
        beyond, direction = (">", "ASC") if later else ("<", "DESC")
        columns = ", ".join(_order(query))
        place = f"({columns}) {beyond} (SELECT {columns} FROM traces WHERE number = ?)"
        order = ", ".join(f"{column} {direction}" for column in _order(query))
        rows = self._rows(f"{condition} AND {place} ORDER BY {order} LIMIT 1", *values, number)
        return rows[0] if rows else None

    def with_id(self, trace_id: str, number: int | None) -> list[TraceRow]:
        """Some traces of this id. If one has this number, it is the first."""
        clauses = "trace_id = ? ORDER BY number IS NOT ?, number LIMIT ?"
        return self._rows(clauses, trace_id, number, _NAMESAKES)

    def with_key(self, key: str) -> TraceRow | None:
        rows = self._rows("key = ? LIMIT 1", key)
        return rows[0] if rows else None

    def has_had_key(self, trace_id: str, key: str) -> bool:
        """Whether a trace of this id has this key, or had it before it grew."""
        query = "SELECT 1 FROM traces WHERE trace_id = ?1 AND (key = ?2 OR instr(earlier_keys, ?2))"
        return self._database.execute(query, [trace_id, key]).fetchone() is not None

    def count_findings(self) -> int:
        statement = "SELECT count(DISTINCT finding) FROM faults"
        return int(self._database.execute(statement).fetchone()[0])

    def findings(self, limit: int) -> list[FindingRow]:
        """The commonest, with no examples."""
        commonest = self._database.execute(
            "SELECT finding, count(*) AS traces FROM faults "
            "GROUP BY finding ORDER BY traces DESC, min(number) LIMIT ?",
            [limit],
        )
        return [self._finding(name, traces) for name, traces in commonest.fetchall()]

    def _finding(self, name: str, traces: int) -> FindingRow:
        """Its assertion is a judge's or a rule's if it has one, as a person's is for one trace."""
        deciders = "SELECT decider, count(*) FROM faults WHERE finding = ? GROUP BY decider"
        corrected = "SELECT count(*) FROM faults WHERE finding = ? AND has_right_calls = 1"
        typical = (
            "SELECT fault FROM faults WHERE finding = ? "
            "ORDER BY has_right_calls, decider = 'person', number LIMIT 1"
        )
        fault = json.loads(self._database.execute(typical, [name]).fetchone()[0])
        return FindingRow(
            name,
            traces,
            by=dict(self._database.execute(deciders, [name])),
            assertion=fault["assertion"],
            with_right_calls=self._database.execute(corrected, [name]).fetchone()[0],
            full_name=fault["name"],
        )

    def _rows(self, clauses: str, *values: object) -> list[TraceRow]:
        columns = "number, trace_id, request, label, decider, signals"
        found = self._database.execute(f"SELECT {columns} FROM traces WHERE {clauses}", values)
        rows = []
        for number, trace_id, request, label, by, signals in found.fetchall():
            remarks = [Remark(*signal) for signal in json.loads(signals)]
            faults = self._faults(number)
            rows.append(TraceRow(number, trace_id, request, label, by, faults, remarks))
        return rows

    def _faults(self, number: int) -> list[Remark]:
        query = "SELECT finding, fault FROM faults WHERE number = ? ORDER BY rowid"
        remarks = []
        for name, text in self._database.execute(query, [number]):
            fault = json.loads(text)
            remarks.append(Remark(name, fault["reason"], fault["message"], fault["quote"]))
        return remarks


def _condition(query: TraceQuery) -> tuple[str, list[str]]:
    conditions, values = ["TRUE"], []
    if query.label:
        conditions.append("label = ?")
        values.append(query.label)
    if query.by:
        conditions.append("decider = ?")
        values.append(query.by)
    if query.finding:
        conditions.append("number IN (SELECT number FROM faults WHERE finding = ?)")
        values.append(query.finding)
    if query.search:
        # An id may hold no word at all.
        conditions.append(
            "number IN (SELECT rowid FROM words WHERE words MATCH ? "
            "UNION ALL SELECT number FROM traces WHERE trace_id = ?)"
        )
        values += [match_expression(query.search), query.search]
    return " AND ".join(conditions), values


def _order(query: TraceQuery) -> Sequence[str]:
    return ("minus_suspicion", "minus_length", "number") if query.suspects_first else ("number",)
