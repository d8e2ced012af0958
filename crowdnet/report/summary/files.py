"""Read a file of rows, as crowdnet wrote it or as a spreadsheet saved it again.

A month of rows is several hundred megabytes of text, so it is read in blocks.
"""

import csv
import io
import itertools
import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import polars as pl

from crowdnet.errors import InputError
from crowdnet.labels.tables import WORKBOOKS, read_sheets
from crowdnet.report.summary.columns import LINE
from crowdnet.report.summary.tables import typed

log = logging.getLogger(__name__)

_BLOCK = 4_000_000
_SAMPLE = 100_000
_HEADER = r'(?i)(?:^|[,;\t|])[ "]*count[ "]*(?:[,;\t|]|$)'
_BLANK = r'^[\s,;|"]*$'


def read_rows(path: Path) -> list[pl.DataFrame]:
    """A table for each header in the file. Files that were joined end to end have several."""
    with _open(path) as file:
        is_json = file.read(_SAMPLE).lstrip().startswith("{")
        file.seek(0)
        parts = (_json_parts if is_json else _csv_parts)(_blocks(file, path), path)
        runs = itertools.groupby(parts, key=lambda part: part[0])
        tables = [typed((cells for _, cells in run), str(path)) for _, run in runs]
    return [table for table in tables if len(table)]


def _open(path: Path) -> TextIO:
    if path.suffix.lower() in WORKBOOKS:
        return _sheets_as_csv(path)
    with path.open("rb") as file:
        sample = file.read(_SAMPLE)
    if sample.startswith((b"\xff\xfe", b"\xfe\xff")):
        return path.open(encoding="utf-16", errors="replace")
    if b"\0" in sample[:100]:
        raise _not_rows(path)
    whole_lines = sample.rpartition(b"\n")[0] or sample
    for encoding in ("utf-8-sig", "cp1252"):
        with suppress(UnicodeDecodeError):
            whole_lines.decode(encoding)
            return path.open(encoding=encoding, errors="replace")
    raise _not_rows(path)


def _sheets_as_csv(path: Path) -> TextIO:
    text = io.StringIO()
    for _, rows in read_sheets(path):
        if any(str(cell).strip().lower() == "count" for row in rows[:50] for cell in row):
            csv.writer(text, lineterminator="\n").writerows(rows)
    text.seek(0)
    return text


def _blocks(file: TextIO, path: Path) -> Iterator[pl.DataFrame]:
    """The lines that are not blank, with their numbers."""
    first = 1
    while block := file.read(_BLOCK):
        block += (rest := file.readline(_BLOCK))
        if len(rest) == _BLOCK:
            raise _not_rows(path)
        lines = pl.Series("text", block.removesuffix("\n").split("\n")).to_frame()
        yield lines.with_row_index(LINE, first).filter(~pl.col("text").str.contains(_BLANK))
        first += len(lines)


def _csv_parts(blocks: Iterator[pl.DataFrame], path: Path) -> Iterator[tuple[object, pl.DataFrame]]:
    """Cells, each with the number of the header above them. What precedes a header is a title."""
    header, separator, number = "", ",", 0
    for block in blocks:
        marked = block.with_columns(is_header=pl.col("text").str.contains(_HEADER))
        marked = marked.with_columns(part=pl.col("is_header").cum_sum())
        for lines in marked.partition_by("part"):
            if lines["is_header"][0]:
                header, number, lines = lines["text"][0], number + 1, lines[1:]
                separator = max(",;\t|", key=lambda each: _names(header, each).count("count"))
            if header:
                yield number, _csv_cells(lines, header, separator, path)
    if not header:
        raise _not_rows(path)


def _names(header: str, separator: str, fold: bool = True) -> list[str]:
    (names,) = csv.reader([header], delimiter=separator, skipinitialspace=True)
    return [name.strip().lower() if fold else name.strip() for name in names]


def _csv_cells(lines: pl.DataFrame, header: str, separator: str, path: Path) -> pl.DataFrame:
    names = [name or f"#{n}" for n, name in enumerate(_names(header, separator, fold=False))]
    if len(set(names)) < len(names):
        raise InputError(f"{path}: two columns have the same name; rename one")
    # A row that was cut off inside quotes would swallow those after it.
    torn = pl.col("text").str.count_matches('"', literal=True) % 2 == 1
    lines = _without(lines, torn, path)
    text = "\n".join([header, *lines["text"].to_list()]).encode()
    try:
        cells = pl.read_csv(
            text,
            separator=separator,
            new_columns=names,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError:
        raise InputError(
            f"{path}: a quotation mark is out of place after line {lines[LINE][0] - 1}; "
            "save the file again as CSV"
        ) from None
    return cells.with_columns(lines[LINE])


def _json_parts(
    blocks: Iterator[pl.DataFrame], path: Path
) -> Iterator[tuple[object, pl.DataFrame]]:
    """Cells, each with their keys. Where the number of keys changes, another file was joined on."""
    for block in blocks:
        whole = _without(block, ~pl.col("text").str.contains(r"\}\s*$"), path)
        part = pl.col("text").str.count_matches('":', literal=True).rle_id()
        for lines in whole.with_columns(part=part).partition_by("part"):
            try:
                keys = list(json.loads(lines["text"][0]))
                text = lines["text"].str.join("\n").item().encode()
                cells = pl.read_ndjson(text, schema=dict.fromkeys(keys, pl.String))
            except ValueError, pl.exceptions.PolarsError:
                number = next((n for n, text, _ in lines.rows() if not _is_object(text)), "1")
                raise InputError(f"{path}, line {number}: not a row of JSON; delete it") from None
            yield keys, cells.with_columns(lines[LINE])


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def _without(lines: pl.DataFrame, torn: pl.Expr, path: Path) -> pl.DataFrame:
    numbers = lines.filter(torn)[LINE]
    if not len(numbers):
        return lines
    log.warning("%s: leaving out %d cut-off row(s), from line %d", path, len(numbers), numbers[0])
    return lines.filter(~torn)


def _not_rows(path: Path) -> InputError:
    return InputError(
        f"{path}: not the rows of `crowdnet count`; give a CSV or JSONL file with the columns "
        "source, frame, time and count"
    )
