"""Decode video, and know which of its frames cannot be trusted."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from crowdnet.errors import InputError
from crowdnet.media.freeze import FreezeWatch
from crowdnet.media.garbling import TearWatch, has_blank
from crowdnet.media.geometry import Picture, Size, turned, working_size
from crowdnet.media.h264 import contents_of
from crowdnet.media.images import check_size
from crowdnet.media.interlace import is_combed, one_field
from crowdnet.media.losses import Packet
from crowdnet.media.planes import as_rgb, brightness_of
from crowdnet.media.status import Status

Packets = Iterable[Packet]
# FFmpeg draws text as video, and plays the files that a playlist names.
_NOT_FOOTAGE = ("tty", "bin", "xbin", "adf", "idf")
_PLAYLISTS = ("hls", "dash", "concat")
_LONGEST_DELAY = 20
"""Packets that a decoder may take in before it gives the first one's frame."""


@dataclass(frozen=True)
class VideoFrame:
    """A decoded frame. Conversion to RGB waits until someone needs it."""

    index: int
    time: float | None
    decoded: av.VideoFrame
    pixel_aspect: float
    status: Status = Status.OK
    still: bool = False
    was_still: Callable[[], bool] | None = None
    """Where frames were left out and `still` is not known, this finds it by decoding them."""

    def picture(
        self, short_side: int | None = None, fit: Callable[[Size], Size] | None = None
    ) -> Picture:
        """The frame as a player shows it: deinterlaced, turned upright, with square pixels.

        Given a `short_side`, a large frame is halved before the colour conversion, which saves most
        of it. With `fit`, which gives a picture's working size, it is shrunk to just that.
        """
        frame, turns = self.decoded, round(self.decoded.rotation / 90) % 4
        size = round(frame.width * self.pixel_aspect), frame.height
        upright, (width, height) = turned(size, turns), (frame.width, frame.height)
        interlaced = frame.interlaced_frame or is_combed(self.grey())
        if short_side and not interlaced:
            wanted = turned(fit(upright), turns) if fit else working_size(size, short_side)
            if fit and width >= wanted[0] and height >= wanted[1]:
                width, height = wanted
            while width >= 2 * wanted[0] and height >= 2 * wanted[1]:
                width, height = width // 2, height // 2
        rgb = as_rgb(frame, (width, height))
        pixels = np.ascontiguousarray(np.rot90(one_field(rgb) if interlaced else rgb, turns))
        return Picture(pixels, upright, self.status, self.still)

    def grey(self) -> NDArray[np.uint8]:
        return brightness_of(self.decoded)


def read_video(path: Path, every: int = 1, name: str | None = None) -> Iterator[VideoFrame]:
    """Yield the frames that decode, then raise if some are missing or the file is cut off."""
    with open_video(path, name) as container:
        yield from Decoder(container, name or str(path)).recording(container.demux(), every)


def frames_in_header(path: Path) -> int:
    """0 where the header does not say."""
    with suppress(InputError, IndexError), open_video(path) as container:
        return container.streams.video[0].frames
    return 0


def holds_video(path: Path) -> bool:
    """Judged by its content, for a file whose name does not tell."""
    with suppress(InputError), open_video(path) as container:
        return container.format.name not in (*_NOT_FOOTAGE, *_PLAYLISTS) and any(
            av.stream.Disposition.attached_pic not in stream.disposition
            and stream.codec_context is not None
            and stream.codec_context.width
            for stream in container.streams.video
        )
    return False


def open_video(path: Path, name: str | None = None) -> InputContainer:
    try:
        # An absolute path cannot be taken for a protocol, as "cam:1.mp4" would be.
        return av.open(str(path.absolute()))
    except av.FFmpegError as error:
        raise InputError(
            f"{name or path}: not a readable image or video ({error.strerror})"
        ) from None


def open_decoder(path: Path, stack: ExitStack) -> Decoder:
    decoder = Decoder(stack.enter_context(open_video(path)), str(path))
    stack.callback(decoder.stop)
    return decoder


def is_avi(source: object) -> bool:
    """AVI stores only decoding times, so its B-frames' presentation times come out of order."""
    return str(source).lower().endswith(".avi")


def watched(
    frames: Iterable[VideoFrame], seconds: Callable[[VideoFrame], float]
) -> Iterator[VideoFrame]:
    """Mark the frames of a source that has stopped changing. It must see all of them."""
    watch = FreezeWatch()
    for frame in frames:
        if frame.status is Status.DAMAGED:
            yield frame
            continue
        watch.see(seconds(frame), frame.decoded.key_frame, frame.grey)
        yield replace(frame, status=Status.FROZEN if watch.frozen else Status.OK, still=watch.still)


