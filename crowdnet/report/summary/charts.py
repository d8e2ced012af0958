"""Lay out the page's charts. Places are percentages, so a chart fits any width with no script."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from crowdnet.report.summary import wording
from crowdnet.report.summary.columns import Measure
from crowdnet.report.summary.timelines import DAY, HOUR, MINUTE, SECOND, Basis, Ints
from crowdnet.report.summary.totals import Floats, Periods, round_step

_MOST_TICKS = 8
_NEARLY_ALL = 0.9


class Tick(NamedTuple):
    place: float
    label: str


class Axes(NamedTuple):
    across: Sequence[Tick]
    up: Sequence[Tick]
    gaps: Sequence[tuple[float, float]]
    """The left edge and the width of each stretch with no usable frame."""


class Curve(NamedTuple):
    axes: Axes
    mean: str
    peak: str
    """SVG paths: a line, and an area."""


class Bar(NamedTuple):
    left: float
    width: float
    heights: Sequence[float]
    title: str


class Bars(NamedTuple):
    axes: Axes
    bars: Sequence[Bar]


def curve(periods: Periods, measure: Measure, basis: Basis) -> Curve:
    means, peaks = periods.values[measure], periods.peaks[measure]
    top, up = _scale(peaks)
    edges = _places(periods.edges, periods.edges)
    centres = (edges[:-1] + edges[1:]) / 2

    def through(values: Floats, start: int, end: int) -> str:
        heights = 100 - 100 * np.pad(values[start:end], 1, "edge") / top
        places = [edges[start], *centres[start:end], edges[end]]
        return " ".join(f"{x:.2f},{y:.1f}" for x, y in zip(places, heights, strict=True))

    runs = list(_runs(~np.isnan(means)))
    return Curve(
        Axes(_time_ticks(periods, basis), up, _gaps(edges, means)),
        "".join(f"M{through(means, *run)}" for run in runs),
        "".join(f"M{edges[a]:.2f},100 {through(peaks, a, b)} {edges[b]:.2f},100Z" for a, b in runs),
    )


def crossings(periods: Periods, ways: Sequence[Measure], basis: Basis) -> Bars:
    step = int(np.median(np.diff(periods.edges)))
    names = [
        wording.date(wall)
        if step > HOUR and basis <= Basis.WALL
        else wording.moment(wall, basis, seconds=step < MINUTE)
        for wall in periods.walls.tolist()
    ]
    values = [periods.values[way] for way in ways]
    edges = _places(periods.edges, periods.edges)
    shares = periods.counted / np.diff(periods.edges)
    # A day with an outage must not pass for a quiet one.
    partial = (shares > 0) & (shares < _NEARLY_ALL)
    for n in np.flatnonzero(partial):
        names[n] += f" ({wording.share(shares[n])} counted)"
    chart = _bars(edges, names, ways, values, _time_ticks(periods, basis), digits=0)
    gaps = _gaps(edges, np.where(partial, np.nan, np.fmax.reduce(values)))
    return chart._replace(axes=chart.axes._replace(gaps=gaps))


def typical_day(ways: Sequence[Measure], values: Sequence[Floats]) -> Bars:
    ticks = [Tick(100 * hour / 24, f"{hour:02}:00") for hour in range(0, 24, 3)]
    names = [f"{hour:02}:00" for hour in range(24)]
    return _bars(np.linspace(0, 100, 25), names, ways, values, ticks, digits=1)


def _bars(
    edges: Floats,
    names: Sequence[str],
    ways: Sequence[Measure],
    values: Sequence[Floats],
    across: Sequence[Tick],
    digits: int,
) -> Bars:
    table = np.stack(values, axis=1)
    top, up = _scale(table.ravel())
    bars = []
    for n in np.flatnonzero(~np.isnan(table).all(axis=1)).tolist():
        said = (
            f"{wording.number(v, digits)} {w.kind}" for v, w in zip(table[n], ways, strict=True)
        )
        heights = (100 * np.nan_to_num(table[n]) / top).round(1).tolist()
        bars.append(
            Bar(edges[n], edges[n + 1] - edges[n], heights, f"{names[n]}: {', '.join(said)}")
        )
    return Bars(Axes(across, up, _gaps(edges, np.fmax.reduce(table, axis=1))), bars)


def _places(times: Ints, edges: Ints) -> Floats:
    return np.asarray(100 * (times - edges[0]) / (edges[-1] - edges[0]))


def _runs(flags: np.typing.NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    changes = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return zip(changes[::2], changes[1::2], strict=True)


def _gaps(edges: Floats, values: Floats) -> list[tuple[float, float]]:
    return [(edges[start], edges[end] - edges[start]) for start, end in _runs(np.isnan(values))]


def _scale(values: Floats) -> tuple[float, list[Tick]]:
    """From zero to a round number of people."""
    most = float(np.fmax.reduce(values, initial=1))
    power = 10 ** max(0, math.floor(math.log10(most / 4)))
    step = next(n * power for n in (1, 2, 5, 10) if 4 * n * power >= most)
    top = step * math.ceil(most / step)
    return top, [Tick(100 * n / top, f"{n:,}") for n in range(0, top + 1, step)]


def _time_ticks(periods: Periods, basis: Basis) -> list[Tick]:
    """At round times of the wall clock, which a change of offset moves."""
    edges = periods.edges
    step = round_step(max((edges[-1] - edges[0]) / _MOST_TICKS, SECOND))
    fine = min(step, HOUR)
    times = np.arange(edges[0] + -(edges[0] + periods.offsets[0]) % fine, edges[-1], fine)
    walls = times + periods.offsets[np.searchsorted(edges, times, "right") - 1]
    phase = 3 * DAY if step >= 7 * DAY and basis <= Basis.WALL else 0  # weeks begin on Monday
    counted_from_one = SECOND if basis is Basis.ORDER else 0
    chosen = (walls + phase + counted_from_one) % step == 0
    places = _places(times[chosen] + counted_from_one // 2, edges)
    labels = (_tick_label(wall, step, basis) for wall in walls[chosen].tolist())
    return [Tick(place, label) for place, label in zip(places, labels, strict=True) if place < 96]


def _tick_label(wall: int, step: int, basis: Basis) -> str:
    if basis <= Basis.WALL and wall % DAY == 0 and step >= HOUR:
        day = wording.as_datetime(wall)
        return f"{day:%b %Y}" if step > 28 * DAY else f"{day.day} {day:%b}"
    return wording.time_of_day(wall, basis, seconds=step < MINUTE)
