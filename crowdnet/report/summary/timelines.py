"""Put each camera's rows in order of time, once each, with the time that each stands for."""

import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from natsort import natsorted
from numpy.typing import NDArray

from crowdnet.addresses import has_scheme, redact
from crowdnet.media.files import is_video
from crowdnet.report.summary.columns import Measure, as_typed

Ints = NDArray[np.int64]

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
"""Every time here is in milliseconds."""
_UNIX = 10**9
"""A `time` above this many seconds is a live source's Unix time."""
_HICCUP = 5 * SECOND
_HOLE = 2.5
"""Rows further apart than this many usual steps, and than a hiccup, have a hole between them."""
_NEIGHBOURS = 9
_APART = 90 * DAY
"""Rows this far from the rest are shown apart. A camera whose clock was reset writes some."""
_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d([-.:_])\d\d\1\d\d|\d{4,}")


class Basis(IntEnum):
    """What places rows in time, from the best to the least."""

    INSTANT = 0
    """A clock with a known offset from UTC."""
    WALL = 1
    VIDEO = 2
    ORDER = 3
    """Pictures with no time at all. They are put a second apart."""


@dataclass(frozen=True)
class Timeline:
    name: str
    sources: Sequence[str]
    basis: Basis
    rows: pl.DataFrame
    """In order of `at`. The wall clock is `at + offset`, and a row stands for `hold` from `at`."""
    repeated: int
    """How many rows were left out because others cover their time."""


class _Recording(NamedTuple):
    source: str
    rows: pl.DataFrame
    repeated: int
    start: int
    end: int


def timelines_of(tables: Iterable[pl.DataFrame], zone: tzinfo | None = None) -> list[Timeline]:
    """`tables` are from `typed`. Clocks that have an offset are shown in `zone`, if it is given."""
    parts: dict[tuple[Basis, str], list[pl.DataFrame]] = defaultdict(list)
    for table in filter(len, tables):
        for basis, source, rows in _by_source(_placed(table, zone)):
            parts[basis, source].append(rows)
    alike: dict[tuple[Basis, object], list[_Recording]] = defaultdict(list)
    for basis, source in natsorted(parts):
        recording = _merged(source, basis, parts.pop((basis, source)))
        is_file = is_video(Path(source)) if has_scheme(source) else bool(Path(source).suffix)
        alone = basis > Basis.WALL or not (is_file or "picture" in recording.rows)
        key = source if alone else frozenset(Measure.all_in(recording.rows))
        alike[basis, key].append(recording)
    return [
        timeline
        for (basis, _), recordings in alike.items()
        for camera in _cameras(recordings, (posixpath.dirname, _without_dates, str))
        for timeline in _joined(camera, basis)
    ]


def _placed(table: pl.DataFrame, zone: tzinfo | None) -> pl.DataFrame:
    wall, time = pl.col("wall"), (pl.col("time") * SECOND).round().cast(pl.Int64)
    offset = pl.col("offset") * SECOND
    basis = (
        pl.when(wall.is_not_null())
        .then(pl.when(offset.is_null()).then(int(Basis.WALL)).otherwise(int(Basis.INSTANT)))
        .when(pl.col("time") > _UNIX)
        .then(int(Basis.INSTANT))
        .when(time.is_not_null())
        .then(int(Basis.VIDEO))
        .otherwise(int(Basis.ORDER))
    )
    table = table.with_columns(
        basis=basis.cast(pl.Int8),
        at=pl.coalesce(wall - offset.fill_null(0), time, 0),
        offset=offset,
        is_still=pl.col("frame").is_null() & time.is_null(),
    ).drop("wall", "time")
    # A Unix time has no offset of its own, so it gets this computer's.
    moves = (pl.col("basis") == int(Basis.INSTANT)) & (pl.col("offset").is_null() | bool(zone))
    quarter = pl.col("at") // (15 * MINUTE)
    offsets = {
        number: _offset_at(number * 15 * MINUTE, zone)
        for number in table.select(quarter.filter(moves).unique()).to_series()
    }
    moved = quarter.replace_strict(offsets, default=None, return_dtype=pl.Int32)
    return table.with_columns(offset=pl.when(moves).then(moved).otherwise("offset").fill_null(0))


