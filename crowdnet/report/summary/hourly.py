"""The hourly table, as CSV."""

import io
from collections.abc import Iterator, Sequence

from crowdnet.report.rows import CsvRows, Row
from crowdnet.report.summary.columns import Kind, Measure
from crowdnet.report.summary.timelines import HOUR, MINUTE, Basis
from crowdnet.report.summary.totals import Summary
from crowdnet.report.summary.wording import as_datetime, utc_offset


def hourly_csv(summaries: Sequence[Summary]) -> str:
    """A row for every hour of every camera. An hour with no usable frame has empty cells."""
    rows = [row for summary in summaries for row in _rows(summary)]
    columns = dict.fromkeys(name for row in rows for name in row)
    table = CsvRows(text := io.StringIO())
    for row in rows:
        table.write({**columns, **row})
    return text.getvalue()


def _rows(summary: Summary) -> Iterator[Row]:
    hours = summary.hours
    for n, wall in enumerate(hours.walls.tolist()):
        row: dict[str, str | int | float | None] = {
            "source": summary.name,
            "hour": _hour(wall, int(hours.offsets[n]), summary.basis),
            "minutes_counted": None if summary.basis is Basis.ORDER else hours.counted[n] / MINUTE,
        }
        for measure, values in hours.values.items():
            value = float(values[n])
            row[_name(measure)] = int(value) if measure.is_crossing and value % 1 == 0 else value
            if measure.kind is Kind.PEOPLE:
                row[_name(measure, "peak")] = float(hours.peaks[measure][n])
        yield row


def _name(measure: Measure, statistic: str = "mean") -> str:
    return f"{measure.name or 'count'}_{statistic if measure.kind is Kind.PEOPLE else measure.kind}"


def _hour(wall: int, offset: int, basis: Basis) -> str:
    if basis > Basis.WALL:
        return f"{wall // HOUR}:00:00" if basis is Basis.VIDEO else ""
    return as_datetime(wall).isoformat() + (utc_offset(offset) if basis is Basis.INSTANT else "")
