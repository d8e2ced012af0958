"""Choose the file that rows go to, without losing what is in it."""

import io
import json
import logging
import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import TextIO

from crowdnet.errors import InputError
from crowdnet.media.receipts import Output, Receipt, holds_data, refusal
from crowdnet.report.rows import CsvRows, JsonRows
from crowdnet.scene.columns import COLUMNS

log = logging.getLogger(__name__)

Rows = CsvRows | JsonRows
_FORMATS: dict[str, type[Rows]] = {
    **dict.fromkeys(("", ".csv", ".txt"), CsvRows),
    **dict.fromkeys((".jsonl", ".ndjson"), JsonRows),
}
_LONGEST_HEADER = 10**6


def open_rows(path: Path, inputs: Sequence[str], overwrite: bool, stack: ExitStack) -> Rows:
    """For recorded inputs, whose marks are `inputs`."""
    form, receipt = _format(path), Receipt.beside(path, inputs)
    if not overwrite:
        receipt.check([path])
    return form(_as_text(Output(path, receipt), stack))


def open_log(path: Path, columns: Sequence[str], overwrite: bool, stack: ExitStack) -> Rows:
    """For a live source. What it saw cannot be counted again, so no log is ever replaced."""
    form = _format(path)
    if holds_data(path) and not _is_log(path):
        if not overwrite:
            raise refusal(path)
        return open_rows(path, [os.urandom(8).hex()], overwrite, stack)
    names = (path if n == 1 else path.with_stem(f"{path.stem}.{n}") for n in count(1))
    file = next(name for name in names if not holds_data(name) or _has(name, form, columns))
    if file != path:
        log.warning("%s has other columns and is left as it is; rows go to %s", path, file)
    text = _as_text(Output(file, None), stack)
    rows = form(text)
    if holds_data(file):
        if isinstance(rows, CsvRows):
            rows.has_header = True
        with file.open("rb") as earlier:
            earlier.seek(-1, os.SEEK_END)
            if earlier.read() != b"\n":  # a power cut or a full disk tore its last row
                text.write("\n")
    return rows


def _format(path: Path) -> type[Rows]:
    if path.suffix.lower() not in _FORMATS or path.is_dir():
        raise InputError(f"{path}: --out takes a .csv or .jsonl file")
    return _FORMATS[path.suffix.lower()]


def _as_text(output: Output, stack: ExitStack) -> TextIO:
    text = io.TextIOWrapper(output, "utf-8", "backslashreplace", newline="")  # type: ignore[type-var]
    return stack.enter_context(text)


def _first_line(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(_LONGEST_HEADER)


def _is_log(path: Path) -> bool:
    """Also one that a spreadsheet has saved in its own way."""
    return set(COLUMNS) <= set(re.findall(r"\w+", _first_line(path)))


def _has(path: Path, form: type[Rows], columns: Sequence[str]) -> bool:
    if form is CsvRows:
        CsvRows(header := io.StringIO()).write_header(columns)
        return _first_line(path).rstrip("\n") == header.getvalue().partition("\n")[0]
    try:
        return list(json.loads(_first_line(path))) == list(columns)
    except TypeError, ValueError:
        return False
