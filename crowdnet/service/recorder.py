"""Write the history, and hold on to what matters for as long as the disk will not take it."""

import sqlite3
import time
from collections import deque
from collections.abc import Iterable
from datetime import date, datetime
from itertools import islice
from pathlib import Path

from crowdnet.errors import InputError
from crowdnet.service.alerts import RECENT, Alert
from crowdnet.service.history import History, not_a_history
from crowdnet.service.readings import Crossings, Reading, added

MOST_WAITING = 20_000
"""Readings that wait in memory. After so many, as many again are kept if they have a crossing."""
_BATCH, _WRITING_SECONDS = 2000, 0.5


def midnight(day: date) -> float:
    return datetime.combine(day, datetime.min.time()).timestamp()


class Recorder:
    """One thread writes. Any may read the totals, or ask for an alert to be saved."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.history: History | None = None
        self.failure = ""
        """Why nothing is being recorded."""
        self.cameras: set[str] = set()
        """Those that the history had when it was opened."""
        self.ever: dict[str, Crossings] = {}
        self.today: dict[str, Crossings] = {}
        self._day = date.today()
        self._readings: deque[tuple[str, Reading]] = deque()
        self._alerts: deque[Alert] = deque(maxlen=MOST_WAITING)
        self._restored: list[Alert] = []
        try:
            self._open()
        except sqlite3.OperationalError as error:  # a full disk, which must not stop the counting
            self.failure = str(error)
        except sqlite3.DatabaseError:
            raise not_a_history(path) from None

    def take_restored(self) -> list[Alert]:
        """The alerts of earlier runs, once."""
        restored, self._restored = self._restored, []
        return restored

    def save(self, alert: Alert) -> None:
        self._alerts.append(alert)

    def record(self, readings: Iterable[tuple[str, Reading]], now: float) -> None:
        """Totals rise only after the write, so that a kill takes back none that was published."""
        readings = list(readings)
        for camera, reading in readings:
            has_crossings = any(map(any, reading.crossings.values()))
            if len(self._readings) < MOST_WAITING * (1 + has_crossings):
                self._readings.append((camera, reading))
        try:
            self._write(now)
            self.failure = ""
        except (sqlite3.Error, InputError) as error:
            self.failure = str(error)
        if (day := date.fromtimestamp(now)) != self._day:
            self._day, self.today = day, {}
        start = midnight(day)
        for camera, reading in readings:
            for totals in (self.ever, self.today) if reading.time >= start else (self.ever,):
                if reading.crossings:
                    totals[camera] = added(totals.get(camera, {}), reading.crossings)

    def close(self) -> None:
        if self.history:
            self.history.close()

    def _open(self) -> History:
        history = History(self.path)
        try:
            stored = history.totals(), history.totals(midnight(self._day))
            self.cameras, self._restored = set(history.cameras()), history.alerts(RECENT)
        except sqlite3.Error:
            history.close()
            raise
        for totals, earlier in zip((self.ever, self.today), stored, strict=True):
            totals |= {name: added(totals.get(name, {}), each) for name, each in earlier.items()}
        self.history = history
        return history

    def _write(self, now: float) -> None:
        history = self.history or self._open()
        deadline = time.monotonic() + _WRITING_SECONDS
        while (self._readings or self._alerts) and time.monotonic() < deadline:
            readings, alerts = list(islice(self._readings, _BATCH)), self._alerts.copy()
            history.write(readings, alerts)
            for _ in readings:
                self._readings.popleft()
            for _ in alerts:
                self._alerts.popleft()
        history.prune(now)