class Decoder:
    """Decodes an open file or stream. `name` stands for it in errors."""

    def __init__(self, container: InputContainer, name: str) -> None:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or container.format.name in _NOT_FOOTAGE:
            raise InputError(f"{name}: holds no video")
        codec = stream.codec_context
        if codec is None:
            raise InputError(f"{name}: its video codec is unknown; export it as H.264 or H.265")
        check_size((codec.width, codec.height), name)
        # Frame threads are faster on large frames, but hold several of them in memory. Where H.264
        # reorders frames, one thread may hand a frame over before another has marked it as damaged.
        is_reordered = codec.name == "h264" and codec.has_b_frames
        codec.thread_type, codec.thread_count = "AUTO", 1 if is_reordered else 2
        self.container, self.stream, self.name = container, stream, name
        self.frames = self.packets = 0
        self.end = 0.0
        self.lost_frames = self.ends_in_damage = False

    def keep_damaged_frames(self) -> None:
        """The H.265 decoder would drop them without a word."""
        if self.stream.codec_context.name == "hevc":
            self.stream.codec_context.flags |= av.codec.context.Flags.output_corrupt

    def stop(self) -> None:
        """Wait for its threads. One that is logging would deadlock with the garbage collector."""
        if self.stream.codec_context.is_open:
            self.stream.codec_context.flush_buffers()

    def recording(self, packets: Packets, every: int) -> Iterator[VideoFrame]:
        rate = float(self.stream.guessed_rate or 25)
        frames = watched(self.decode(packets), lambda frame: frame.time or frame.index / rate)
        yield from (frame for frame in frames if frame.index % every == 0)
        self.check_whole()

    def check_whole(self) -> None:
        """Once all packets have been read."""
        if self.lost_frames or self.ends_in_damage or not self.frames or self._ends_early():
            raise InputError(
                f"{self.name}: cut off or damaged; only {self.frames} frames could be read"
            )

    def decode(self, packets: Packets, tears: TearWatch | None = None) -> Iterator[VideoFrame]:
        """Frames are predicted from one another, so damage lasts until a sound key frame."""
        aspect = float(self.stream.sample_aspect_ratio or 1)
        damaged = False
        recent: deque[Packet] = deque(maxlen=_LONGEST_DELAY)
        sound_keys: set[int | None] = set()  # the decoder gives a packet's frame back later
        tears = (tears or TearWatch()) if self.stream.codec_context.name == "hevc" else None
        for packet in self.video_in(packets):
            if tears and has_blank(packet):
                packet.is_corrupt = True
            if not packet.is_keyframe:
                recent.append(packet)
            if packet.is_corrupt:  # no sooner, or a sound file's frames could change their numbers
                self.keep_damaged_frames()
            try:
                decoded, sound = self.stream.decode(packet), not packet.is_corrupt
            except av.FFmpegError:
                decoded, sound, self.lost_frames = [], False, True
            if not sound:
                damaged, sound_keys = True, set()
            elif packet.is_keyframe:
                sound_keys.add(packet.pts)
            for frame in decoded:
                if frame.key_frame and frame.pts in sound_keys:
                    damaged = False
                    sound_keys -= {frame.pts} - {None}
                damaged |= frame.is_corrupt and not self._is_unreferenced(frame, recent)
                damaged |= bool(tears and tears.is_torn(frame))
                status = Status.DAMAGED if damaged or frame.is_corrupt else Status.OK
                self.frames += 1
                # The last frame to be decoded need not be the last to be shown.
                self.ends_in_damage = frame.is_corrupt or (self.ends_in_damage and not packet.size)
                yield VideoFrame(self.frames - 1, frame.time, frame, aspect, status)

    def _is_unreferenced(self, frame: av.VideoFrame, packets: Packets) -> bool:
        """Whether no other frame is predicted from this one, so that its damage goes no further."""
        codec = self.stream.codec_context
        own = [packet for packet in packets if packet.size and packet.pts == frame.pts]
        if codec.name != "h264" or len(own) != 1:
            return False
        contents = contents_of(own[0], codec.extradata)
        return contents.pictures == 1 and not contents.is_reference

    def video_in(self, packets: Packets) -> Iterator[Packet]:
        """The video's packets, but for a last one that is cut short."""
        torn: list[Packet] = []
        # A transport stream's mark of a loss comes out of FFmpeg's parser one frame early.
        early, marked = self.container.format.name in ("mpegts", "hls"), False
        try:
            for packet in packets:
                if packet.pts is not None and packet.time_base:
                    end = (packet.pts + (packet.duration or 0)) * packet.time_base
                    self.end = max(self.end, float(end))
                if packet.stream_index != self.stream.index or not packet.size:
                    continue
                self.packets += 1
                if early:
                    packet.is_corrupt, marked = marked, packet.is_corrupt
                for before in torn:
                    # Segments that were joined look like a loss just before a key frame.
                    before.is_corrupt = not packet.is_keyframe
                    yield before
                torn = [packet] if packet.is_corrupt else []
                if not torn:
                    yield packet
        except av.FFmpegError:
            self.lost_frames = True
        self.lost_frames |= bool(torn)
        last = av.Packet()  # an empty one draws out the frames that the decoder holds back
        last.stream, last.time_base = self.stream, self.stream.time_base or Fraction(1)
        yield last

    def _ends_early(self) -> bool:
        """Whether the header promises more. Fewer frames alone prove nothing: a trimmed MP4 and an
        AVI with skipped frames have fewer too."""
        stream, kind = self.stream, self.container.format.name
        if kind == "mpegts":  # it promises nothing, but comes in packets of one length
            size = self.container.size or 0
            return size > 0 and all(size % length for length in (188, 192, 204))
        promised = (self.container.duration or 0) / av.time_base
        if kind == "avi":  # FFmpeg shortens its duration to fit the file
            promised = float(stream.frames * (stream.time_base or 0))
        if stream.frames:
            return self.packets < stream.frames and self.end < promised - 0.01
        # In most other formats the duration is only an estimate.
        slack = 0.05 + 1.5 / float(stream.average_rate or 1)
        return kind.startswith(("matroska", "flv")) and self.end < promised - slack
