"""A timeline's means, peaks and crossings, over the whole of it and over its hours and days."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdnet.report.summary.columns import WHOLE_VIEW, Kind, Measure
from crowdnet.report.summary.timelines import DAY, HOUR, MINUTE, SECOND, Basis, Ints, Timeline

Floats = NDArray[np.float64]

STEPS = [
    *(40, 100, 200, 500),
    *(n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 5, 10, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
    *(n * DAY for n in (1, 2, 7, 14, 28, 91, 364, 3640, 36400)),
]
"""Lengths of time that a reader finds round."""
_CURVE_POINTS = 750
_BARS = 48
_GAPS = 8


@dataclass(frozen=True)
class Periods:
    """Consecutive periods. NaN stands for a period with no usable frame."""

    edges: Ints
    offsets: Ints
    """Of the wall clock, for each period."""
    counted: Floats
    """The milliseconds of each that usable frames stand for."""
    values: Mapping[Measure, Floats]
    """The mean of people and of dwell, and the sum of crossings."""
    peaks: Mapping[Measure, Floats]

    @property
    def walls(self) -> Ints:
        return self.edges[:-1] + self.offsets


class Peak(NamedTuple):
    people: float
    wall: int
    picture: str | None


class Gap(NamedTuple):
    wall: int
    length: int
    status: str | None
    """The commonest among its rows. None if it is mostly a time with no rows."""


@dataclass(frozen=True)
class Summary:
    name: str
    sources: Sequence[str]
    basis: Basis
    rows: int
    repeated: int
    moved: int
    """How many rows were counted on another view than the model's own."""
    whole: Periods
    days: Periods
    hours: Periods
    bars: Periods
    """Few enough to draw a bar for each."""
    curve: Periods
    peaks: Mapping[Measure, Peak]
    gaps: Sequence[Gap]
    """The longest first."""

    def by_weekday_and_hour(self, measure: Measure) -> Floats:
        """(7, 24) from Monday: the mean of an hour's values, over the hours that have one."""
        walls = self.hours.walls
        cells = weekday(walls) * 24 + walls % DAY // HOUR
        return self._typical(measure, cells, 7 * 24).reshape(7, 24)

    def by_hour_of_day(self, measure: Measure) -> Floats:
        return self._typical(measure, self.hours.walls % DAY // HOUR, 24)

    def _typical(self, measure: Measure, cells: Ints, size: int) -> Floats:
        values = self.hours.values[measure]
        known = ~np.isnan(values)
        cells, values, hours = cells[known], values[known], self.hours.counted[known] / HOUR
        if not measure.is_crossing:
            return _ratio(np.bincount(cells, values * hours, size), np.bincount(cells, hours, size))
        # An hour that was half counted weighs half, but no few minutes are scaled up to an hour.
        weights = np.bincount(cells, hours, size).clip(1) * (np.bincount(cells, None, size) > 0)
        return _ratio(np.bincount(cells, values, size), weights)


def weekday(walls: Ints) -> Ints:
    return (walls // DAY + 3) % 7  # 1970 began on a Thursday


def round_step(least: float) -> int:
    return next(step for step in STEPS if step >= least)


def summarise(timeline: Timeline) -> Summary:
    rows = _Rows(timeline.rows)
    start, end = int(rows.at[0]), int(rows.ends[-1])
    hours = rows.grid(HOUR) if timeline.basis is not Basis.ORDER else np.array([start, end])
    dates = (hours[:-1] + rows.offsets(hours)) // DAY
    days = hours[np.flatnonzero(np.diff(dates, prepend=np.nan, append=np.nan))]
    step = float(np.median(rows.hold))
    bar = round_step(max((end - start) / _BARS, step))
    bars = days if end - start > 3 * DAY else hours if bar > 5 * MINUTE else rows.grid(bar)
    curve = rows.grid(round_step(max((end - start) / _CURVE_POINTS, 0.9 * step)))
    measures = Measure.all_in(timeline.rows)
    return Summary(
        *(timeline.name, timeline.sources, timeline.basis, len(rows.at), timeline.repeated),
        moved=int((timeline.rows["status"] == "moved").sum()),
        whole=rows.over(np.array([start, end])),
        days=rows.over(days),
        hours=(by_hour := rows.over(hours)),
        bars=by_hour if bars is hours else rows.over(bars),
        curve=rows.over(curve, bridge=True),
        peaks={m: peak for m in measures if m.kind is Kind.PEOPLE and (peak := rows.peak(m))},
        gaps=rows.gaps(),
    )


class _Rows:
    """A timeline's rows as arrays. Measures are taken one at a time, to keep memory small."""

    def __init__(self, table: pl.DataFrame) -> None:
        self.table = table
        self.at: Ints = table["at"].to_numpy()
        self.hold = table["hold"].to_numpy().clip(1)
        self.ends: Ints = self.at + self.hold
        self.offset = table["offset"].to_numpy()
        self.usable = table[WHOLE_VIEW.column].is_not_null().to_numpy()
        self.counted_before = np.append(0, np.cumsum(self.hold * self.usable, dtype=np.int64))
        # A row has the crossings since the row before: with one an hour, those of the hour before.
        steps = np.diff(self.at, prepend=self.at[0])
        sparse = (steps > 1.5 * MINUTE) & (steps == np.roll(self.hold, 1))
        self.crossed_at: Ints = self.at - sparse * steps // 2

    def grid(self, step: int) -> Ints:
        """Edges at round times of the wall clock, from before the first row to after the last."""
        first = self.at[0] - (self.at[0] + self.offset[0]) % step
        return np.arange(first, self.at[-1] + step + 1, step, dtype=np.int64)

    def offsets(self, edges: Ints) -> Ints:
        """Each period's offset from UTC: that of its last row, or of the last row before it."""
        return np.asarray(self.offset[(np.searchsorted(self.at, edges[1:]) - 1).clip(0)], np.int64)

    def over(self, edges: Ints, bridge: bool = False) -> Periods:
        """With `bridge`, a period with no row of its own takes the row that stands for its time."""
        firsts = np.searchsorted(self.at, edges)
        filled = np.flatnonzero(np.diff(firsts))
        weights = self.hold.astype(np.float64)
        lasts = firsts[filled + 1] - 1
        weights[lasts] = np.minimum(weights[lasts], edges[filled + 1] - self.at[lasts])
        before = (firsts - 1).clip(0)
        bridged = bridge & (np.diff(firsts) == 0) & (self.ends[before[:-1]] > edges[:-1])
        values, peaks = {}, {}
        for measure in Measure.all_in(self.table):
            column = self.table[measure.column].to_numpy()
            known = ~np.isnan(column)
            plain = np.where(known, column, 0)
            if measure.is_crossing:
                cuts = np.searchsorted(self.crossed_at, edges)
                values[measure] = np.where(_sums(known, cuts) > 0, _sums(plain, cuts), np.nan)
                continue
            weight = weights * known
            if measure.kind is Kind.DWELL:  # a mean over people, so empty zones weigh nothing
                weight *= self._people(measure) * (plain > 0)
            values[measure] = _ratio(_sums(plain * weight, firsts), _sums(weight, firsts))
            values[measure][bridged] = column[before[:-1][bridged]]
            if measure.kind is Kind.PEOPLE:
                peaks[measure] = values[measure].copy()
                peaks[measure][filled] = np.fmax.reduceat(column, firsts[filled])
        unspent = (self.ends[before] - edges).clip(0) * self.usable[before] * (firsts > 0)
        counted = np.diff(self.counted_before[firsts] - unspent).astype(np.float64)
        counted[np.isnan(values[WHOLE_VIEW])] = 0
        return Periods(edges, self.offsets(edges), counted, values, peaks)

    def _people(self, dwell: Measure) -> Floats | float:
        column = Measure(Kind.PEOPLE, dwell.name).column
        return self.table[column].fill_null(0).to_numpy() + 1e-6 if column in self.table else 1.0

    def peak(self, measure: Measure) -> Peak | None:
        row = self.table[measure.column].arg_max()
        if row is None:
            return None
        picture = self.table["picture"][row] if "picture" in self.table else None
        return Peak(self.table[measure.column][row], int(self.at[row] + self.offset[row]), picture)

    def gaps(self) -> list[Gap]:
        rows = np.flatnonzero(self.usable)
        starts = np.append(self.at[0], self.ends[rows])
        lengths = np.append(self.at[rows], self.ends[-1]) - starts
        found = np.flatnonzero(lengths > 0)
        longest = found[np.argsort(-lengths[found], kind="stable")[:_GAPS]]
        return [self._gap(int(starts[n]), int(lengths[n])) for n in longest]

    def _gap(self, start: int, length: int) -> Gap:
        first, end = np.searchsorted(self.at, [start, start + length])
        statuses = self.table["status"][first:end].drop_nulls().mode().sort()
        has_rows = len(statuses) and 2 * self.hold[first:end].sum() >= length
        offset = self.offset[first if has_rows else max(first - 1, 0)]
        return Gap(start + int(offset), length, statuses[0] if has_rows else None)


def _sums(values: NDArray[np.generic], cuts: Ints) -> Floats:
    """The sum between each cut and the next. The last cut is the end of the values."""
    sums, filled = np.zeros(len(cuts) - 1), np.flatnonzero(np.diff(cuts))
    sums[filled] = np.add.reduceat(values, cuts[filled], dtype=np.float64)
    return sums


def _ratio(total: NDArray[np.number], weight: NDArray[np.number]) -> Floats:
    return np.asarray(total / np.where(weight > 0, weight, np.nan), np.float64)
