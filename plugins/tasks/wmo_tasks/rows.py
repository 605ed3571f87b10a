"""The rows of a table, of JSON lines or of a JSON array, each with the line that it starts on."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from wmo_core import Json, UsageError, read_text

# Joining files that each begin with a byte-order mark leaves marks inside the result.
BOM = "\ufeff"
DELIMITERS = ",;\t"
QUOTING = 'Put the whole cell in quotes, and write each quote inside it twice ("").'

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"}
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
TABLE_SUFFIXES = {".csv", ".tsv"}


@dataclass(frozen=True)
class Row:
    """One record of a file. `source` is its JSON, and is empty for a row of a table."""

    path: Path
    line: int
    fields: Json
    source: str = ""

    @property
    def where(self) -> str:
        return f"{self.path} line {self.line}"

    def as_written(self) -> Json:
        """The fields with numbers as they were typed, so that 12.50 is not 12.5. NaN is None."""
        if not self.source:
            return self.fields
        fields: Json = json.loads(
            self.source, parse_int=str, parse_float=str, parse_constant=lambda name: None
        )
        return fields


@dataclass(frozen=True)
class Header:
    """The line of a table that names its columns."""

    line: int
    delimiter: str
    names: list[str]


def text_of(path: Path) -> str:
    if path.suffix.lower() in WORKBOOKS:
        raise UsageError(f"{path} is a workbook, not text. Save its sheet as CSV UTF-8.")
    return read_text(path).lstrip(BOM)


def is_table(path: Path, text: str) -> bool:
    """Whether it is CSV or the like. The suffix decides only where the text could be either."""
    start = text.replace(BOM, "").lstrip()
    if not start or start.startswith("{"):
        return False
    if start.startswith("["):  # a JSON array, or a table's title
        return path.suffix.lower() in TABLE_SUFFIXES
    return path.suffix.lower() not in JSON_SUFFIXES


def json_lines(path: Path, text: str, fix: str) -> list[Row]:
    """A row for each line that is not blank. `fix` is the advice that ends an error's message."""
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        source = line.lstrip(BOM).strip()
        if source:
            value = _decode(path, number, source, fix)
            rows.append(_object_row(path, number, value, source, fix))
    return rows


def json_array(path: Path, text: str, fix: str) -> list[Row]:
    """A row for each item. `fix` is the advice that ends an error's message."""
    values = _decode(path, 1, text, fix)
    rows = []
    line = 1
    previous_start = 0
    for value, span in zip(values, _item_spans(text), strict=True):
        line += text.count("\n", previous_start, span.start)
        previous_start = span.start
        rows.append(_object_row(path, line, value, text[span], fix))
    return rows


def _item_spans(array: str) -> Iterator[slice]:
    """Where each item stands in the text of a valid JSON array."""
    decoder = json.JSONDecoder()
    end = array.index("[") + 1
    while True:
        start = end
        while array[start].isspace() or array[start] == ",":
            start += 1
        if array[start] == "]":
            return
        _, end = decoder.raw_decode(array, start)
        yield slice(start, end)


def _decode(path: Path, first_line: int, source: str, fix: str) -> Any:
    try:
        return json.loads(source)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UsageError(f"{path} line {line} is not valid JSON ({error.msg}). {fix}") from error
    except (ValueError, RecursionError) as error:
        message = f"{path} line {first_line} is not valid JSON (too large). {fix}"
        raise UsageError(message) from error


def _object_row(path: Path, line: int, value: object, source: str, fix: str) -> Row:
    if not isinstance(value, dict):
        raise UsageError(f"{path} line {line} is not a JSON object. {fix}")
    return Row(path, line, value, source)


def find_header(text: str, is_header: Callable[[list[str]], bool]) -> Header | None:
    """The first line that some delimiter splits into the names of a header."""
    # The csv module refuses a cell above its limit, and has one limit for the whole process.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    delimiters = _declared_delimiter(text) + DELIMITERS
    for number, line in enumerate(text.split("\n"), 1):
        for delimiter in delimiters:
            names = _split(line, delimiter)
            if is_header(names):
                return Header(number, delimiter, names)
    return None


def _declared_delimiter(text: str) -> str:
    """The delimiter that a first line such as `sep=|` names for spreadsheets, or ""."""
    declared = re.match(r'"?sep=(.)', text, re.IGNORECASE)
    if declared and declared[1] not in ' "':
        return declared[1]
    return ""


def lines_with_data_above(text: str, header: Header) -> list[int]:
    """The lines above the header that fill several cells, and so may be more than a title."""
    numbers = []
    for number, line in enumerate(text.split("\n")[: header.line - 1], 1):
        filled = [cell for cell in _split(line, header.delimiter) if cell]
        if len(filled) > 1:
            numbers.append(number)
    return numbers


def table_rows(path: Path, text: str, header: Header) -> list[Row]:
    """The rows under the header. An empty cell gives an empty string."""
    names = _column_names(path, header)
    records = dict(_records(path, text, header))
    # Some programs end every row but the header with a delimiter. One longer row is a mistake.
    narrowest = min(map(len, records.values()), default=0)
    width = max(len(header.names), narrowest)
    rows = []
    for line, cells in records.items():
        fills_an_unnamed_column = any(cells[len(names) :])
        if len(cells) > width or fills_an_unnamed_column:
            raise UsageError(
                f"{path} line {line} has more cells than the {len(names)} that the header names. "
                f"Put quotes around a cell that holds {header.delimiter!r}, or name the column."
            )
        fields = dict(zip_longest(names, cells[: len(names)], fillvalue=""))
        rows.append(Row(path, line, fields))
    return rows


def _split(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line.lstrip(BOM)], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _column_names(path: Path, header: Header) -> list[str]:
    """A name for each column up to the last named one. pandas gives its index no name."""
    given = list(header.names)
    while not given[-1]:
        given.pop()
    names = [name or f"column {number}" for number, name in enumerate(given, 1)]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(
                f'{path} line {header.line}: two columns are named "{name}". Rename one.'
            )
    return names


def _records(path: Path, text: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line and cells, less blank rows and the headers of joined files."""
    lines = [line.lstrip(BOM) + "\n" for line in text.split("\n")[header.line :]]
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells) and cells != header.names:
                yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f"{path} line {line}: a quote opens a cell and is not closed at its end. {QUOTING}"
        ) from error
