"""A table as a person or a spreadsheet saves it."""

import csv
import datetime as dt
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dateutil import parser

from bmcad import limits
from bmcad.errors import BmcadError

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
DELIMITERS = ",;\t|"
TITLE_ROWS = 20
EMPTY = ("", "na", "n/a", "nan", "none", "null", "-", "#n/a")
KEPT_AS_TEXT = re.compile(r"""="(.*)"|'(.*)""")
"""How spreadsheets keep a leading zero."""
YEAR = re.compile(r"(?<!\d)(19|20)\d\d")

type DateOrder = Literal["day-first", "month-first"]


@dataclass(frozen=True)
class Row:
    table: Path
    number: int
    """As a spreadsheet counts it."""
    cells: Mapping[str, str]
    date_order: DateOrder | None

    def problem(self, words: str) -> BmcadError:
        return BmcadError(f"{self.table}, row {self.number}: {words}")

    def optional(self, column: str) -> str:
        value = self.cells.get(column, "")
        return "" if value.lower() in EMPTY else value

    def text(self, column: str) -> str:
        if not self.cells[column]:
            raise self.problem(f"the {column} is missing")
        return self.cells[column]

    def path(self, column: str) -> Path:
        return self.table.parent / Path(self.text(column).replace("\\", "/")).expanduser()

    def number_in(self, column: str, unit: str = "") -> float | None:
        value = self.optional(column)
        digits = value.lower().removesuffix(unit).strip()
        if value and not re.fullmatch(r"\d{1,6}([.,]\d{1,2})?|\d[.,]\d{1,9}e\+0\d", digits):
            raise self.problem(f"the {column} is {value!r}, which is not a number")
        return float(digits.replace(",", ".")) if value else None

    def date(self, column: str) -> dt.date:
        value = self.text(column)
        year = YEAR.search(value)
        orders = [False] if year and year.start() == 0 else [False, True]
        # A part that is left out is taken from the default, so the two defaults then give two dates.
        defaults = dt.datetime(2000, 1, 1), dt.datetime(2004, 3, 3)
        try:
            readings = [
                {parser.parse(value, default=one, dayfirst=first, ignoretz=True).date() for one in defaults}
                for first in orders
            ]
        except (ValueError, OverflowError) as error:
            raise self.problem(f"the {column} {value!r} is not a date; write it as 2026-03-01") from error
        if year is None or any(len(reading) > 1 for reading in readings):
            raise self.problem(f"the {column} {value!r} needs a day, a month and a year of four digits, as 2026-03-01")
        month_first, day_first = min(readings[0]), min(readings[-1])
        if month_first != day_first and self.date_order is None:
            raise self.problem(
                f"the {column} {value!r} may be {day_first} or {month_first}; "
                "write it so, or say --dates day-first or --dates month-first"
            )
        return day_first if self.date_order == "day-first" else month_first


def is_table(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def read_rows(
    table: Path, columns: Mapping[str, Sequence[str]], needed: Sequence[str], date_order: DateOrder | None
) -> Iterator[Row]:
    """`columns` has the other names that each goes by. Rows above the header, and empty ones, are passed over."""
    content = _content(table)
    names = {name: column for column, others in columns.items() for name in (column, *others)}
    try:
        for delimiter in DELIMITERS:
            lines = enumerate(
                csv.reader(io.StringIO(content, newline=""), delimiter=delimiter, skipinitialspace=True), 1
            )
            if header := _header(table, lines, names, needed):
                break
        else:
            raise BmcadError(f"{table} has no header row with the columns {', '.join(needed)}")
        for number, line in lines:
            cells = [_plain(cell) for cell in line]
            row = Row(table, number, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False)), date_order)
            if any(cells[len(header) :]):
                raise row.problem(f"it has more cells than the header; quote a value that holds {delimiter!r}")
            if any(cells):
                yield row
    except csv.Error as error:
        raise BmcadError(f"{table} is not readable as CSV: {error}") from error


def _content(table: Path) -> str:
    if not table.is_file():
        raise BmcadError(f"{table} does not exist")
    if table.stat().st_size > limits.TABLE_BYTES:
        raise BmcadError(f"{table} is over {limits.TABLE_BYTES >> 20} MiB; split it")
    try:
        return table.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BmcadError(f'{table} is not UTF-8 text; save it as "CSV UTF-8"') from error


def _header(
    table: Path, lines: Iterator[tuple[int, list[str]]], names: Mapping[str, str], needed: Sequence[str]
) -> list[str] | None:
    """Each cell's column, or '' for one that bmcad does not read."""
    for number, line in lines:
        header = [names.get("_".join(re.findall(r"[^\W_]+", cell.lower())), "") for cell in line]
        if set(needed) <= set(header):
            if twice := [column for column in header if column and header.count(column) > 1]:
                raise BmcadError(f"{table}, row {number}: two columns are the {twice[0]}; rename one")
            return header
        if number > TITLE_ROWS:
            break
    return None


def _plain(cell: str) -> str:
    cell = " ".join(cell.split()) if "\n" in cell else cell.strip().strip("\u200b\ufeff")
    kept = KEPT_AS_TEXT.fullmatch(cell)
    return (kept[1] or kept[2] or "") if kept else cell
