"""Receive a camera's packets without decoding them, so that it costs little until its turn."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import av

from crowdnet.addresses import has_scheme
from crowdnet.errors import InputError
from crowdnet.media import connections
from crowdnet.media.connections import Connection, Kind
from crowdnet.media.losses import Packet
from crowdnet.media.video import Decoder, open_video
from crowdnet.service.site_file import Address

_ONE_THREAD_PIXELS = 1920 * 1088
_LONGEST_STEP = 3.0
"""Seconds. A longer hole in a recording's timestamps is not waited out."""
_CATCH_UP = 1.0
"""Seconds. After a longer stall it plays on from there, so that the next segment is in time."""
_MOST_PACKETS = 3000
_SOCKET_BYTES = 100_000
"""What a socket's buffer holds with the usual settings."""
_DRIFT = 0.0001
"""Seconds a packet by which a camera's clock may run slow."""


class Arrival(NamedTuple):
    packet: Packet
    number: int
    at: float
    """On the monotonic clock."""
    time: float
    after_skip: bool = False
    """Whether packets before it were dropped, so that the decoder must start afresh."""


class _File:
    def __init__(self, path: Path) -> None:
        self.container = open_video(path)
        try:
            self.decoder = Decoder(self.container, str(path))
        except InputError:
            self.container.close()
            raise

    def kind(self) -> Kind:
        return Kind.RECORDING

    def packets(self) -> Iterator[Packet]:
        return self.container.demux(self.decoder.stream)

    def close(self) -> None:
        self.decoder.stop()
        self.container.close()


class Reception:
    """One connection, or one pass through a file. A thread of its own fills the backlog."""

    def __init__(
        self,
        source: Address | Path,
        kind: Kind | None,
        skips: bool,
        can_wait: Callable[[], bool],
        key_patience: float = connections.TIMEOUT,
    ) -> None:
        """`can_wait` tells whether its packets may be read up to a second late.

        A stream that is joined midway begins at a key frame, if one comes within `key_patience`.
        """
        self._can_wait = can_wait
        self._input = _File(source) if isinstance(source, Path) else Connection(source.secret)
        try:
            self.kind = kind or self._input.kind()
        except BaseException:
            self._input.close()
            raise
        self.decoder = self._input.decoder
        codec = self.decoder.stream.codec_context
        if codec.width * codec.height <= _ONE_THREAD_PIXELS:
            codec.thread_count = 1  # other cameras use the other cores
        self.skips = skips
        """Whether a key frame makes the packets before it needless."""
        self.backlog: deque[Arrival] = deque()
        self.received, self.last_at, self.ended = 0, time.monotonic(), False
        self._key_due = self.last_at + key_patience if self.kind is Kind.LIVE else -math.inf
        self.joined_at = -math.inf
        """When a stream's first key frame arrived or, until then, its latest packet."""
        self.can_rejoin = False
        """Whether a new connection would soon give a whole picture. A webcam's first are dark."""
        self._is_remote = isinstance(source, Address) and has_scheme(source.secret)
        self._wanted, self._changed = math.inf, threading.Condition()
        self._closing, self._is_open = threading.Event(), True
        self._plays, self.resumed = threading.Event(), -math.inf
        """`resumed` is the Unix time at which its last pause ended."""
        self._plays.set()
        self._thread = threading.Thread(target=self._receive, daemon=True)
        self._thread.start()

    def wait_for(self, due: float) -> bool:
        """Wait until a packet has arrived at `due` or later. False if none ever will."""

        def has_arrived() -> bool:
            return bool(self.backlog) and self.last_at >= due

        with self._changed:
            self._wanted = due
            self._changed.wait_for(lambda: has_arrived() or self.ended)
            self._wanted = math.inf
            return has_arrived()

    def take(self) -> Arrival | None:
        with self._changed:
            return self.backlog.popleft() if self.backlog else None

    @property
    def is_paused(self) -> bool:
        return not self._plays.is_set()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Only a recording can pause."""
        self._plays.clear()
        yield
        self.last_at, self.resumed = time.monotonic(), time.time()
        self._plays.set()

    def end(self) -> None:
        """Any thread may call this."""
        self._closing.set()
        with self._changed:
            self.ended = True
            self._changed.notify()

    def close(self) -> None:
        self.end()
        self._thread.join()  # FFmpeg crashes if an input is closed during a read
        self.backlog.clear()
        if self._is_open:
            self._is_open = False
            self._input.close()
            # A decoder holds megabytes, which must not wait for the collector of cycles.
            del self._input, self.decoder, self._can_wait

    def _receive(self) -> None:
        form, packets = self._input.container.format.name, self._video()
        if self.kind is Kind.RECORDING or form in ("hls", "dash"):  # segments come all at once
            packets = self._at_own_speed(packets)
        elif form == "rtsp":
            packets = self._in_batches(packets)
        try:
            with suppress(av.FFmpegError):
                for packet in packets:
                    self._add(packet)
                    if len(self.backlog) > _MOST_PACKETS:  # it sends faster than any camera films
                        self._closing.wait(0.1)
        finally:
            self.end()

    def _video(self) -> Iterator[Packet]:
        index = self.decoder.stream.index
        for packet in self._input.packets():
            if self._closing.is_set():
                return
            if packet.stream_index == index and packet.size:
                yield packet
            elif time.monotonic() - self.last_at > connections.TIMEOUT:  # only its sound goes on
                return

    def _at_own_speed(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        usual = 1 / float(self.decoder.stream.guessed_rate or 25)
        due, before = time.monotonic(), None
        for packet in packets:
            stamp = _stamp(packet)
            step = usual if stamp is None or before is None or stamp <= before else stamp - before
            due = max(due + min(step, _LONGEST_STEP), time.monotonic() - _CATCH_UP)
            before = stamp
            time.sleep(max(0, due - time.monotonic()))
            yield packet
            self._plays.wait()

    def _in_batches(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        """Waking for each packet costs more than reading it, so a busy machine lets them gather.

        It rests only once the timestamps show that it has caught up, so it never falls behind.
        """
        began, size, least_delay = time.monotonic(), 0, math.inf
        for packet in packets:
            now, size, stamp = time.monotonic(), size + packet.size, _stamp(packet)
            yield packet
            if stamp is not None:
                least_delay = min(least_delay + _DRIFT, now - stamp)
                if now - stamp < least_delay + 0.1 and self._can_wait():
                    self._closing.wait(min(1, _SOCKET_BYTES * (now - began) / size))

    def _add(self, packet: Packet) -> None:
        with self._changed:
            skipped = self.skips and bool(self.backlog) and packet.is_keyframe
            self.last_at = time.monotonic()
            if self.last_at < self._key_due:
                self.joined_at = self.last_at
                if not packet.is_keyframe:
                    return
                self._key_due, self.can_rejoin, skipped = -math.inf, self._is_remote, True
            if skipped:
                self.backlog.clear()
            self.backlog.append(Arrival(packet, self.received, self.last_at, time.time(), skipped))
            self.received += 1
            if self.last_at >= self._wanted:
                self._changed.notify()


def _stamp(packet: Packet) -> float | None:
    return None if packet.dts is None else float(packet.dts * (packet.time_base or 0))
