"""One camera, on a thread of its own: connect, count, follow people, and connect again."""

import logging
import math
import random
import threading
import time
import traceback
from collections import deque
from contextlib import closing
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from crowdnet.addresses import redact
from crowdnet.errors import DeviceError, FrameError, InputError
from crowdnet.inference.counter import Counter, Result
from crowdnet.inference.pace import SLOWEST
from crowdnet.inference.sources import Frame
from crowdnet.inference.watch import Plan, Watch
from crowdnet.media import live
from crowdnet.media.files import stamp_of
from crowdnet.report.overlay_history import History
from crowdnet.service.counters import Counters, check_capacity
from crowdnet.service.readings import OFFLINE, Reading
from crowdnet.service.site_file import Address, CameraSettings
from crowdnet.service.stream import Stream
from crowdnet.service.turns import Turns

log = logging.getLogger(__name__)

SILENCE = 5.0
"""Seconds without a picture, after which a camera is offline though its connection is open."""
OLDEST_COUNT = 60.0
CONNECTING = "connecting"
STARTING, BUSY, SLOW, NO_PICTURE = "starting", "busy", "slow", "no picture"
"""Why in and out are a gap."""
MOST_LAG = 3.0
"""Seconds that tracking may fall behind. A camera that has just begun gives up at a third of it,
so that one which tries again on a full machine does not push out another."""
_SETTLED = 30.0
_FIRST_PAUSE, _LONGEST_TRACKING_PAUSE = 0.5, 60.0


class Sight(NamedTuple):
    """The newest frame. Only one is kept, and only in memory."""

    frame: Frame
    result: Result | None
    counter: Counter


