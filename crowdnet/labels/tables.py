"""Counts in CSV and Excel files: `image,count`, or `frame,count` for a video."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from crowdnet.errors import InputError
from crowdnet.labels.columns import Columns, Rows, cell, choose_columns, is_header, whole
from crowdnet.labels.corrections import corrected_rows
from crowdnet.labels.entries import Entry, Found, NotLabels
from crowdnet.media.files import is_image, read_text

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_COUNT = 100_000
_HEADER_WITHIN = 50


def read_csv(path: Path) -> Found:
    text = read_text(path)
    for separator in ",;\t|":
        lines = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        try:
            rows = [(lines.line_num, cells) for cells in lines]
        except csv.Error as error:
            raise InputError(f"{path}, line {lines.line_num}: {error}") from None
        if (found := _read_table(rows, f"{path}, line")) is not None:
            return found
    raise NotLabels("it has no header `image,count` or `frame,count`")


def read_sheets(path: Path) -> Iterator[tuple[str, list[list[Any]]]]:
    """Each sheet of a workbook, as its name and its rows from the first one."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                yield name, sheet.to_python(skip_empty_area=False)
    except CalamineError:
        raise InputError(f"{path}: not a readable workbook; save it as .xlsx or .csv") from None


def read_workbook(path: Path) -> Found:
    tables = []
    for name, rows in read_sheets(path):
        numbered = [(number, list(map(_as_shown, row))) for number, row in enumerate(rows, 1)]
        tables.append(_read_table(numbered, f'{path}, sheet "{name}", row'))
    if all(table is None for table in tables):
        raise NotLabels("no sheet has the columns `image` and `count`, or `frame` and `count`")
    return [item for table in tables for item in table or ()]


def _as_shown(value: object) -> str:
    """A workbook keeps every number as a float, and shows a whole one without decimals."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _read_table(rows: Rows, place: str) -> Found | None:
    rows = [(n, [text.strip() for text in cells]) for n, cells in rows if "".join(cells).strip()]
    for start, (line, header) in enumerate(rows[:_HEADER_WITHIN]):
        if is_header(header):
            body = [row for row in rows[start + 1 :] if row[1] != header]
            columns = choose_columns(header, body, f"{place} {line}")
            break
    else:
        if not rows or len(rows[0][1]) != 2 or not is_image(Path(rows[0][1][0])):
            return None
        columns, body = Columns(people=1, width=2, name=0), rows
    if columns.interval:
        body = corrected_rows(body, columns.people, *columns.interval)
    found = (_entry(cells, columns, f"{place} {line}") for line, cells in body)
    return [item for item in found if item]


def _entry(cells: list[str], columns: Columns, origin: str) -> Entry | str | None:
    name, frame, people = (cell(cells, n) for n in (columns.name, columns.frame, columns.people))
    if cells[0].startswith("#") and len(cells) == 1:
        return None
    if any(cells[columns.width :]):
        return f"{origin}: more cells than the header has; quote a name that holds the separator"
    if len(cells) == 1 and re.search(r"[,;\t| ]\d+$", cells[0]):
        return f"{origin}: this line has another separator than the header"
    if not people or (name or frame).lower().rstrip(":") in ("total", "sum"):
        return None  # not labelled yet, or not a frame
    count, number = whole(people), whole(frame)
    if count is None or count > MAX_COUNT:
        return (
            f'{origin}: the count "{people}" must be a whole number from 0 to {MAX_COUNT}, '
            "in plain digits"
        )
    if number is None:  # a `frame` column may hold file names
        name = name or frame
    if not name and number is None:
        return f"{origin}: a count with no image or frame"
    # An apostrophe keeps a spreadsheet from running a name as a formula.
    name = re.sub(r"^'(?=[-=+@])|(?<=\d)\.0$", "", name)
    name = "/".join(filter(None, (cell(cells, columns.camera), name)))
    return Entry(origin, name or None, number, count)
