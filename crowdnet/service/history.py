"""The history file: a row a second for a week, a row a minute for good, and the alerts.

Its schema is a promise. To change it, append a step to `_MIGRATIONS`, and never edit an old one.
"""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import Any

from crowdnet.errors import InputError
from crowdnet.service.alerts import Alert
from crowdnet.service.readings import Crossings, Reading, added

WEEK = 7 * 86_400
_APPLICATION = int.from_bytes(b"crwd")
_PRUNED_AT_ONCE = 120
"""Seconds. After a long stop, deleting all that has expired at once would hold up the recording."""

# Rows are ordered by time first, so that a write touches a few pages and not one for each camera.
_MIGRATIONS = [
    """
    CREATE TABLE cameras (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
    CREATE TABLE shapes (
        camera INTEGER NOT NULL REFERENCES cameras,
        kind TEXT NOT NULL, -- zone or line
        name TEXT NOT NULL,
        first INTEGER NOT NULL, -- the Unix times between which it has rows
        last INTEGER NOT NULL,
        went_in INTEGER NOT NULL, -- a line's totals
        went_out INTEGER NOT NULL,
        UNIQUE (camera, kind, name)
    );
    CREATE TABLE seconds (
        time INTEGER NOT NULL, -- Unix time
        camera INTEGER NOT NULL REFERENCES cameras,
        status TEXT NOT NULL,
        count REAL,
        low REAL,
        high REAL,
        zones TEXT, -- JSON: {zone: people}
        crossings TEXT, -- JSON: {line: [in, out]}, and NULL for a gap
        PRIMARY KEY (time, camera)
    ) WITHOUT ROWID;
    CREATE TABLE minutes (
        time INTEGER NOT NULL, -- of its first second
        camera INTEGER NOT NULL REFERENCES cameras,
        status TEXT NOT NULL, -- of its last second with a count or, with none, of its last second
        count REAL, -- the mean, as are low and high
        low REAL,
        high REAL,
        zones TEXT, -- JSON: {zone: [mean, peak, seconds]}
        crossings TEXT, -- JSON: {line: [in, out]}, and NULL for a gap
        peak REAL,
        counted INTEGER NOT NULL, -- its seconds with a count
        tracked INTEGER NOT NULL, -- its seconds in which crossings were counted
        PRIMARY KEY (time, camera)
    ) WITHOUT ROWID;
    CREATE INDEX minutes_by_camera ON minutes (camera, time);
    CREATE TABLE alerts (
        id TEXT PRIMARY KEY,
        camera TEXT NOT NULL, -- its name, or '' for an alert about the history itself
        kind TEXT NOT NULL,
        zone TEXT NOT NULL,
        message TEXT NOT NULL,
        fired REAL NOT NULL,
        cleared REAL,
        people REAL,
        capacity INTEGER,
        sent INTEGER NOT NULL -- how many of its two events the webhook is done with
    );
    """
]
VERSION = len(_MIGRATIONS)


@dataclass(frozen=True, slots=True)
class Minute:
    status: str = ""
    count: float | None = None
    low: float | None = None
    high: float | None = None
    zones: dict[str, tuple[float, float, int]] = field(default_factory=dict)
    crossings: Crossings = field(default_factory=dict)
    peak: float | None = None
    counted: int = 0
    tracked: int = 0

    @classmethod
    def of(cls, row: tuple[Any, ...]) -> Minute:
        """From a stored row, without its time and camera."""
        status, count, low, high, zones, crossings, *rest = row
        return cls(status, count, low, high, _loaded(zones), crossings_in(crossings), *rest)

    def with_count(self, second: Reading) -> Minute:
        if second.count is None:
            return self if self.counted else replace(self, status=second.status)

        def mean(before: float | None, value: float | None, number: int = self.counted) -> float:
            return ((before or 0) * number + (value or 0)) / (number + 1)

        zones = dict(self.zones)
        for name, people in second.zones.items():
            before, peak, number = zones.get(name, (0, 0, 0))
            zones[name] = round(mean(before, people, number), 5), max(peak, people), number + 1
        return replace(
            self,
            status=second.status,
            count=mean(self.count, second.count),
            low=mean(self.low, second.low),
            high=mean(self.high, second.high),
            zones=zones,
            peak=max(self.peak or 0, second.count),
            counted=self.counted + 1,
        )

    def reading(self, time: int, peaks: bool = False) -> Reading:
        zones = {name: peak if peaks else mean for name, (mean, peak, _) in self.zones.items()}
        count = self.peak if peaks else self.count
        return Reading(time, self.status, count, self.low, self.high, zones, self.crossings)


def second_of(row: tuple[Any, ...]) -> Reading:
    time, _, status, count, low, high, zones, crossings = row
    return Reading(time, status, count, low, high, _loaded(zones), crossings_in(crossings))


def crossings_in(text: str | None) -> Crossings:
    return {line: (went_in, went_out) for line, (went_in, went_out) in _loaded(text).items()}


def _loaded(text: str | None) -> dict[str, Any]:
    return json.loads(text) if text else {}


def _stored(*values: object) -> list[object]:
    return [
        (json.dumps(value, separators=(",", ":"), ensure_ascii=False) if value else None)
        if isinstance(value, dict)
        else value
        for value in values
    ]