class Camera:
    def __init__(
        self, settings: CameraSettings, counters: Counters, turns: Turns, phase: float
    ) -> None:
        self.settings, self.name = settings, settings.name
        self._counters, self._turns, self._phase = counters, turns, phase
        self._zones_stamp = stamp_of(settings.zones)
        self.counter = counters.for_camera(settings)
        check_capacity(settings, self.counter)
        self.problem, self.zones_problem, self.gap = CONNECTING, "", STARTING
        self.sight: Sight | None = None
        self.frames, self.every = 0, 1.0
        """How many frames it has counted, and the seconds that have lately passed between two."""
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._reading: Reading | None = None
        self._counted_at = -math.inf
        self._unrecorded: list[Reading] = []
        self._trails = History()
        self._stream: Stream | None = None
        self._track_from, self._tracking_pause = 0.0, _FIRST_PAUSE

    @property
    def zones(self) -> list[str]:
        return list(zones.polygons) if (zones := self.counter.zones) else []

    @property
    def lines(self) -> list[str]:
        return list(zones.lines) if (zones := self.counter.zones) else []

    def start(self) -> None:
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        if stream := self._stream:
            stream.end()

    def join(self, seconds: float) -> None:
        self._thread.join(max(seconds, 0))

    def reading(self) -> Reading:
        """What holds now, which is never a stale count."""
        if self._reading and (stream := self._stream):
            if stream.silence > SILENCE:
                self._go_offline("the picture has stopped")
            elif time.monotonic() - self._counted_at > OLDEST_COUNT:
                self._go_offline("this computer is too busy to count it")
        return self._reading or Reading(time.time())

    def take_unrecorded(self) -> list[Reading]:
        """At most one for each second since it was last asked."""
        with self._lock:
            readings, self._unrecorded = self._unrecorded, []
        if (now := self.reading()).status == OFFLINE and self.problem != CONNECTING:
            readings.append(now)
        return readings

    def trails(self) -> History:
        with self._lock:
            trails = copy(self._trails)
            trails.visits = {track: deque(visits) for track, visits in trails.visits.items()}
        return trails

    def reload_zones(self) -> None:
        """Follow the zone file, which the editor writes. A faulty one changes nothing."""
        if (stamp := stamp_of(self.settings.zones)) == self._zones_stamp:
            return
        self._zones_stamp, self.zones_problem = stamp, ""
        try:
            self.counter = self._counters.for_camera(self.settings)
            log.info("%s: its zones have changed", self.name)
            check_capacity(self.settings, self.counter)
        except (InputError, OSError) as error:
            self.zones_problem = str(error)
            log.error("error: %s", error)

    def _run(self) -> None:
        source, pause = self.settings.source, 0.0
        # Cameras that went down together come back apart.
        while not self._stop.wait(pause * random.uniform(0.75, 1)):
            frames = self.frames
            try:
                stream = Stream(
                    self.name,
                    source,
                    self._turns,
                    self._phase,
                    self._stop,
                    is_urgent=self._is_about_to_track(),
                    is_retry=pause > 0,
                )
                with closing(stream):
                    self._stream = stream
                    while not (stream.has_failed or self._stop.is_set()):
                        self._watch(stream, self.counter)
            except (InputError, DeviceError) as error:
                if not self._stop.is_set():
                    self._go_offline(str(error))
            except Exception as error:  # one camera's fault must not end its retries
                # FFmpeg's messages hold the address, password and all.
                if self._go_offline(f"counting failed ({type(error).__name__})"):
                    log.error("%s", "".join(traceback.format_tb(error.__traceback__)))
            self._stream = self.sight = None
            pause = _FIRST_PAUSE if self.frames > frames else max(2 * pause, _FIRST_PAUSE)
            pause = min(pause, live.LONGEST_PAUSE)

    def _watch(self, stream: Stream, counter: Counter) -> None:
        """Until the stream fails, the zones change, or tracking is to begin or to end."""
        watch, began = Watch(counter, [stream], Plan()), time.monotonic()
        watch.tracks = tracking = self._should_track(stream)
        stream.begin(tracking)
        for frame, result in watch:
            if self._stop.is_set() and isinstance(result, InputError):
                break
            if isinstance(result, Result):
                self._note(frame, result, counter, tracking)
            elif isinstance(result, FrameError):
                self._go_offline(str(result))
                self.sight = Sight(frame, None, counter)  # for drawing zones that fit
                self._end_tracking(stream, NO_PICTURE, began)
            elif stream.has_failed or not tracking:
                self._go_offline(str(result))
            else:
                self._end_tracking(stream, SLOW, began)
            settled = min((time.monotonic() - began) / _SETTLED, 1)
            if tracking and stream.lag > MOST_LAG * (1 + 2 * settled) / 3:
                self._end_tracking(stream, BUSY, began)
            is_outdated = counter is not self.counter or self._stop.is_set()
            stream.interrupted |= is_outdated or (not tracking and self._should_track(stream))
            stream.is_urgent = not (tracking or self.problem) and self._is_about_to_track()

    def _is_about_to_track(self) -> bool:
        return bool(self.lines) and self.gap != SLOW and time.monotonic() >= self._track_from

    def _should_track(self, stream: Stream) -> bool:
        if not self.lines or self._reading is None:
            return False
        if 0 < stream.rate < 0.9 * SLOWEST:
            self.gap = SLOW
            return False
        return bool(stream.rate) and time.monotonic() >= self._track_from

    def _end_tracking(self, stream: Stream, gap: str, began: float) -> None:
        """It tries again after ever longer pauses, varied so that cameras return one by one."""
        if not stream.tracking or stream.interrupted:
            return
        now, longer = time.monotonic(), min(2 * self._tracking_pause, _LONGEST_TRACKING_PAUSE)
        self._tracking_pause = _FIRST_PAUSE if now - began > _SETTLED else longer
        self._track_from = now + self._tracking_pause * random.uniform(1, 2)
        if gap == BUSY and self._tracking_pause < 4 * _FIRST_PAUSE:
            log.warning("%s: this computer is too busy to count in and out", self.name)
        stream.interrupted, self.gap = True, gap

    def _note(self, frame: Frame, result: Result, counter: Counter, tracking: bool) -> None:
        reading, now = Reading.of(result), time.monotonic()
        with self._lock:
            before, unrecorded = self._reading, self._unrecorded
            if before:
                self.every += (now - self._counted_at - self.every) / 3
            self._counted_at, self.frames = now, self.frames + 1
            self._reading = replace(reading, crossings={})
            self.sight = Sight(frame, result, counter)
            self._trails.add(frame, result)
            if unrecorded and int(unrecorded[-1].time) == int(reading.time):
                reading = unrecorded.pop().joined(reading)
            unrecorded.append(reading)
            problem, self.problem = self.problem, ""
        if tracking and time.monotonic() >= self._track_from:
            reason = NO_PICTURE if reading.count is None else SLOW
            self.gap = reason if result.tracks is None else ""
        elif not self.gap:
            self.gap = STARTING
        if problem not in ("", CONNECTING):
            log.info("%s: connected again", self.name)

    def _go_offline(self, problem: str) -> bool:
        """Returns whether that is news."""
        if isinstance(source := self.settings.source, Address):
            problem = problem.replace(redact(source.secret) + ":", source.shown + ":")
        with self._lock:
            is_news = problem != self.problem
            self._reading, self.problem, self.gap = None, problem, STARTING
        if is_news:
            log.warning("%s: offline: %s", self.name, problem)
        return is_news
