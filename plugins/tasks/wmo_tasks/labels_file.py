"""Read people's labels from a spreadsheet's CSV, JSON lines or a JSON array."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

from wmo_core import Json, ToolSpec, Trace, UsageError
from wmo_tasks.correcting import correction_of
from wmo_tasks.labels import Correction
from wmo_tasks.rows import (
    Row,
    find_header,
    is_table,
    json_array,
    json_lines,
    lines_with_data_above,
    table_rows,
    text_of,
)

ERRORS_SHOWN = 10
# Each column, with the other names that it goes by.
_COLUMNS = {
    "trace": ("trace", "trace_id", "traceid"),
    "label": ("label",),
    "note": ("note", "notes"),
    "expected": ("expected", "expected_calls"),
    "step": ("step",),
}
_FIX = 'Write one label a line, such as {"trace": "ID", "label": "fail"}.'
_AS_A_SPREADSHEET_ROUNDS = re.compile(r"\d([.,]\d+)?E\+\d+")
_IDS_TO_SUGGEST_FROM = 5000


def read_corrections(
    path: Path, traces: Iterable[Trace], tools: Sequence[ToolSpec], warn: Callable[[str], object]
) -> list[Correction]:
    """The file's labels. If any row is wrong, the error names each such row."""
    rows = _labelled_rows(path, warn)
    finder = _TraceFinder(traces, {_text(row, "trace") for row in rows})
    corrections: dict[str, tuple[Row, Correction]] = {}
    errors = []
    for row in rows:
        try:
            correction = _correction(row, finder.find(_text(row, "trace")), tools)
            first_row, first = corrections.setdefault(correction.key, (row, correction))
            if not correction.says_the_same_as(first):
                raise UsageError(f"line {first_row.line} says otherwise of this trace. Keep one.")
        except UsageError as error:
            errors.append(f"{row.where}: {error}")
    if len(errors) > ERRORS_SHOWN:
        errors[ERRORS_SHOWN:] = [f"and {len(errors) - ERRORS_SHOWN:,} more rows."]
    if errors:
        raise UsageError("\n".join([*errors, "No label was changed."]))
    return [correction for _, correction in corrections.values()]


def _correction(row: Row, trace: Trace, tools: Sequence[ToolSpec]) -> Correction:
    label, step = _text(row, "label"), _text(row, "step").removesuffix(".0")
    if not label:
        raise UsageError("it has a note or calls, but no label. Write pass or fail.")
    if step and not step.isdecimal():
        raise UsageError(f'the step "{step}" is not a number. Give one, or leave it empty.')
    return correction_of(
        trace,
        tools,
        label,
        note=_text(row, "note"),
        expected=_cell(row.fields, "expected"),
        message=int(step) - 1 if step else None,
    )


def _labelled_rows(path: Path, warn: Callable[[str], object]) -> list[Row]:
    """A sheet is often only partly filled in, so a row with only a trace is passed over."""
    rows = _rows(path, warn)
    for row in rows:
        if not _is_header(list(row.fields)):
            raise UsageError(f'{row.where} needs both "trace" and "label". {_FIX}')
    keys = dict.fromkeys(key for row in rows for key in row.fields)
    if unread := [key for key in keys if _column(key) is None]:
        warn(f"{path}: these columns are not read: {', '.join(unread)}")
    filled = [row for row in rows if any(_text(row, one) for one in ("label", "note", "expected"))]
    if not filled:
        raise UsageError(f"{path} holds no label. Write pass or fail beside a trace's id.")
    if len(filled) < len(rows):
        warn(f"{path}: {len(rows) - len(filled):,} rows have no label, and change nothing.")
    return filled


def _rows(path: Path, warn: Callable[[str], object]) -> list[Row]:
    text = text_of(path)
    if not is_table(path, text):
        is_array = text.lstrip().startswith("[")
        return json_array(path, text, _FIX) if is_array else json_lines(path, text, _FIX)
    header = find_header(text, _is_header)
    if header is None:
        raise UsageError(
            f'{path}: no line is a header that names "trace" and "label". '
            'Begin the file with the line "trace,label,note,expected".'
        )
    if skipped := lines_with_data_above(text, header):
        listed = ", ".join(map(str, skipped))
        warn(f"{path}: above the header on line {header.line}, so not read: line {listed}")
    return table_rows(path, text, header)


def _column(name: str) -> str | None:
    plain = re.sub(r"[\s-]+", "_", name.strip().casefold())
    return next((column for column, names in _COLUMNS.items() if plain in names), None)


def _is_header(names: list[str]) -> bool:
    return {"trace", "label"} <= set(map(_column, names))


def _cell(fields: Json, column: str) -> object:
    return next((value for name, value in fields.items() if _column(name) == column), None)


def _text(row: Row, column: str) -> str:
    value = _cell(row.as_written(), column)
    return "" if value is None else str(value).strip()


class _TraceFinder:
    """Holds only the traces that the file names, and the ids of the rest."""

    def __init__(self, traces: Iterable[Trace], wanted: set[str]) -> None:
        self._ids: list[str] = []
        self._by_id: dict[str, list[Trace]] = defaultdict(list)
        self._by_loose_id: dict[str, list[Trace]] = defaultdict(list)
        loosely_wanted = set(map(_loose, wanted))
        for trace in traces:
            self._ids.append(trace.trace_id)
            if _loose(trace.trace_id) in loosely_wanted:
                self._by_id[trace.trace_id].append(trace)
                self._by_loose_id[_loose(trace.trace_id)].append(trace)

    def find(self, name: str) -> Trace:
        found = self._by_id.get(name) or self._by_loose_id.get(_loose(name)) or []
        if len(found) > 1:
            raise UsageError(
                f'{len(found)} traces have the id "{name}". Label it in wmo dashboard.'
            )
        if found:
            return found[0]
        if not name:
            raise UsageError("it names no trace.")
        if _AS_A_SPREADSHEET_ROUNDS.fullmatch(name):
            hint = "A spreadsheet has rounded the id. Make the column text, and paste it again."
        else:
            close = get_close_matches(name, self._ids[:_IDS_TO_SUGGEST_FROM], n=1)
            hint = f'Did you mean "{close[0]}"?' if close else "wmo dashboard lists their ids."
        raise UsageError(f'the world has no trace "{name}". {hint}')


def _loose(trace_id: str) -> str:
    """An id less what a spreadsheet changes: it takes "007" for 7, and pandas 7 for 7.0."""
    text = trace_id.strip().removeprefix("'")
    number = re.fullmatch(r"0*(\d+)(\.0)?", text)
    return number[1] if number else text
