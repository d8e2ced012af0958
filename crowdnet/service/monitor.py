"""A running site. Once a second it takes the cameras' readings to the history, alerts and feeds."""

import logging
import math
import threading
import time
from collections.abc import Iterable
from typing import Self

from filelock import FileLock, Timeout

from crowdnet.errors import InputError
from crowdnet.media.cores import cores
from crowdnet.media.heap import release_free_memory
from crowdnet.service.alerts import NOT_RECORDING, Alert, Alerts, Event
from crowdnet.service.camera import CONNECTING, Camera
from crowdnet.service.counters import Counters
from crowdnet.service.mqtt import Mqtt
from crowdnet.service.recorder import Recorder
from crowdnet.service.site_file import Site
from crowdnet.service.state import CameraState
from crowdnet.service.turns import Turns
from crowdnet.service.webhook import Webhook

log = logging.getLogger(__name__)

TICK = 1.0
_LATEST_PHASE = 0.7
"""A frame that arrives soon after this part of a second still gives that second its row."""
_RELEASE_EVERY = 10.0
_RECOVERY = 5.0
"""Seconds of sound writes before the history is trusted again. A full disk takes one at times."""


class Monitor:
    """Its cameras run from entering it to leaving it."""

    def __init__(self, site: Site, device: str = "cpu") -> None:
        self.site, self.alerts = site, Alerts()
        self.turns = Turns(cores() + 1)  # one decodes while others count
        counters = Counters(device)
        step = _LATEST_PHASE / len(site.cameras)
        self.cameras = {
            settings.name: Camera(settings, counters, self.turns, place * step)
            for place, settings in enumerate(site.cameras)
        }
        self.mqtt: Mqtt | None = None
        self.webhook: Webhook | None = None
        self._lock = FileLock(site.history.with_name(f".{site.history.name}.lock"), timeout=0)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._failed_at = -math.inf

    def __enter__(self) -> Self:
        site = self.site
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"{site.path} is already being served; stop that one first") from None
        self.recorder = Recorder(site.history)
        self.webhook = Webhook(site.webhook, self.recorder.save) if site.webhook else None
        self.mqtt = Mqtt(site.mqtt, {*self.recorder.cameras, *self.cameras}) if site.mqtt else None
        self._restore(time.time())
        for camera in self.cameras.values():
            camera.start()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        for camera in self.cameras.values():
            camera.stop()
        readings, deadline = [], time.monotonic() + 2  # one that is connecting cannot be hurried
        for camera in self.cameras.values():
            camera.join(deadline - time.monotonic())
            readings += [(camera.name, reading) for reading in camera.take_unrecorded()]
        for feed in (self.webhook, self.mqtt):
            if feed:
                feed.close()
        self.recorder.record(readings, time.time())
        if self.recorder.failure:
            log.error("error: %s", self._recording_problem())
        self.recorder.close()
        self._lock.release()

    def state(self, camera: Camera) -> CameraState:
        return CameraState.of(camera, self.recorder, self.alerts)

    def states(self) -> list[CameraState]:
        return list(map(self.state, self.cameras.values()))

    def _run(self) -> None:
        last = released = time.monotonic()
        while not self._stop.wait(TICK - time.time() % TICK):
            before, last = last, time.monotonic()
            try:
                self._tick(time.time(), min(last - before, 2 * TICK))
            except Exception:  # the cameras count on, so the history and the feeds must too
                log.exception("A second's readings could not be handled")
            if last - released > _RELEASE_EVERY:
                released = last
                release_free_memory()

    def _tick(self, now: float, step: float) -> None:
        self._restore(now)
        readings = []
        for name, camera in self.cameras.items():
            camera.reload_zones()
            readings += [(name, reading) for reading in camera.take_unrecorded()]
            if camera.problem != CONNECTING:
                settings, zones = camera.settings, ("", *camera.zones)
                capacity = {zone: most for zone, most in settings.capacity.items() if zone in zones}
                self.alerts.see(name, camera.reading(), capacity, settings.alert_after, step, now)
        self._watch_recording(now)
        # An alert is stored before it is sent, so that a restart does not fire it again.
        events = self.alerts.take_events()
        for event in events:
            self.recorder.save(event.alert)
        self.recorder.record(readings, now)
        self._post(events)
        if self.mqtt:
            for event in events:
                self.mqtt.send(event)
            self.mqtt.publish(self.states())

    def _watch_recording(self, now: float) -> None:
        if self.recorder.failure:
            self._failed_at = time.monotonic()
            self.alerts.fire("", NOT_RECORDING, "", self._recording_problem(), now)
        elif time.monotonic() - self._failed_at > _RECOVERY:
            self.alerts.clear("", NOT_RECORDING, "", now)

    def _recording_problem(self) -> str:
        name, reason = self.site.history.name, self.recorder.failure
        advice = "check the disk's free space, and who may write the file"
        return f"The history is not being recorded ({name}: {reason}); {advice}"

    def _restore(self, now: float) -> None:
        stored = self.recorder.take_restored()
        self._post(event for alert in stored for event in _unsent(alert))
        self.alerts.restore(stored, now)
        for alert in stored:
            if alert.camera and alert.camera not in self.cameras:
                self.alerts.clear(alert.camera, alert.kind, alert.zone, now)

    def _post(self, events: Iterable[Event]) -> None:
        for event in events:
            if self.webhook:
                self.webhook.send(event)
            else:  # a webhook that is added later gets no old news
                event.alert.sent = 1 + event.clears
                self.recorder.save(event.alert)


def _unsent(alert: Alert) -> list[Event]:
    happened = [Event(alert, clears=False), Event(alert, clears=True)]
    return happened[alert.sent : 1 if alert.cleared is None else 2]
