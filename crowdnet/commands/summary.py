"""`crowdnet summary`: from files of rows to one page, or to the hourly table."""

import logging
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from crowdnet.errors import InputError, reachable
from crowdnet.media.files import refuse_to_replace
from crowdnet.media.receipts import Output, Receipt, mark
from crowdnet.report.summary.files import read_rows
from crowdnet.report.summary.hourly import hourly_csv
from crowdnet.report.summary.page import render
from crowdnet.report.summary.timelines import timelines_of
from crowdnet.report.summary.totals import summarise

log = logging.getLogger(__name__)

_FORMATS = {".html": render, ".htm": render, ".csv": hourly_csv}


def write_summary(files: Sequence[Path], out: Path, timezone: str | None, overwrite: bool) -> None:
    if out.suffix.lower() not in _FORMATS or out.is_dir():
        raise InputError(f"{out}: --out takes a .html file, or a .csv file for the hourly table")
    zone = None if timezone is None else _zone(timezone)
    refuse_to_replace(out, files)
    receipt = Receipt.beside(out, map(_mark, files))
    if not overwrite:
        receipt.check([out])
    timelines = timelines_of((table for file in files for table in read_rows(file)), zone)
    if not timelines:
        raise InputError(f"{', '.join(map(str, files))}: no rows yet, only a header")
    for timeline in filter(lambda timeline: timeline.repeated, timelines):
        log.warning(
            "%s: leaving out %d row(s) whose time other rows cover",
            *(timeline.name, timeline.repeated),
        )
    text = _FORMATS[out.suffix.lower()](list(map(summarise, timelines)))
    with Output(out, receipt) as file:
        file.write(text.encode("utf-8", "replace"))
    log.info("Summary: %s", out)


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise InputError(f"--timezone takes a name such as Europe/Paris, not {name}") from None


def _mark(path: Path) -> str:
    """Identify a file by its name and first two lines, so that a log that has grown matches."""
    if not reachable(path).is_file():
        fault = "not a file; name the files of rows" if path.exists() else "no such file"
        raise InputError(f"{path}: {fault}")
    with path.open("rb") as file:
        return mark(path.name, *islice(iter(lambda: file.readline(100_000), b""), 2))
