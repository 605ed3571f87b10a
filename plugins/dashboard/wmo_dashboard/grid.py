"""The table of tasks by candidates, a page at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wmo_core import CandidateRecord
from wmo_dashboard.results import Result, Row, Table, TaskKey, place_of_stage, place_of_task

COLUMNS, ROWS = 16, 150


@dataclass(frozen=True)
class Grid:
    """One page. `cells` holds each column's rows, by the candidate's id."""

    columns: list[CandidateRecord]
    rows: list[TaskKey]
    cells: dict[str, dict[TaskKey, Row]]
    rows_left_out: int
    page: int
    pages: int

    @classmethod
    def of(
        cls,
        on_every_page: Sequence[CandidateRecord],
        others: Sequence[CandidateRecord],
        tables_of: Callable[[str], list[Table]],
        asked_page: str,
    ) -> "Grid":
        """The validation tasks come first, since all candidates have played those."""
        pages = max(1, math.ceil(len(others) / COLUMNS))
        page = _page_number(asked_page, pages)
        columns = [*on_every_page, *others[(page - 1) * COLUMNS : page * COLUMNS]]
        cells = {
            record.id: {row.key: row for table in tables_of(record.id) for row in table.rows}
            for record in columns
        }
        keys = sorted({key for column in cells.values() for key in column}, key=_place)
        return cls(columns, keys[:ROWS], cells, len(keys[ROWS:]), page, pages)

    def beside_the_baseline(self, key: TaskKey) -> Result | None:
        """The best candidate's result, from which the baseline's must be told apart."""
        rows = (self.cells[record.id].get(key) for record in self.columns[1:])
        return next((row.after for row in rows if row), None)


def _place(key: TaskKey) -> tuple[object, ...]:
    return key.stage != "validation", place_of_stage(key.stage), place_of_task(key.task)


def _page_number(asked: str, pages: int) -> int:
    """The page nearest to the one that an address asks for, or the first if that is no number."""
    if not asked.isdecimal() or len(asked) > 8:
        return 1
    return min(max(1, int(asked)), pages)
