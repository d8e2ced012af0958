"""Choose which of a camera's frames are counted, and decode no more than those need."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from av.video.frame import PictureType

from crowdnet.errors import InputError
from crowdnet.media import live
from crowdnet.media.connections import Kind
from crowdnet.media.garbling import TearWatch
from crowdnet.media.losses import Packet
from crowdnet.media.video import VideoFrame, watched
from crowdnet.service.reception import Arrival, Reception
from crowdnet.service.site_file import Address
from crowdnet.service.turns import Turns

PERIOD = 1.0
"""Seconds from one count of occupancy to the next."""
TRACKING_RATE = 10
"""Frames a second. A faster camera is thinned, and one that is catching up has half of it."""
_CATCHING_UP = 0.5
_EARLY = 0.8
"""The share of a step after which a frame is taken, since few frame rates divide evenly."""
_DECODER_DELAY = 8
"""The most packets that a decoder takes in after a true key frame before it gives a frame."""
_WARY = 60.0
"""Seconds."""


class Stream:
    """A live source for `Watch`, from one connection until it is lost. A recording plays in a loop.

    The frame that is counted is the first to arrive after the camera was due, or a later key frame.
    So the longer a camera waits for its turn, the more of its packets are never decoded.
    Where the wait is very long, it hangs up after each count, and connects again for the next.
    """

    live = True

    def __init__(
        self,
        name: str,
        source: Address | Path,
        turns: Turns,
        phase: float,
        stop: threading.Event,
        is_urgent: bool = False,
        is_retry: bool = False,
    ) -> None:
        """Occupancy is due `phase` seconds into each second, which spreads the cameras out."""
        self.name, self.source, self.turns, self.phase, self.stop = name, source, turns, phase, stop
        self.metadata: dict[str, str] = {}
        self.tracking = self.interrupted = self.has_failed = False
        self.is_urgent = is_urgent
        """Whether it is about to be tracked, and so goes first and keeps its connection."""
        self.lag = self.rate = 0.0
        """How long the last frame waited to be counted, and the camera's frames a second."""
        self._can_skip = self._is_whole = True
        self._has_turn = self._is_busy = self._is_resting = False
        self._due, self._asked = -math.inf, math.inf
        self._passed, self._undecoded = 0, 0.0
        self._chosen: tuple[float, float | None, int] | None = None
        self._fed: Arrival | None = None
        self._held: Arrival | None = None
        self._tears, self._doubted = TearWatch(), -math.inf
        self._wait_to_connect(is_retry)
        self._reception = Reception(source, None, True, self._can_wait)
        self._progress = self._last_seen = time.monotonic()
        self._in_sight = 0.0
        self._decoded = watched(self._decode(), self._time_in_sight)

    def __str__(self) -> str:
        return self.name

    @property
    def silence(self) -> float:
        """Seconds without a picture. Waiting for a turn is not the camera's fault."""
        reception = self._reception
        if self._is_resting or reception.is_paused:
            return 0.0
        since = reception.last_at if self._is_busy else max(self._progress, reception.joined_at)
        return time.monotonic() - since

    def begin(self, tracking: bool) -> None:
        """Before each watch. Setting `interrupted` ends one after its current frame."""
        self._give_back()
        self.tracking, self.interrupted = tracking, False
        self._reception.skips = self._may_skip()

    def frames(self, every: int = 1) -> Iterator[VideoFrame]:
        """The turn is held from decoding a frame until the next one is asked for."""
        try:
            for frame in self._decoded:
                assert self._fed
                if self._is_due(frame, self._fed.at):
                    chosen, began = self._choose(frame, self._fed), time.monotonic()
                    yield chosen
                    self._progress, self._asked = time.monotonic(), math.inf
                    self.turns.note_count(self._progress - began)
                    self._give_back()
                    self._due = self._progress + PERIOD - (time.time() - self.phase) % PERIOD
                    if self.interrupted:
                        return
        except InputError as error:
            self.has_failed = True
            raise error.with_traceback(None) from None  # which would keep the decoder alive

    def end(self) -> None:
        """Wake the thread that reads it, once `stop` is set."""
        self._reception.end()

    def close(self) -> None:
        self._give_back()
        self._decoded, self._fed, self._held = iter(()), None, None
        self._reception.close()

    def _time_in_sight(self, _: VideoFrame) -> float:
        """Two like frames far apart prove no freeze, since much may have moved between them."""
        before, self._last_seen = self._last_seen, time.monotonic()
        self._in_sight += min(self._last_seen - before, 2 * PERIOD)
        return self._in_sight

    def _can_wait(self) -> bool:
        return not self.tracking and self.turns.delay > PERIOD

    def _is_due(self, frame: VideoFrame, arrived: float) -> bool:
        if not self.tracking or self._chosen is None:
            return arrived >= self._due
        # Packets arrive in bursts, and an MJPEG stream's timestamps have a made-up rate.
        before, stamp, _ = self._chosen
        stamped = math.inf if frame.time is None or stamp is None else abs(frame.time - stamp)
        step = (2 if self.lag > _CATCHING_UP else 1) / TRACKING_RATE
        return max(arrived - before, stamped) >= _EARLY * step

    def _choose(self, frame: VideoFrame, fed: Arrival) -> VideoFrame:
        self._take_turn()
        number = self._passed + fed.number
        if self._chosen:
            before, _, earlier = self._chosen
            number = max(number, earlier + 1)  # at its end, a decoder gives several frames at once
            if not self.tracking and fed.at - before > _CATCHING_UP:
                self.rate = (number - earlier) / (fed.at - before)
        self._chosen, self.lag = (fed.at, frame.time, number), time.monotonic() - fed.at
        return replace(frame, index=number, time=max(fed.time, self._reception.resumed))

    def _take_turn(self) -> None:
        if not self._has_turn:
            now, self._is_busy = time.monotonic(), True
            self._asked = min(self._asked, now)  # it keeps its place for one count
            goes_first = self.tracking or self.is_urgent
            # A file would run to its end during a long wait, and give the same frame each time.
            pauses = isinstance(self.source, Path) and not goes_first and self._can_wait()
            with self._reception.paused() if pauses else nullcontext():
                self.turns.take(goes_first, self._asked)
            if pauses:
                self._chosen = None  # which leaves its frame rate as it was measured
            self._progress += time.monotonic() - now
            self._has_turn = True

    def _give_back(self) -> None:
        if self._has_turn:
            self._has_turn = self._is_busy = False
            self.turns.give_back()

    def _wait_to_connect(self, is_retry: bool = False) -> None:
        if is_retry:
            self.turns.wait_to_retry(self.is_urgent, self.stop)
        else:
            self._asked = time.monotonic()
            self.turns.wait_to_connect(self.is_urgent, self._asked, self.stop)
        if self.stop.is_set():
            raise InputError("the service has stopped")

    def _begins_rest(self) -> bool:
        is_wanted = self.tracking or self.is_urgent or self._asked < math.inf
        can_rejoin = self._can_skip and self._reception.can_rejoin
        self._is_resting = not is_wanted and can_rejoin and self.turns.is_swamped
        return self._is_resting

    def _rest(self) -> None:
        """With no connection it costs nothing, however many cameras wait like this."""
        self._passed += self._reception.received
        self._fed, self._chosen, self._undecoded = None, None, 0.0
        self._reception.close()
        self._wait_to_connect()
        self._progress, self._is_resting = time.monotonic(), False
        patience = live.LONGEST_KEY_FRAME_WAIT
        self._reception = Reception(self.source, Kind.LIVE, True, self._can_wait, patience)

    def _may_skip(self) -> bool:
        """After a doubt, H.265 is decoded whole for a while, so that its counts are not held up."""
        if not self._can_skip or self.tracking or self._tears.in_doubt:
            return False
        return time.monotonic() - self._doubted > _WARY or self._can_wait()

    def _decode(self) -> Iterator[VideoFrame]:
        while True:
            yield from self._trusted(self._reception.decoder.decode(self._packets(), self._tears))
            self._reception.decoder.stop()
            self._tears.skip()
            if self._is_resting:
                self._rest()
            elif self._held is None:
                self._reopen()

    def _trusted(self, frames: Iterator[VideoFrame]) -> Iterator[VideoFrame]:
        """Those that are whole, and do not come from a key frame that may be torn."""
        for frame in frames:
            self._is_whole |= frame.decoded.pict_type == PictureType.I
            if self._is_whole:
                self._undecoded, self._reception.skips = 0, self._may_skip()
                if self._tears.in_doubt:
                    self._doubted = self._progress = time.monotonic()
                else:
                    yield frame

    def _packets(self) -> Iterator[Packet]:
        """Those that follow one another with none dropped.

        With intra refresh, a so-called key frame only begins a picture, which takes up to two more
        to become whole. Such a camera waits for those after its first skip, and skips no more.
        """
        first = arrival = self._held or self._next()
        self._held, self._is_whole = None, not (first and first.after_skip)
        refreshes = 0
        while first and arrival:
            self._fed, self._undecoded = arrival, self._undecoded or arrival.at
            if arrival.at - self._undecoded > live.LONGEST_KEY_FRAME_WAIT:
                raise InputError("sends no video that can be decoded")
            yield arrival.packet
            if not self._is_whole and arrival.number - first.number >= _DECODER_DELAY:
                self._can_skip = self._reception.skips = False
                refreshes += arrival.packet.is_keyframe
                self._is_whole = refreshes == 2
            if (arrival := self._next()) and arrival.after_skip:
                self._held = arrival
                return

    def _next(self) -> Arrival | None:
        if self._has_turn and (arrival := self._reception.take()):
            return arrival
        self._give_back()
        due = -math.inf if self.tracking else self._due
        if self._begins_rest() or not self._reception.wait_for(due) or self._begins_rest():
            return None
        self._take_turn()
        return self._reception.take()

    def _reopen(self) -> None:
        """Play a recording again, or ask for the next picture."""
        self._give_back()
        ended = self._reception
        is_picture = ended.received == 1
        if not ended.received or (is_picture and self._undecoded):
            raise InputError("sends no video that can be decoded")
        pause = self._due - time.monotonic() if is_picture else 0
        if ended.kind is Kind.LIVE or self.stop.wait(max(pause, 0)):
            raise InputError("the connection was lost")
        self._passed += ended.received
        ended.close()
        self._tears = TearWatch()
        self._reception = Reception(self.source, ended.kind, ended.skips, self._can_wait)
