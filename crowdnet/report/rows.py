"""Write rows as they come, so that a kill keeps every row so far."""

import csv
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, TextIO

from crowdnet.media.clock import as_text

if TYPE_CHECKING:
    from crowdnet.inference.counter import Result

Row = Mapping[str, str | int | float | None]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
DIGITS = 3


class JsonRows:
    """JSON Lines: one object a row, with the keys that CSV has as columns."""

    def __init__(self, file: TextIO) -> None:
        self.file = file

    def write(self, row: Row) -> None:
        self.file.write(json.dumps(_rounded(row)) + "\n")
        self.file.flush()


class CsvRows:
    """The first row's keys are the header."""

    def __init__(self, file: TextIO) -> None:
        self.file, self.writer = file, csv.writer(file, lineterminator="\n")
        self.has_header = False

    def write_header(self, columns: Iterable[str]) -> None:
        self.writer.writerow(map(_as_text, columns))
        self.has_header = True

    def write(self, row: Row) -> None:
        if not self.has_header:
            self.write_header(row)
        self.writer.writerow(map(_as_text, _rounded(row).values()))
        self.file.flush()


def row_of(source: str, result: Result, columns: Sequence[str]) -> Row:
    """`columns` are those of `columns_with`. What was not measured is empty, and never 0."""
    crossed: list[int | None] = list(chain(*result.crossings.values()))
    if result.tracks is None and not any(crossed):
        crossed = [None] * len(crossed)
    people = *never_whole(result.count, result.low, result.high), *result.zones.values()
    later = result.status, as_text(result.clock), *crossed, *result.dwell.values()
    return dict(zip_longest(columns, (source, result.frame, result.time, *people, *later)))


def never_whole(count: float, low: float, high: float) -> tuple[float, float, float]:
    """In crowdnet's own rows a whole count is one that a person typed, so a model's never is."""
    written = round(count, DIGITS)
    if written and written.is_integer():
        count = written + math.copysign(10**-DIGITS, count - written)
    return count, min(low, count), max(high, count)


def _rounded(row: Row) -> Row:
    """A missing number is an empty cell, and null in JSON, which has no NaN."""
    return {
        name: (None if math.isnan(value) else round(value, DIGITS))
        if isinstance(value, float)
        else value
        for name, value in row.items()
    }


def _as_text(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [[f"{c:.2f}" if isinstance(c, float) else str(c) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *cells, strict=True)]
    lines = header, ["-" * width for width in widths], *cells
    padded = (map(str.ljust, line, widths, strict=True) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)