class History:
    """The one writer of a history file. It raises `sqlite3.Error` if the disk fails it."""

    def __init__(self, path: Path) -> None:
        self.database = sqlite3.connect(path, timeout=0.5, check_same_thread=False)
        try:
            self._prepare(path)
        except BaseException:
            self.database.close()
            raise

    def close(self) -> None:
        self.database.close()

    def cameras(self) -> dict[str, int]:
        return dict(self.database.execute("SELECT name, id FROM cameras"))

    def totals(self, since: float | None = None) -> dict[str, Crossings]:
        """For each camera, the crossings of all time, or those from the minute `since` on."""
        totals: dict[str, Crossings] = {}
        lines = self.database.execute(
            "SELECT cameras.name, shapes.name, went_in, went_out FROM shapes"
            " JOIN cameras ON id = camera WHERE kind = 'line'"
        )
        if since is not None:
            lines = self.database.execute(
                "SELECT name, key,"
                " sum(json_extract(value, '$[0]')), sum(json_extract(value, '$[1]'))"
                " FROM minutes CROSS JOIN json_each(crossings) JOIN cameras ON cameras.id = camera"
                " WHERE time >= ? GROUP BY name, key",
                [since],
            )
        for camera, line, went_in, went_out in lines:
            totals.setdefault(camera, {})[line] = went_in, went_out
        return totals

    def alerts(self, recent: int) -> list[Alert]:
        """The newest, and all that have not cleared or that the webhook has not had."""
        rows = self.database.execute(
            "SELECT * FROM alerts WHERE cleared IS NULL OR sent < 2"
            " OR id IN (SELECT id FROM alerts ORDER BY fired DESC LIMIT ?) ORDER BY fired",
            [recent],
        )
        return [Alert(*row) for row in rows]

    def write(self, readings: Iterable[tuple[str, Reading]], alerts: Iterable[Alert]) -> None:
        """All or nothing, so that seconds, minutes and totals always agree."""
        with self.database:
            cameras = self.cameras()
            for name, reading in readings:
                if name not in cameras:
                    self.database.execute("INSERT INTO cameras (name) VALUES (?)", [name])
                    cameras = self.cameras()
                self._add(cameras[name], reading)
            self.database.executemany(
                "REPLACE INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", map(astuple, alerts)
            )

    def prune(self, now: float) -> None:
        """Delete seconds that are over a week old, in whole minutes."""
        (oldest,) = self.database.execute("SELECT min(time) FROM seconds").fetchone()
        if oldest is not None:
            end = min(int(now) - WEEK, oldest + _PRUNED_AT_ONCE) // 60 * 60
            if oldest < end:
                with self.database:
                    self.database.execute("DELETE FROM seconds WHERE time < ?", [end])

    def _prepare(self, path: Path) -> None:
        def pragma(name: str) -> Any:
            return self.database.execute(f"PRAGMA {name}").fetchone()[0]

        version, is_empty = pragma("user_version"), not pragma("schema_version")
        if pragma("application_id") != _APPLICATION and not is_empty:
            raise not_a_history(path)
        if version > VERSION:
            raise InputError(
                f"{path}: version {version} is from a newer crowdnet; upgrade crowdnet"
            )
        pragma("journal_mode = WAL")
        pragma("journal_size_limit = 16000000")
        self.database.execute("PRAGMA synchronous = FULL")  # a power cut loses no more than a kill
        for number, step in enumerate(_MIGRATIONS[version:], version + 1):
            marks = f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {number};"
            self.database.executescript(f"BEGIN; {step} {marks} COMMIT;")

    def _add(self, camera: int, reading: Reading) -> None:
        run, time = self.database.execute, int(reading.time)
        row = run("SELECT * FROM seconds WHERE time = ? AND camera = ?", (time, camera)).fetchone()
        before = second_of(row) if row else None
        second = before.joined(reading) if before else reading
        numbers = second.status, second.count, second.low, second.high
        run(
            "REPLACE INTO seconds VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            _stored(time, camera, *numbers, second.zones, second.crossings),
        )

        key = time // 60 * 60, camera
        row = run("SELECT * FROM minutes WHERE time = ? AND camera = ?", key).fetchone()
        minute = Minute.of(row[2:]) if row else Minute()
        if before is None or before.count is None:
            minute = minute.with_count(second)
        tracked = minute.tracked + bool(reading.crossings and not (before and before.crossings))
        numbers = minute.status, minute.count, minute.low, minute.high
        crossings = added(minute.crossings, reading.crossings)
        values = _stored(*numbers, minute.zones, crossings, minute.peak, minute.counted, tracked)
        run(  # REPLACE would write to the index too
            "INSERT INTO minutes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)"
            " ON CONFLICT (time, camera) DO UPDATE"
            " SET (status, count, low, high, zones, crossings, peak, counted, tracked)"
            " = (?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
            (*key, *values),
        )

        self._note(camera, time, "zone", dict.fromkeys(reading.zones, (0, 0)))
        self._note(camera, time, "line", reading.crossings)

    def _note(
        self, camera: int, time: int, kind: str, shapes: Mapping[str, tuple[int, int]]
    ) -> None:
        self.database.executemany(
            "INSERT INTO shapes VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6)"
            " ON CONFLICT (camera, kind, name) DO UPDATE SET first = min(first, ?4),"
            " last = max(last, ?4), went_in = went_in + ?5, went_out = went_out + ?6",
            [(camera, kind, name, time, *crossed) for name, crossed in shapes.items()],
        )


def not_a_history(path: Path) -> InputError:
    return InputError(f"{path} is not crowdnet's history, or is damaged; move it out of the way")
