"""Take a frame now and then from a recording, with the number and status that decoding all gives.

Every packet is read, which numbers the frames and shows losses. Only those packets are decoded that
a wanted frame needs. Wherever that leaves a doubt, all frames are decoded after all.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from crowdnet.errors import InputError
from crowdnet.media.ahead import map_ahead
from crowdnet.media.cores import cores
from crowdnet.media.freeze import KEYS_KEPT, PATIENCE, Glimpse, may_repeat, shows_movement
from crowdnet.media.gops import Gop, Irregular, gops_of, ticks
from crowdnet.media.losses import Packet
from crowdnet.media.status import Status
from crowdnet.media.video import Decoder, VideoFrame, is_avi, open_decoder, read_video

Stretch = Callable[[int, float], int]
"""Which stretch a frame is in, given its number and the seconds since the first frame."""

_MOST_WANTED = 16
"""Frames of one group, which are held in memory. With more, little would be left out anyway."""
_MOST_THREADS = 4
_OPENING = 16
"""Frames. H.264 reorders no more than these."""


def skim(path: Path, every: int, stretch_of: Stretch) -> Iterator[VideoFrame]:
    """Like `read_video`, but it may leave out any frame that is not the first of its stretch."""
    everything, given = _Everything(path), -1
    with suppress(Irregular), ExitStack() as stack:
        skimmer = _Skimmer(path, stack)
        with closing(skimmer.findings(stretch_of)) as findings:  # its threads end before its files
            for frame, may_be_frozen, may_be_still in findings:
                if may_be_frozen:
                    status, still = everything.state_at(frame.index)
                    frame = replace(frame, status=status, still=still)
                elif may_be_still:
                    frame = replace(frame, was_still=partial(everything.is_still_at, frame.index))
                given = frame.index
                yield frame
        skimmer.reader.check_whole()
        return
    frames = iter(everything.next_frame, None)
    yield from (frame for frame in frames if frame.index > given and frame.index % every == 0)


class _Everything:
    """Decodes all frames, but only as far as it is asked to."""

    def __init__(self, path: Path) -> None:
        self._frames = read_video(path)
        self._reached, self._changes, self._states = -1, [0], [(Status.OK, False)]

    def state_at(self, index: int) -> tuple[Status, bool]:
        """A frame's status, and whether nothing had moved for a long time."""
        while self._reached < index and self.next_frame():
            pass
        return self._states[bisect_right(self._changes, index) - 1]

    def is_still_at(self, index: int) -> bool:
        with suppress(InputError):  # a fault at the file's end is reported by whoever reads on
            return self.state_at(index)[1]
        return self._states[-1][1]

    def next_frame(self) -> VideoFrame | None:
        if frame := next(self._frames, None):
            self._reached = frame.index
            if (state := (frame.status, frame.still)) != self._states[-1]:
                self._changes.append(frame.index)
                self._states.append(state)
        return frame


@dataclass
class _Key:
    packet: Packet
    glimpse: Glimpse | None = None
    """Once it has been decoded."""


class _Job(NamedTuple):
    gop: Gop
    wanted: list[Packet]
    keys: tuple[_Key, ...]
    """This group's key frame, and those before it from the latest back."""


class _Finding(NamedTuple):
    frame: VideoFrame
    may_be_frozen: bool = False
    may_be_still: bool = False


