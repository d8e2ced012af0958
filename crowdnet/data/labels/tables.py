"""Counts in CSV and Excel files: `image,count`, or `frame,count` for a video."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from python_calamine import CalamineError, CalamineWorkbook

from crowdnet.data.labels.entries import Entry, Found, NotLabels
from crowdnet.errors import InputError
from crowdnet.media.files import is_image, read_text

MAX_COUNT = 100_000
_HEADER_WITHIN = 50
# In order of preference, without case, spaces or punctuation.
_NAMES = (
    "image imagename imagefile imagepath filename file filepath path source img picture photo "
    "video name imageid id"
)
_FRAMES = "frame framenumber frameno frameindex frameid"
_COUNTS = (
    "count counts peoplecount personcount headcount crowdcount people persons numberofpeople "
    "numpeople heads total number n"
)

Rows = list[tuple[int, list[str]]]


class _Columns(NamedTuple):
    name: int | None
    frame: int | None
    people: int
    width: int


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


def read_workbook(path: Path) -> Found:
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in book.sheet_names
            }
    except CalamineError:
        raise InputError(f"{path}: not a readable workbook; save it as .xlsx or .csv") from None
    tables = [
        _read_table(
            [(number, [str(cell) for cell in row]) for number, row in enumerate(rows, 1)],
            f'{path}, sheet "{name}", row',
        )
        for name, rows in sheets.items()
    ]
    if all(table is None for table in tables):
        raise NotLabels("no sheet has the columns `image` and `count`, or `frame` and `count`")
    return [item for table in tables for item in table or ()]


def _read_table(rows: Rows, place: str) -> Found | None:
    rows = [(n, [cell.strip() for cell in cells]) for n, cells in rows if "".join(cells).strip()]
    for start, (line, header) in enumerate(rows[:_HEADER_WITHIN]):
        if columns := _columns(header, f"{place} {line}"):
            body = [row for row in rows[start + 1 :] if row[1] != header]
            break
    else:
        if not rows or len(rows[0][1]) != 2 or not is_image(Path(rows[0][1][0])):
            return None
        columns, body = _Columns(0, None, 1, 2), rows
    found = (_entry(cells, columns, f"{place} {line}") for line, cells in body)
    return [item for item in found if item]


def _columns(header: Sequence[str], origin: str) -> _Columns | None:
    keys = [re.sub(r"\(.*\)|[\W_]", "", cell.lower()) for cell in header]
    name, frame, people = (_first(keys, known.split()) for known in (_NAMES, _FRAMES, _COUNTS))
    if people is None or (name is None and frame is None):
        return None
    if {"low", "high"} <= set(keys):
        raise NotLabels(
            "it holds a model's counts; to use them, correct them and delete low and high"
        )
    for column in (name, frame, people):
        if column is not None and keys.count(keys[column]) > 1:
            raise InputError(f'{origin}: two columns are called "{header[column]}"; keep one')
    if name is not None and frame is not None and keys[name] == "id":  # a row number, then
        name = None
    return _Columns(name, frame, people, len(header))


def _first(keys: list[str], known: Iterable[str]) -> int | None:
    return next((keys.index(key) for key in known if key in keys), None)


def _entry(cells: list[str], columns: _Columns, origin: str) -> Entry | str | None:
    name, frame, people = (
        cells[n] if n is not None and n < len(cells) else "" for n in columns[:3]
    )
    if cells[0].startswith("#") and len(cells) == 1:
        return None
    if any(cells[columns.width :]):
        return f"{origin}: more cells than the header has; quote a name that holds the separator"
    if len(cells) == 1 and re.search(r"[,;\t| ]\d+$", cells[0]):
        return f"{origin}: this line has another separator than the header"
    if not people or (name or frame).lower().rstrip(":") in ("total", "sum"):
        return None  # not labelled yet, or not a frame
    count, number = _whole(people), _whole(frame)
    if count is None or count > MAX_COUNT:
        return (
            f'{origin}: the count "{people}" must be a whole number from 0 to {MAX_COUNT}, '
            "in plain digits"
        )
    if number is None:  # a `frame` column may hold file names
        name = name or frame
    if not name and number is None:
        return f"{origin}: a count with no image or frame"
    return Entry(origin, re.sub(r"^(\d+)\.0$", r"\1", name) or None, number, count)


def _whole(text: str) -> int | None:
    """12, 12.0, 12,00 and 1.2E+01 are twelve. 12.000 could be twelve thousand, so it is refused."""
    digits = re.sub(r"^'|\s(?=\d{3}\b)", "", text).replace(",", ".")
    if not re.fullmatch(r"\+?\d{1,9}(\.\d*)?([eE]\+?0?\d)?", digits) or re.search(
        r"\.\d{3}$", digits
    ):
        return None
    return int(float(digits)) if float(digits).is_integer() else None
