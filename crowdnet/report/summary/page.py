"""The summary as one page that needs no other file, no script and no network."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from crowdnet.report.summary import charts, wording
from crowdnet.report.summary.columns import WHOLE_VIEW, Kind, Measure
from crowdnet.report.summary.hourly import hourly_csv
from crowdnet.report.summary.timelines import DAY, HOUR, MINUTE, SECOND, Basis
from crowdnet.report.summary.totals import Gap, Periods, Summary, weekday

_WEEKDAYS = "Mon Tue Wed Thu Fri Sat Sun".split()
_WAYS = {Kind.IN: "Came in", Kind.OUT: "Went out"}
_REASONS = {
    "blind": "the picture showed no scene",
    "frozen": "the picture was frozen",
    "damaged": "the video was damaged",
    "moved": "the camera had moved",
    "offline": "the camera was offline",
    None: "nothing was recorded",
}


def render(summaries: Sequence[Summary]) -> str:
    templates = Environment(
        loader=PackageLoader("crowdnet.report", "summary"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": wording.number, "duration": wording.duration}
    # With a byte order mark, Excel reads names as UTF-8.
    table = base64.b64encode(hourly_csv(summaries).encode("utf-8-sig", "replace")).decode()
    cameras = list(map(_Camera, summaries))
    return templates.get_template("page.html").render(cameras=cameras, table=table)


class _Card(NamedTuple):
    name: str
    value: str
    detail: str


class _Week(NamedTuple):
    days: Sequence[tuple[str, Sequence[tuple[float, int]]]]
    """Each hour's value, and its shade from 0 to 5."""
    most: float


