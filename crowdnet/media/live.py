"""Read what an address serves. Keep up with a live source, and reconnect to it."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, Queue
from tempfile import TemporaryDirectory

from crowdnet.addresses import redact
from crowdnet.errors import InputError
from crowdnet.media import connections
from crowdnet.media.connections import Connection, Kind, download
from crowdnet.media.status import Status
from crowdnet.media.video import Packets, VideoFrame, read_video, watched

log = logging.getLogger(__name__)

LONGEST_PAUSE = 8.0
LONGEST_KEY_FRAME_WAIT = 60.0
POLL_EVERY, POLLS_FOR_A_CHANGE = 1.0, 5


class Feed:
    """An address or a webcam that has answered."""

    def __init__(self, address: str, alone: bool = True) -> None:
        """A picture is polled only if it is `alone`, since polling would hold up other inputs."""
        self.address, self.name = address, redact(address)
        self.connection: Connection | None = None
        first = Connection(address)
        try:
            self.metadata = dict(first.container.metadata)
            self.kind = first.kind()
            self.live = self.kind is Kind.LIVE
            # What tells this recording from another, later, at the same address.
            self.identity = "" if self.live else first.opening()
            if self.kind is Kind.PICTURE and alone:
                self.live = self._changes()
            self.connection = first if alone else None
        finally:
            if self.connection is None:
                first.close()

    def __str__(self) -> str:
        return self.name

    def frames(self, every: int = 1) -> Iterator[VideoFrame]:
        """Yield a camera's newest frame whenever asked, for ever; or all of a recording's."""
        connection, self.connection = self.connection or Connection(self.address), None
        return self._newest(connection, every) if self.live else self._recording(connection, every)

    def _changes(self) -> bool:
        for _ in range(POLLS_FOR_A_CHANGE):
            time.sleep(POLL_EVERY)
            with suppress(InputError), closing(Connection(self.address)) as again:
                if again.opening() != self.identity:
                    return True
        return False

    def _recording(self, connection: Connection, every: int) -> Iterator[VideoFrame]:
        with closing(connection):
            if "mp4" not in connection.container.format.name or connection.reads_in_order():
                yield from connection.decoder.recording(connection.packets(), every)
                return
        # An MP4's index is often at its end, and a server without Range cannot go back from there.
        with TemporaryDirectory() as folder:
            download(self.address, copy := Path(folder, "copy.mp4"))
            yield from read_video(copy, every, self.name)

    def _newest(self, connection: Connection, every: int) -> Iterator[VideoFrame]:
        newest: Queue[VideoFrame | Exception] = Queue(maxsize=1)
        stop = threading.Event()

        def publish(item: VideoFrame | Exception) -> None:
            with suppress(Empty):
                newest.get_nowait()
            newest.put(item)

        def receive() -> None:
            try:
                frames = watched(self._reconnecting(connection, stop), lambda _: time.monotonic())
                for frame in _due(frames, every):
                    publish(frame)
            except Exception as error:
                publish(error)

        receiver = threading.Thread(target=receive, daemon=True)
        receiver.start()
        try:
            while not isinstance(item := newest.get(), Exception):
                yield item
            raise item
        finally:
            stop.set()
            receiver.join(1)  # so that Python does not exit under the decoder's threads

    def _reconnecting(self, connection: Connection, stop: threading.Event) -> Iterator[VideoFrame]:
        polled = self.kind is Kind.PICTURE
        received = lost = False
        while True:
            started = time.monotonic()
            with closing(connection):
                for frame in connection.decoder.decode(_while_video_comes(connection)):
                    if stop.is_set():
                        return
                    if lost:
                        log.info("%s: connected again", self.name)
                    received, lost = True, False
                    yield frame
            if not received:
                raise InputError(f"{self.name}: sends no video that can be decoded")
            failed = not (polled and connection.decoder.frames)
            pause = POLL_EVERY - (time.monotonic() - started) if polled else 0.25
            while True:
                if failed and not lost:
                    log.warning("%s: connection lost; reconnecting", self.name)
                    lost = True
                if stop.wait(pause):
                    return
                with suppress(InputError):
                    connection = Connection(self.address)
                    break
                failed, pause = True, min(2 * max(pause, 0.25), LONGEST_PAUSE)


def _while_video_comes(connection: Connection) -> Packets:
    """Sound keeps a connection alive after its video has stopped, as does video that is no use."""
    decoder, frames = connection.decoder, 0
    last_packet = last_frame = time.monotonic()
    for packet in connection.packets():
        now = time.monotonic()
        if packet.stream_index == decoder.stream.index:
            last_packet = now
        if decoder.frames > frames:
            frames, last_frame = decoder.frames, now
        if now - last_packet > connections.TIMEOUT or now - last_frame > LONGEST_KEY_FRAME_WAIT:
            return
        yield packet


def _due(frames: Iterable[VideoFrame], every: int) -> Iterator[VideoFrame]:
    """Every `every`th frame, and any that shows a freeze, which must not wait for its turn."""
    was_still = was_frozen = False
    for index, frame in enumerate(frames):
        frozen = frame.status is Status.FROZEN
        if index % every == 0 or frame.still > was_still or frozen > was_frozen:
            # A stream's own clock starts again at each connection.
            yield replace(frame, index=index, time=time.time())
        was_still, was_frozen = frame.still, frozen