class _Skimmer:
    """Each thread has a decoder of its own, and decodes one group at a time."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path, self.stack, self.reader = path, stack, open_decoder(path, stack)
        self.idle: list[Decoder] = []
        self.start = 0.0
        """The time of the first frame."""

    def findings(self, stretch_of: Stretch) -> Generator[_Finding]:
        jobs, threads = self._jobs(stretch_of), min(cores(), _MOST_THREADS)
        for findings in map_ahead(lambda some: list(map(self._work, some)), jobs, threads):
            yield from findings

    def _jobs(self, stretch_of: Stretch) -> Iterator[_Job]:
        by_decoding_time, tick = is_avi(self.path), self.reader.stream.time_base or 0
        if by_decoding_time and self.reader.stream.codec_context.has_b_frames:
            raise Irregular("its frames' times come out of the decoder")
        keys: deque[_Key] = deque(maxlen=KEYS_KEPT + 1)
        origin: float | None = None
        stretch: int | None = None
        for gop in gops_of(self.reader):
            wanted = []
            for number, packet in enumerate(gop.shown, gop.first):
                stamp = packet.dts if by_decoding_time else packet.pts
                if stamp is None:
                    raise Irregular("a frame has no time")
                if origin is None:
                    origin, self.start = float(stamp * tick), float(ticks(packet) * tick)
                before, stretch = stretch, stretch_of(number, float(stamp * tick) - origin)
                if stretch != before:
                    wanted.append(packet)
            if len(wanted) > _MOST_WANTED or not gop.shown:
                raise Irregular("a group has too many wanted frames, or no frames")
            keys.appendleft(_Key(gop.packets[0]))
            if wanted or gop.is_last:
                yield _Job(gop, wanted, tuple(keys))

    def _work(self, job: _Job) -> list[_Finding]:
        try:
            decoder = self.idle.pop()
        except IndexError:
            decoder = open_decoder(self.path, self.stack)
            decoder.stream.codec_context.thread_count = 1
        gop = job.gop
        # The first frames show that all come out as foreseen, and the last how the file ends.
        wanted = job.wanted if gop.first else job.wanted + gop.shown[:_OPENING]
        findings = self._run(decoder, job, gop.packets if gop.is_last else gop.needed_for(wanted))
        self.idle.append(decoder)
        return findings

    def _run(self, decoder: Decoder, job: _Job, packets: list[Packet]) -> list[_Finding]:
        numbers = {packet.pts: n for n, packet in enumerate(job.gop.shown, job.gop.first)}
        wanted = {packet.pts for packet in job.wanted}
        glimpses: list[Glimpse] = []
        found: list[tuple[VideoFrame, int]] = []
        for frame in _decoded(decoder, packets):
            is_key = frame.decoded.key_frame
            if frame.status is Status.DAMAGED and not job.gop.is_last:
                raise Irregular("a frame is damaged")
            if frame.status is Status.OK:
                glimpses.append(Glimpse.of(frame.time or 0, frame.grey(), is_key))
                if is_key:
                    job.keys[0].glimpse = glimpses[-1]
            if frame.decoded.pts in wanted:
                found.append((replace(frame, index=numbers[frame.decoded.pts]), len(glimpses)))
        if job.gop.is_last:
            self.reader.ends_in_damage = decoder.ends_in_damage
        return [self._judged(frame, glimpses[:seen], job.keys, decoder) for frame, seen in found]

    def _judged(
        self, frame: VideoFrame, glimpses: list[Glimpse], keys: tuple[_Key, ...], decoder: Decoder
    ) -> _Finding:
        """Rule out a freeze, by decoding as few earlier key frames as that takes."""
        if frame.status is Status.DAMAGED or (frame.time or 0) - self.start < PATIENCE:
            return _Finding(frame)
        now = glimpses[-1]
        if any(shows_movement(earlier, now) for earlier in glimpses):
            return _Finding(frame)
        seen: list[Glimpse] = []
        for key in keys:
            glimpse = key.glimpse = key.glimpse or _glimpse_of(key.packet, decoder)
            if shows_movement(glimpse, now):
                return _Finding(frame)
            seen.append(glimpse)
            if glimpse.is_unlike(now):  # the watch has since forgotten all earlier key frames
                break
        return _Finding(frame, may_repeat(seen), may_be_still=True)


def _decoded(decoder: Decoder, packets: list[Packet]) -> Iterator[VideoFrame]:
    """Raises Irregular unless each packet gives its frame, in order."""
    expected = deque(sorted(ticks(packet) for packet in packets if not packet.is_discard))
    for frame in decoder.decode(packets):
        # The two fields of an interlaced frame can have a packet each.
        if (
            frame.decoded.interlaced_frame
            or not expected
            or expected.popleft() != frame.decoded.pts
        ):
            raise Irregular("frames do not come out as their packets foretell")
        yield frame
    decoder.stop()
    if expected or decoder.lost_frames:
        raise Irregular("a frame was lost")


def _glimpse_of(key: Packet, decoder: Decoder) -> Glimpse:
    frames = [frame for frame in _decoded(decoder, [key]) if frame.status is Status.OK]
    if not frames:
        raise Irregular("a key frame is damaged, or was trimmed off")
    return Glimpse.of(frames[0].time or 0, frames[0].grey(), is_key=True)