def _offset_at(instant: int, zone: tzinfo | None) -> int:
    offset = datetime.fromtimestamp(instant / SECOND, UTC).astimezone(zone).utcoffset()
    return round(offset.total_seconds() * SECOND) if offset else 0


def _by_source(table: pl.DataFrame) -> Iterator[tuple[Basis, str, pl.DataFrame]]:
    """The photographs of one folder are one source."""
    if table["is_still"].any():
        name = pl.col("source").cast(pl.String)
        is_picture = pl.col("is_still") & name.str.contains(r"\.\w+$") & ~name.str.contains("://")
        folder = name.str.replace(r"[^/\\]*$", "")
        table = table.with_columns(
            picture=pl.when(is_picture).then(name),
            source=pl.when(is_picture).then(folder).otherwise(name),
        )
    keys = "basis", "source"
    if all(table[key].n_unique() == 1 for key in keys):  # the usual case needs no copy
        groups = {table.select(keys).row(0): table}
    else:
        groups = table.partition_by(keys, as_dict=True)
    for (basis, source), rows in groups.items():
        # Earlier releases left more of an address's secrets in the rows.
        shown = redact(source) if has_scheme(source) else as_typed(source)
        if "picture" in rows and rows["picture"].null_count() == len(rows):
            rows = rows.drop("picture")
        yield Basis(basis), shown.replace("\\", "/"), rows.drop(*keys, "is_still")


def _merged(source: str, basis: Basis, parts: list[pl.DataFrame]) -> _Recording:
    """Merge one source's rows from several files. Where they overlap, the finest file wins."""
    given = sum(map(len, parts))
    if basis is Basis.ORDER or "picture" in parts[0]:
        rows = pl.concat(parts, how="diagonal")
        if "picture" in rows:
            rows = rows.unique(["picture", "at"], maintain_order=True)
        if basis is Basis.ORDER:
            rows = rows.with_columns(at=pl.int_range(pl.len()) * SECOND)
        parts = [rows]
    ordered = sorted(map(_in_order, parts), key=_coarseness)
    kept: list[pl.DataFrame] = []
    for rows in ordered:
        for earlier in kept:
            rows = _outside(rows, earlier)
        kept += [rows] if len(rows) else []
    rows = _concatenated(kept)
    return _Recording(source, rows, given - len(rows), rows["at"][0], _end(rows))


def _coarseness(rows: pl.DataFrame) -> tuple[float, int]:
    return float(np.median(rows["hold"])) if len(rows) > 1 else np.inf, -len(rows)


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort one file's rows of one source, and give each its `hold`."""
    if not (rows["at"].diff().drop_nulls() > 0).all():
        identity = ["at", "frame", *(["picture"] if "picture" in rows else [])]
        rows = rows.filter(pl.struct(identity).is_first_distinct()).sort(identity)
        # A spreadsheet may drop a clock's seconds. Rows that share a time share what it stands for.
        times = rows["at"].rle().struct.unnest()
        counts, starts = times["len"].to_numpy().astype(np.int64), times["value"].to_numpy()
        rank = np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
        steps = np.repeat(np.minimum(_holds(starts), MINUTE) / counts, counts)
        rows = rows.with_columns(at=pl.col("at") + pl.Series((rank * steps).astype(np.int64)))
    return rows.drop("frame").with_columns(hold=_holds(rows["at"].to_numpy()).astype(np.int32))


