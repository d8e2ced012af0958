"""Save overlays: as one picture, a folder of pictures, or an MP4."""

import hashlib
import io
import os
import re
from collections.abc import Sequence
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageOps

from crowdnet.errors import InputError, naming
from crowdnet.inference.sources import Frame, Source, is_still, marks_of
from crowdnet.media.files import OVERLAY_ENDING, is_image, is_video
from crowdnet.media.geometry import Pixels, size_of
from crowdnet.media.receipts import ENDING, Output, Receipt

STILLS_PER_SECOND = 5
_TICK = Fraction(1, 1000)


class OverlayFiles:
    """One picture."""

    def __init__(self, path: Path, inputs: Sequence[str]) -> None:
        self.path, self.receipt = path, Receipt.beside(path, inputs)
        self.output = Output(path, self.receipt)

    def at_risk(self, sources: Sequence[Source]) -> list[Path]:
        """The files that these sources' overlays could replace."""
        return [self.path]

    def add(self, frame: Frame, pixels: Pixels) -> None:
        self.output.write(_encoded(pixels, "PNG" if self.path.suffix.lower() == ".png" else "JPEG"))

    def close(self) -> None:
        self.output.close()


class _Folder(OverlayFiles):
    def __init__(self, path: Path, inputs: Sequence[str]) -> None:
        self.path, self.receipt = path, Receipt(path / ENDING, inputs)
        self.taken: set[str] = set()

    def at_risk(self, sources: Sequence[Source]) -> list[Path]:
        stems = {_stem(str(source)).casefold() for source in sources}
        # `add` puts a frame's number after the stem, and another where two names would meet.
        numbered = [re.compile(rf"(_\d+){{{n}}}{re.escape(OVERLAY_ENDING)}$") for n in range(3)]
        return [
            file
            for file in self.path.glob(f"*{OVERLAY_ENDING}")
            if any(ending.sub("", file.name).casefold() in stems for ending in numbered)
        ]

    def add(self, frame: Frame, pixels: Pixels) -> None:
        name = _stem(frame.source) + ("" if frame.number is None else f"_{frame.number:06d}")
        if name.casefold() in self.taken:  # as cam1/0001.jpg and cam2/0001.jpg would be
            name += f"_{len(self.taken)}"
        self.taken.add(name.casefold())
        content, file = _encoded(pixels, "JPEG"), self.path / f"{name}{OVERLAY_ENDING}"
        self.path.mkdir(parents=True, exist_ok=True)
        self.receipt.add(hashlib.sha256(content).hexdigest())
        with naming(file):
            file.write_bytes(content)

    def close(self) -> None:
        pass


def _stem(source: str) -> str:
    return "stream" if "://" in source else Path(source).stem


def _encoded(pixels: Pixels, form: str) -> bytes:
    Image.fromarray(pixels).save(content := io.BytesIO(), form, quality=90)
    return content.getvalue()


class _Video(OverlayFiles):
    """Plays at the speed of its source. Frames of another shape than the first get black bars."""

    stream: av.VideoStream | None = None
    previous: Frame | None = None
    clock = 0.0

    def add(self, frame: Frame, pixels: Pixels) -> None:
        if self.stream is None:
            # In short fragments, so that what a kill leaves behind still plays.
            fragments = {
                "movflags": "frag_keyframe+empty_moov+default_base_moof",
                "frag_duration": "500000",
                "flush_packets": "1",
            }
            self.muxed = _Muxed()
            self.file = av.open(self.muxed, "w", "mp4", options=fragments)
            settings = {"preset": "ultrafast", "tune": "zerolatency", "g": "50"}
            self.stream = self.file.add_stream("h264", options=settings, time_base=_TICK)
            codec, self.size = self.stream.codec_context, size_of(pixels)
            (codec.width, codec.height), codec.pix_fmt = self.size, "yuv420p"
        if self.previous:
            self.clock += _pause(self.previous, frame)
        self.previous = frame
        if size_of(pixels) != self.size:
            pixels = np.asarray(ImageOps.pad(Image.fromarray(pixels), self.size))
        planes = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420), np.uint8)
        picture = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        picture.pts, picture.time_base = round(self.clock / _TICK), _TICK
        self.file.mux(self.stream.encode(picture))
        self._save()

    def close(self) -> None:
        with closing(self.output):
            if self.stream is not None:
                self.file.mux(self.stream.encode())
                self.file.close()
                self._save()

    def _save(self) -> None:
        content, self.muxed.content = self.muxed.content, b""
        if content:
            self.output.write(content)


class _Muxed:
    """Collects what FFmpeg writes. Writing to the disk itself, it would hide that it is full."""

    content = b""

    def write(self, content: bytes) -> int:
        self.content += content
        return len(content)


def _pause(before: Frame, after: Frame) -> float:
    if before.source != after.source or before.time is None or after.time is None:
        return 1 / STILLS_PER_SECOND
    return max(after.time - before.time, 2 * float(_TICK))


def open_overlays(path: Path, sources: Sequence[Source], overwrite: bool) -> OverlayFiles:
    """Choose by the path's ending. Nothing is written until the first overlay."""
    overlays = _kind(path, sources)(path, list(marks_of(sources)))
    if not overwrite:
        overlays.receipt.check(overlays.at_risk(sources))
    return overlays


def _kind(path: Path, sources: Sequence[Source]) -> type[OverlayFiles]:
    if path.suffix.lower() == ".mp4":
        return _Video
    if path.suffix.lower() in (".jpg", ".jpeg", ".png"):
        if len(sources) > 1 or not _is_one_picture(sources[0]):
            raise InputError(f"{path} holds one picture; for more, give --overlay a folder or .mp4")
        return OverlayFiles
    if is_video(path) or is_image(path) or path.is_file():
        raise InputError(f"{path}: --overlay takes a folder, or a .mp4, .jpg or .png file")
    folders = {source.parent for source in sources if isinstance(source, Path)}
    if os.path.realpath(path) in map(os.path.realpath, folders):
        raise InputError(f"{path} holds inputs; give --overlay a folder of its own")
    return _Folder


def _is_one_picture(source: Source) -> bool:
    return is_still(source) or isinstance(source, InputError)  # that is named when its turn comes
