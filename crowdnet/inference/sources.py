"""Turn a command's inputs into frames: images, folders, video files, streams and webcams."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from crowdnet.addresses import has_scheme, is_address, redact
from crowdnet.errors import InputError, reachable
from crowdnet.inference.counter import Reader
from crowdnet.media.clock import creation_time, recorded_at, taken_at
from crowdnet.media.files import footage_in, is_image
from crowdnet.media.geometry import Picture
from crowdnet.media.images import has_frames, read_frames, read_image
from crowdnet.media.receipts import mark
from crowdnet.media.status import Status

# Loading FFmpeg would delay a first image, so the modules that need it are imported late.
if TYPE_CHECKING:
    from crowdnet.media.live import Feed
    from crowdnet.media.skimming import Stretch
    from crowdnet.media.video import VideoFrame


class Video(Protocol):
    """What is needed of a `Feed`, for a caller that holds the connection itself."""

    live: bool
    metadata: dict[str, str]

    def frames(self, every: int = 1) -> Iterator[VideoFrame]: ...


type Source = Path | Feed | Video | InputError
"""A file, an address that has answered, or why an input gave neither."""


class Frame(NamedTuple):
    source: str
    read: Reader
    """Raises InputError if the frame, or the rest of its source, cannot be read."""
    number: int | None = None
    time: float | None = None
    """Its timestamp in a recording, or the Unix time at which it arrived from a live source."""
    clock: datetime | None = None
    timestamp: float | None = None
    """Seconds by the source's own timing. A live source's starts again at each connection."""
    live: bool = False
    stillness: int = 0
    """It rises when the source has long been still, and again when it is known to be frozen."""
    due: bool = True
    """Whether it gets a row."""
    step: float | None = None
    """Seconds since the last frame that was to be tracked. None if this one is not."""
    too_slow: bool = False
    """Whether frames have lately come too slowly for any to be tracked."""
    fault: bool = False
    video: VideoFrame | None = None
    """As it was decoded, if it is from a video."""
    unchanged: bool = False
    """Whether the result of the frame before it holds for it too."""

    @classmethod
    def failed(cls, source: str, error: InputError) -> Frame:
        return cls(source, partial(_given, error), fault=True)

    @property
    def seconds(self) -> float | None:
        return self.time if self.live else self.timestamp

    def follows(self, other: Frame) -> bool:
        """Whether it is a later frame of the same video."""
        return self.source == other.source and (self.number or 0) > (other.number or 0)


def expand(inputs: Sequence[str]) -> list[Source]:
    """List folders, and connect to addresses. Only the last input may be live."""
    sources: list[Source] = []
    unanswered: list[InputError] = []
    for place, text in enumerate(inputs, 1):
        if not has_scheme(text) and not is_webcam(text):
            sources += _files(text)
            continue
        from crowdnet.media.live import Feed

        try:
            sources.append(Feed(text, alone=len(inputs) == 1))
        except InputError as error:
            sources.append(error)
            unanswered.append(error)
        if is_live(sources[-1]) and (place < len(inputs) or unanswered):
            raise InputError(
                f"{sources[-1]}: a live source never ends, so nothing but recordings can go before "
                "it, and nothing after it; run one `crowdnet count` for each camera, or `serve`"
            )
    return sources


def is_live(source: Source) -> bool:
    return not isinstance(source, Path | InputError) and source.live


def is_still(source: Source) -> bool:
    return isinstance(source, Path) and is_image(source) and not has_frames(source)


def marks_of(sources: Iterable[Source]) -> Iterator[str]:
    """Names that stay the same for as long as the inputs do. A live source is never the same."""
    for source in sources:
        if isinstance(source, Path) and source.is_file():
            state = source.stat()
            yield mark(source.name, state.st_size, state.st_mtime_ns)
        elif not isinstance(source, InputError):
            once = isinstance(source, Path) or source.live
            yield mark(os.urandom(8) if once else source.identity)  # type: ignore[union-attr]


def frames_of(
    sources: Iterable[Source],
    every: int,
    stills: Iterator[int],
    start: datetime | None = None,
    stretch_of: Stretch | None = None,
) -> Iterator[Frame]:
    """Every `every`th frame of each video, and of the images, which `stills` numbers.

    `start` is the clock of a source's first frame, in place of what its file says. With
    `stretch_of`, a video file is only sure to give the first frame of each stretch.
    """
    for source in sources:
        try:
            if not (isinstance(source, Path) and is_still(source)):
                yield from _frames(source, every, start, stretch_of)
            elif next(stills) % every == 0:
                yield Frame(
                    str(source), partial(read_image, source), clock=start or taken_at(source)
                )
        except InputError as error:
            yield Frame.failed(str(source), error)


def expected_frames(sources: Sequence[Source], every: int) -> int | None:
    """How many frames there will be, if that is quick to tell."""
    if all(isinstance(source, Path) and is_image(source) for source in sources):
        return -(-len(sources) // every)
    if len(sources) == 1 and isinstance(sources[0], Path) and sources[0].is_file():
        from crowdnet.media.video import frames_in_header

        return -(-frames_in_header(sources[0]) // every) or None
    return None


def is_webcam(text: str) -> bool:
    if re.fullmatch(r"[0-9]{1,2}", text):
        return not os.path.lexists(text)
    return bool(re.fullmatch(r"/dev/video[0-9]+", os.path.realpath(text)))


def _files(text: str) -> Sequence[Source]:
    path = Path(text).expanduser()
    if reachable(path).is_dir():
        return footage_in(path) or [InputError(f"{path}: no images or videos in this folder")]
    if path.exists():
        return [path]
    if is_address(text):
        return [
            InputError(f"{redact(text)}: no such file; an address starts with rtsp:// or http://")
        ]
    return [InputError(f"{text}: no such file or folder")]


def _frames(
    source: Source, every: int, start: datetime | None, stretch_of: Stretch | None
) -> Iterator[Frame]:
    if isinstance(source, InputError):
        raise source
    if isinstance(source, Path) and is_image(source):
        for number, time, picture in read_frames(source, every):
            yield Frame(
                str(source), partial(_given, picture), number, time, _later(start, time), time
            )
        return
    from crowdnet.media.skimming import skim
    from crowdnet.media.video import is_avi, read_video

    live, first = is_live(source), None
    if isinstance(source, Path):
        if stretch_of and source.is_file():  # a pipe cannot be read a second time
            frames = skim(source, every, stretch_of)
        else:
            frames = read_video(source, every)
        start = start or recorded_at(source)
    else:
        frames, start = source.frames(every), start or creation_time(source.metadata)
    for frame, timestamp in _with_timestamps(frames, is_avi(source)):
        first = timestamp if first is None else first
        if live:
            clock: datetime | None = datetime.fromtimestamp(frame.time or 0, UTC).astimezone()
        else:
            clock = _later(start, timestamp - first)
        stillness = frame.still + (frame.status is Status.FROZEN)
        place = frame.index, frame.time, clock, timestamp
        yield Frame(str(source), frame.picture, *place, live, stillness, video=frame)


def _with_timestamps(
    frames: Iterable[VideoFrame], by_decoding_time: bool
) -> Iterator[tuple[VideoFrame, float]]:
    """A frame with no time, as in bare H.264, goes on from the one before by its duration."""
    index, timestamp = 0, 0.0
    for frame in frames:
        decoded = frame.decoded
        ticks, tick = decoded.dts if by_decoding_time else decoded.pts, decoded.time_base or 0
        if ticks is not None and tick:
            timestamp = float(ticks * tick)
        else:
            timestamp += (frame.index - index) * (float(decoded.duration * tick) or 1 / 25)
        index = frame.index
        yield frame, timestamp


def _later(start: datetime | None, seconds: float | None) -> datetime | None:
    return None if start is None or seconds is None else start + timedelta(seconds=seconds)


def _given(outcome: Picture | InputError, short_side: int | None) -> Picture:
    if isinstance(outcome, InputError):
        raise outcome
    return outcome