def _holds(at: Ints) -> Ints:
    """A row stands for the time up to the next one, or before a hole for its usual step.

    The usual step is that of the rows on either side, so spacing may change along the way.
    """
    step = pl.col("step")
    before = step.shift(1).rolling_median(_NEIGHBOURS, min_samples=1)
    after = step.reverse().shift(1).rolling_median(_NEIGHBOURS, min_samples=1).reverse()
    longest = _HOLE * pl.max_horizontal(before, after)
    is_hole = step.is_null() | ((step > _HICCUP) & (step > longest).fill_null(False))
    hold = pl.when(is_hole).then(pl.coalesce(before, after, SECOND)).otherwise(step)
    steps = pl.Series(np.diff(at)).extend_constant(None, 1).to_frame("step")
    return steps.select(pl.min_horizontal(hold, step, HOUR).cast(pl.Int64)).to_series().to_numpy()


def _outside(rows: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """The rows whose time `earlier` does not cover, less the crossings that it has counted."""
    if not len(rows) or rows["at"][0] >= _end(earlier) or rows["at"][-1] < earlier["at"][0]:
        return rows
    at, theirs = rows["at"].to_numpy(), earlier["at"].to_numpy()
    passed = np.searchsorted(theirs, at, "right")
    covered = (passed > 0) & (at < (theirs + earlier["hold"].to_numpy())[passed - 1])
    for column in (measure.column for measure in Measure.all_in(rows) if measure.is_crossing):
        if column in earlier:
            sums = np.append(0, earlier[column].fill_null(0).to_numpy().cumsum(dtype=np.float64))
            counted = pl.Series(np.diff(sums[passed], prepend=sums[passed[0]]), dtype=pl.Float32)
            rows = rows.with_columns((pl.col(column) - counted).clip(0))
    return rows.filter(~covered)


def _end(rows: pl.DataFrame) -> int:
    return int(rows["at"][-1] + rows["hold"][-1])


def _concatenated(parts: list[pl.DataFrame]) -> pl.DataFrame:
    if len(parts) == 1:
        return parts[0]
    rows = pl.concat(sorted(parts, key=lambda part: part["at"][0]), how="diagonal")
    rows = rows if rows["at"].is_sorted() else rows.sort("at", maintain_order=True)
    return rows.with_columns(hold=pl.min_horizontal("hold", pl.col("at").diff().shift(-1)))


def _cameras(
    recordings: list[_Recording], keys: Sequence[Callable[[str], str]]
) -> Iterator[list[_Recording]]:
    """Recordings that follow one another are one camera's. Others are told apart by their names."""
    by_time = sorted(recordings, key=lambda recording: recording.start)
    if len(recordings) == 1 or not any(itertools.starmap(_overlap, itertools.pairwise(by_time))):
        yield by_time
        return
    groups = defaultdict(list)
    for recording in recordings:
        groups[keys[0](recording.source)].append(recording)
    for group in groups.values():
        yield from _cameras(group, keys[1:])


def _overlap(one: _Recording, later: _Recording) -> bool:
    """A recorder's files may share a few seconds, and a last row may stand for too long."""
    shared = min(one.rows["at"][-1], later.rows["at"][-1]) - later.start
    return bool(shared >= min(MINUTE, (one.end - one.start) / 4, (later.end - later.start) / 4))


def _without_dates(source: str) -> str:
    return _DATE_OR_TIME.sub("#", source)


def _joined(camera: list[_Recording], basis: Basis) -> Iterator[Timeline]:
    parts = [camera[0].rows]
    for recording in camera[1:]:
        parts += filter(len, [_outside(recording.rows, parts[-1])])
    rows = _concatenated(parts)
    repeated = sum(each.repeated + len(each.rows) for each in camera) - len(rows)
    sources = [recording.source.rstrip("/") or "Pictures" for recording in camera]
    name = sources[0] if len(sources) == 1 else f"{sources[0]} and {len(sources) - 1} more"
    breaks = (rows["at"].diff() > _APART).arg_true().to_list()
    for start, end in itertools.pairwise([0, *breaks, len(rows)]):
        yield Timeline(name, sources, basis, rows[start:end], 0 if start else repeated)