@dataclass(frozen=True)
class _Camera:
    """What the template says of one summary."""

    summary: Summary

    @property
    def has_clock(self) -> bool:
        return self.summary.basis <= Basis.WALL

    @property
    def is_timed(self) -> bool:
        return self.summary.basis is not Basis.ORDER

    @cached_property
    def length(self) -> int:
        return int(np.ptp(self.summary.whole.edges))

    @property
    def has_days(self) -> bool:
        return self.has_clock and self.length > 3 * DAY

    @property
    def zones(self) -> list[Measure]:
        return list(self.summary.whole.peaks)

    @cached_property
    def lines(self) -> dict[str, list[Measure]]:
        ways = [measure for measure in self.summary.whole.values if measure.is_crossing]
        return {way.name: [other for other in ways if other.name == way.name] for way in ways}

    def total(self, measure: Measure) -> float:
        return float(self.summary.whole.values[measure][0])

    def moment(self, wall: int) -> str:
        return wording.moment(wall, self.summary.basis, seconds=self.length < HOUR)

    @property
    def period(self) -> str:
        summary = self.summary
        if not self.is_timed:
            return f"{summary.rows:,} picture(s) with no time, in the order of their rows"
        if not self.has_clock:
            return f"{wording.duration(self.length)} of video with no clock, by its own time"
        start = int(summary.whole.edges[0] + summary.curve.offsets[0])
        end = int(summary.whole.edges[1] + summary.curve.offsets[-1]) - 1
        first, last = (
            wording.time_of_day(t, summary.basis, self.length < HOUR) for t in (start, end)
        )
        if start // DAY != end // DAY:
            last = f"{wording.date(end, year=True)}, {last}"
        offsets = dict.fromkeys(summary.hours.offsets.tolist())
        zones = " and ".join(f"UTC{wording.utc_offset(o) if o else ''}" for o in offsets)
        zone = f" ({zones})" if summary.basis is Basis.INSTANT else ""
        return f"{wording.date(start, year=True)}, {first} to {last}{zone}"

    @property
    def cards(self) -> list[_Card]:
        summary, cards = self.summary, []
        for name, ways in self.lines.items():
            first, *others = ways
            said = "".join(f"{wording.number(self.total(w))} {w.kind}" for w in others)
            cards.append(
                _Card(f"{_WAYS[first.kind]}: {name}", wording.number(self.total(first)), said)
            )
        if peak := summary.peaks.get(WHOLE_VIEW):
            cards.append(
                _Card("Most at once", wording.number(peak.people), self.peak_of(WHOLE_VIEW))
            )
            cards.append(
                _Card("On average", wording.number(self.total(WHOLE_VIEW), 1), "people in view")
            )
        if hour := self.busiest(WHOLE_VIEW):
            wall, people = hour
            day = f"{wording.date(wall)}, " if self.has_clock else ""
            said = f"{day}{wording.number(people, 1)} on average"
            cards.append(_Card("Busiest hour", wording.time_of_day(wall, summary.basis), said))
        counted = float(summary.whole.counted[0])
        if self.is_timed:
            said = f"{wording.duration(counted)} of {wording.duration(self.length)}"
        else:
            said = f"{counted / SECOND:,.0f} of {summary.rows:,} pictures"
        return [*cards, _Card("Counted", wording.share(counted / self.length), said)]

    def peak_of(self, zone: Measure) -> str:
        peak = self.summary.peaks.get(zone)
        if peak is None:
            return wording.NOTHING
        return peak.picture if peak.picture and not self.has_clock else self.moment(peak.wall)

    def busiest(self, measure: Measure) -> tuple[int, float] | None:
        """A few crowded minutes at the edge of a gap do not make an hour the busiest."""
        hours = self.summary.hours
        values = hours.values[measure]
        if not measure.is_crossing:
            values = np.where(hours.counted >= hours.counted.max() / 4, values, np.nan)
        if self.length <= HOUR or not self.is_timed or not (values > 0).any():
            return None
        return int(hours.walls[np.nanargmax(values)]), float(np.nanmax(values))

    def dwell(self, zone: Measure) -> float | None:
        dwell = Measure(Kind.DWELL, zone.name)
        return SECOND * self.total(dwell) if dwell in self.summary.whole.values else None

    def curve(self, zone: Measure) -> charts.Curve:
        return charts.curve(self.summary.curve, zone, self.summary.basis)

    def step(self, periods: Periods) -> str:
        step = float(np.median(np.diff(periods.edges)))
        if not self.is_timed:
            return "picture" if step == SECOND else f"{step / SECOND:,.0f} pictures"
        units = {SECOND: "second", MINUTE: "minute", HOUR: "hour"}
        return (
            "day"
            if periods is self.summary.bars and step > HOUR
            else units.get(int(step), wording.duration(step))
        )

    def crossings(self, ways: Sequence[Measure]) -> charts.Bars:
        return charts.crossings(self.summary.bars, ways, self.summary.basis)

    def typical_day(self, ways: Sequence[Measure]) -> charts.Bars:
        return charts.typical_day(ways, list(map(self.summary.by_hour_of_day, ways)))

    def week(self, measure: Measure) -> _Week:
        values = self.summary.by_weekday_and_hour(measure)
        most = float(np.fmax.reduce(values, axis=None, initial=0))
        shades = np.nan_to_num(5 * values / max(most, 1)).round().astype(int)
        days = np.unique(weekday(self.summary.hours.walls))
        return _Week(
            [(_WEEKDAYS[d], list(zip(values[d], shades[d], strict=True))) for d in days], most
        )

    @property
    def table(self) -> tuple[list[str], list[list[str]]]:
        """By day, or for a few days by hour."""
        periods = self.summary.days if self.has_days else self.summary.hours
        names = (
            wording.date(w) if self.has_days else wording.moment(w, self.summary.basis)
            for w in periods.walls.tolist()
        )
        columns = [
            ("Day" if self.has_days else "Hour from", list(names)),
            ("Counted", [wording.duration(length or np.nan) for length in periods.counted]),
        ]
        for measure, values in periods.values.items():
            if measure.kind is Kind.PEOPLE:
                name = measure.name or "In view"
                columns.append((f"{name}, mean", [wording.number(v, 1) for v in values]))
                columns.append((f"{name}, peak", list(map(wording.number, periods.peaks[measure]))))
            else:
                said = (
                    map(wording.number, values)
                    if measure.is_crossing
                    else map(wording.duration, SECOND * values)
                )
                columns.append((f"{measure.name}, {measure.kind}", list(said)))
        header, cells = zip(*columns, strict=True)
        return list(header), list(map(list, zip(*cells, strict=True)))

    @property
    def gaps(self) -> list[tuple[str, str, str]]:
        return list(map(self._gap, self.summary.gaps))

    def _gap(self, gap: Gap) -> tuple[str, str, str]:
        length = (
            wording.duration(gap.length) if self.is_timed else f"{gap.length // SECOND} picture(s)"
        )
        return self.moment(gap.wall), length, _REASONS.get(gap.status, "the frames had no count")

    @property
    def notes(self) -> list[str]:
        summary, notes = self.summary, []
        if summary.moved:
            notes.append(
                f"In {wording.share(summary.moved / summary.rows)} of the rows the camera had "
                "moved from the view that the model knows, so their counts are less sure."
            )
        if summary.repeated:
            notes.append(
                f"{summary.repeated:,} row(s) repeat a time that others cover, and are left out."
            )
        return notes
