"""Decide when an alert fires and when it clears. Each does so once."""

import logging
import threading
import uuid
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from crowdnet.media.status import Status
from crowdnet.service.readings import OFFLINE, Reading, clock_of

log = logging.getLogger(__name__)

RECENT = 100
OVER_CAPACITY, NOT_RECORDING = "capacity", "recording"
FAULTS = (OFFLINE, *(str(status) for status in Status if status is not Status.OK))


@dataclass
class Alert:
    """Its fields are the columns of the history's table."""

    id: str
    camera: str
    kind: str
    zone: str
    message: str
    fired: float
    cleared: float | None = None
    people: float | None = None
    capacity: float | None = None
    sent: int = 0

    def described(self, as_fired: bool = False) -> dict[str, Any]:
        cleared = None if as_fired or self.cleared is None else clock_of(self.cleared)
        return {
            "id": self.id,
            "state": "cleared" if cleared else "firing",
            "camera": self.camera,
            "kind": self.kind,
            "zone": self.zone,
            "text": f"Cleared: {self.message}" if cleared else self.message,
            "fired": clock_of(self.fired),
            "cleared": cleared,
            "people": self.people,
            "capacity": self.capacity,
        }


class Event(NamedTuple):
    alert: Alert
    clears: bool

    def described(self) -> dict[str, Any]:
        return self.alert.described(as_fired=not self.clears)


class Alerts:
    """A condition's time counts up while it holds, and down while it does not.

    The alert fires when the set time is reached, and clears back at zero. So one odd frame neither
    fires an alert, nor clears it, nor starts its wait again.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._firing: dict[str, dict[tuple[str, str], Alert]] = {}
        self._held: dict[tuple[str, str, str], float] = {}
        self._cleared: deque[Alert] = deque(maxlen=RECENT)
        self._events: list[Event] = []

    def restore(self, stored: Iterable[Alert], now: float) -> None:
        """Go on with those of an earlier run, which then neither fire again nor go uncleared."""
        with self._lock:
            for alert in stored:
                if alert.cleared is not None:
                    self._cleared.append(alert)
                    continue
                firing = self._firing.setdefault(alert.camera, {})
                if firing.setdefault((alert.kind, alert.zone), alert) is not alert:
                    self._clear(alert, now)  # it fired again while the history could not be read

    def firing(self, camera: str | None = None) -> list[Alert]:
        with self._lock:
            groups = self._firing.values() if camera is None else [self._firing.get(camera, {})]
            return [alert for group in groups for alert in group.values()]

    def recent(self) -> list[Alert]:
        """Those that are firing, and then those that have cleared, the newest first."""
        firing = sorted(self.firing(), key=lambda alert: -alert.fired)
        with self._lock:
            return [*firing, *reversed(self._cleared)]

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def see(
        self,
        camera: str,
        reading: Reading,
        capacity: Mapping[str, float],
        after: float,
        step: float,
        now: float,
    ) -> None:
        """`step` is the time since the camera was last seen."""
        conditions = {(fault, ""): _has_fault(reading, fault) for fault in FAULTS}
        people = reading.people
        for zone, limit in capacity.items():
            conditions[OVER_CAPACITY, zone] = (
                round(people[zone]) > limit if zone in people else None
            )
        firing = self._firing.get(camera, {})
        for kind, zone in firing.keys() - conditions.keys():  # its capacity or its zone is gone
            self.clear(camera, kind, zone, now)
        for (kind, zone), holds in conditions.items():
            is_firing, key = (kind, zone) in firing, (camera, kind, zone)
            if holds is None or not (holds or is_firing or key in self._held):
                continue
            before = self._held.pop(key, after if is_firing else None)
            held = 0 if before is None else before + (step if holds else -step)
            if holds or held > 0:
                self._held[key] = min(held, after)
            if holds and held >= after and not is_firing:
                numbers = (people[zone], capacity[zone]) if kind == OVER_CAPACITY else (None, None)
                self.fire(camera, kind, zone, _message(camera, kind, zone, *numbers), now, *numbers)
            elif not holds and held <= 0:
                self.clear(camera, kind, zone, now)

    def fire(
        self,
        camera: str,
        kind: str,
        zone: str,
        message: str,
        now: float,
        people: float | None = None,
        capacity: float | None = None,
    ) -> None:
        with self._lock:
            firing = self._firing.setdefault(camera, {})
            if (kind, zone) in firing:
                return
            alert = Alert(
                uuid.uuid4().hex, camera, kind, zone, message, now, None, people, capacity
            )
            firing[kind, zone] = alert
            self._events.append(Event(alert, clears=False))
        log.warning("Alert: %s", message)

    def clear(self, camera: str, kind: str, zone: str, now: float) -> None:
        with self._lock:
            if alert := self._firing.get(camera, {}).pop((kind, zone), None):
                self._held.pop((camera, kind, zone), None)
                self._clear(alert, now)

    def _clear(self, alert: Alert, now: float) -> None:
        alert.cleared = max(now, alert.fired)
        self._cleared.append(alert)
        self._events.append(Event(alert, clears=True))
        log.info("Cleared: %s", alert.message)


def _has_fault(reading: Reading, fault: str) -> bool | None:
    """None if it cannot be told: a camera that is offline may be blind as well."""
    if reading.status == fault:
        return True
    is_hidden = reading.status == OFFLINE or (fault == Status.MOVED and reading.count is None)
    return None if is_hidden else False


def _message(camera: str, kind: str, zone: str, people: float | None, limit: float | None) -> str:
    if kind == OVER_CAPACITY:
        place = f"{zone} at {camera}" if zone else camera
        return f"{place} is over its capacity of {limit}, with {people:.0f}"
    if kind == OFFLINE:
        return f"{camera} is offline"
    return f"{camera} {'has' if kind == Status.MOVED else 'is'} {kind}: {Status(kind).meaning}"
