"""The page of `crowdnet summary` for a camera's history.

It is made in a process of its own, which gives way to the counting and returns its memory.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import batched, islice
from pathlib import Path
from typing import TYPE_CHECKING

from crowdnet.errors import InputError, exit_on_error
from crowdnet.service.history import WEEK
from crowdnet.service.history_rows import Period
from crowdnet.service.readings import Reading

if TYPE_CHECKING:
    from crowdnet.report.summary.totals import Summary

_MOST_MINUTES_BY_SECOND = 25 * 60
_ONE_AT_A_TIME = threading.Lock()


def summary_page(period: Period) -> bytes:
    """Empty if the period has no rows."""
    request = json.dumps([str(period.path), period.camera, period.start, period.end])
    with _ONE_AT_A_TIME:
        # -P keeps the working folder off the module search path.
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__], input=request.encode(), capture_output=True
        )
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        reason = reason.removeprefix("error: ")
        raise InputError(f"The summary could not be made ({reason}).")
    return done.stdout


def render_period(period: Period) -> str:
    from crowdnet.report.summary.page import render

    first = [minute for minute, _ in islice(period.minutes(), _MOST_MINUTES_BY_SECOND + 1)]
    if len(first) <= _MOST_MINUTES_BY_SECOND and all(t > time.time() - WEEK for t in first[:1]):
        summaries = _summaries(period, period.readings())
    else:
        means, peaks = (
            _summaries(period, (minute.reading(t, peak) for t, minute in period.minutes()))
            for peak in (False, True)
        )
        summaries = list(map(_with_peaks, means, peaks, strict=False))
    return render(summaries) if summaries else ""


def _summaries(period: Period, readings: Iterator[Reading]) -> list[Summary]:
    import polars as pl

    from crowdnet.report.summary.tables import typed
    from crowdnet.report.summary.timelines import timelines_of
    from crowdnet.report.summary.totals import summarise

    rows = map(period.table().row, readings)
    blocks = batched(rows, 20_000, strict=False)
    table = typed(
        (pl.DataFrame(block, infer_schema_length=None) for block in blocks), period.camera
    )
    return list(map(summarise, timelines_of([table])))


def _with_peaks(means: Summary, peaks: Summary) -> Summary:
    """A minute's mean would understate the most that were there at once."""
    from crowdnet.report.summary.totals import Periods

    periods = {
        field.name: replace(of_means, peaks=getattr(peaks, field.name).peaks)
        for field in fields(means)
        if isinstance(of_means := getattr(means, field.name), Periods)
    }
    return replace(means, peaks=peaks.peaks, **periods)  # type: ignore[arg-type]


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(5)
    path, camera, start, end = json.load(sys.stdin)
    with exit_on_error():
        page = render_period(Period(Path(path), camera, start, end))
    sys.stdout.buffer.write(page.encode("utf-8", "replace"))
