"""Read one camera's history as the rows of `crowdnet count`, while the service writes on."""

import io
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from crowdnet.report.rows import CsvRows, Row, never_whole
from crowdnet.scene.columns import columns_with
from crowdnet.service.history import Minute, second_of
from crowdnet.service.readings import Reading, clock_of

_CAMERA = "camera = (SELECT id FROM cameras WHERE name = ?)"
_SECONDS_OF_A_MINUTE = ", ".join(f"?2 + {second}" for second in range(60))
_MINUTES_AT_ONCE = 60


@dataclass(frozen=True)
class Period:
    """A camera's history from `start` up to `end`, in Unix time."""

    path: Path
    camera: str
    start: float
    end: float

    def minutes(self) -> Iterator[tuple[int, Minute]]:
        with closing(self._open()) as database:
            for row in self._minutes(database):
                if row[0] >= self.start:
                    yield row[0], Minute.of(row[2:])

    def readings(self) -> Iterator[Reading]:
        """Each second where they are still kept, or else each minute."""
        with closing(self._open()) as database:
            (oldest,) = database.execute("SELECT min(time) FROM seconds").fetchone()
            for time, camera, *minute in self._minutes(database):
                seconds = []
                if oldest is not None and oldest < time + 60:
                    seconds = database.execute(
                        "SELECT * FROM seconds"
                        f" WHERE camera = ?1 AND time IN ({_SECONDS_OF_A_MINUTE}) ORDER BY time",
                        (camera, time),
                    ).fetchall()
                whole = [] if seconds else [Minute.of(tuple(minute)).reading(time)]
                for reading in chain(map(second_of, seconds), whole):
                    if self.start <= reading.time < self.end:
                        yield reading

    def table(self, zones: Iterable[str] = (), lines: Iterable[str] = ()) -> Table:
        """With the zones and lines that are given, and any others that it had at the time."""
        names = {"zone": dict.fromkeys(zones), "line": dict.fromkeys(lines)}
        with closing(self._open()) as database:
            for kind, name in database.execute(
                f"SELECT kind, name FROM shapes WHERE {_CAMERA} AND last >= ? AND first < ? + 60"
                " ORDER BY rowid",
                (self.camera, self.start, self.end),
            ):
                names[kind][name] = None
        return Table(self.camera, list(names["zone"]), list(names["line"]))

    def _open(self) -> sqlite3.Connection:
        address = f"{self.path.absolute().as_uri()}?mode=ro"
        return sqlite3.connect(address, uri=True, check_same_thread=False)

    def _minutes(self, database: sqlite3.Connection) -> Iterator[tuple[Any, ...]]:
        """In short reads, since a slow download would otherwise make the write-ahead log grow."""
        after = self.start - 60
        while rows := database.execute(
            f"SELECT * FROM minutes WHERE {_CAMERA} AND time > ? AND time < ?"
            " ORDER BY time LIMIT ?",
            (self.camera, after, self.end, _MINUTES_AT_ONCE),
        ).fetchall():
            yield from rows
            after = rows[-1][0]


class Table:
    def __init__(self, camera: str, zones: Sequence[str], lines: Sequence[str]) -> None:
        self.camera, self.zones, self.lines = camera, zones, lines
        self.columns = columns_with(zones, lines)

    def row(self, reading: Reading) -> Row:
        people: Sequence[float | None] = None, None, None
        if reading.count is not None:
            people = never_whole(reading.count, reading.low or 0.0, reading.high or 0.0)
        zones = map(reading.zones.get, self.zones)
        crossed = chain(*(reading.crossings.get(line, (None, None)) for line in self.lines))
        later = reading.status, clock_of(reading.time), *crossed
        cells = self.camera, None, reading.time, *people, *zones, *later
        return dict(zip(self.columns, cells, strict=True))

    def as_csv(self, readings: Iterator[Reading]) -> Iterator[str]:
        """In pieces."""
        rows = CsvRows(piece := io.StringIO())
        rows.write_header(self.columns)
        while piece.tell():
            yield piece.getvalue()
            piece.seek(0)
            piece.truncate()
            for reading in islice(readings, 2000):
                rows.write(self.row(reading))
