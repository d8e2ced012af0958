"""Save overlays: as one picture, a folder of pictures, or an MP4."""

import os
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageOps

from crowdnet.errors import InputError
from crowdnet.inference.sources import Frame, Source
from crowdnet.media.files import is_image, is_video
from crowdnet.media.geometry import Pixels, size_of

STILLS_PER_SECOND = 5
_TICK = Fraction(1, 1000)


class OverlayFiles:
    def __init__(self, path: Path) -> None:
        self.path = path

    def add(self, frame: Frame, pixels: Pixels) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(self.path)

    def close(self) -> None:
        pass


class _Folder(OverlayFiles):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.taken: set[str] = set()

    def add(self, frame: Frame, pixels: Pixels) -> None:
        name = "stream" if "://" in frame.source else Path(frame.source).stem
        name += "" if frame.number is None else f"_{frame.number:06d}"
        if name.casefold() in self.taken:  # as cam1/0001.jpg and cam2/0001.jpg would be
            name += f"_{len(self.taken)}"
        self.taken.add(name.casefold())
        self.path.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(self.path / f"{name}.overlay.jpg", quality=90)


class _Video(OverlayFiles):
    """Plays at the speed of its source. Frames of another shape than the first get black bars."""

    stream: av.VideoStream | None = None
    previous: Frame | None = None
    clock = 0.0

    def add(self, frame: Frame, pixels: Pixels) -> None:
        if self.stream is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # In fragments, so that what a kill leaves behind still plays.
            fragments = {"movflags": "frag_keyframe+empty_moov+default_base_moof"}
            self.file = av.open(str(self.path.absolute()), "w", options=fragments)
            settings = {"preset": "ultrafast", "tune": "zerolatency", "g": "50"}
            self.stream = self.file.add_stream("h264", options=settings, time_base=_TICK)
            self.stream.width, self.stream.height = size_of(pixels)
            self.stream.pix_fmt = "yuv420p"
        if self.previous:
            self.clock += _pause(self.previous, frame)
        self.previous = frame
        size = self.stream.width, self.stream.height
        if size_of(pixels) != size:
            pixels = np.asarray(ImageOps.pad(Image.fromarray(pixels), size))
        planes = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420), np.uint8)
        picture = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        picture.pts, picture.time_base = round(self.clock / _TICK), _TICK
        self.file.mux(self.stream.encode(picture))

    def close(self) -> None:
        if self.stream is not None:
            self.file.mux(self.stream.encode())
            self.file.close()


def _pause(before: Frame, after: Frame) -> float:
    if before.source != after.source or before.time is None or after.time is None:
        return 1 / STILLS_PER_SECOND
    return max(after.time - before.time, 2 * float(_TICK))


def open_overlays(path: Path, sources: Sequence[Source]) -> OverlayFiles:
    """Choose by the path's ending. Nothing is written until the first overlay."""
    if path.suffix.lower() == ".mp4":
        return _Video(path)
    files = [source for source in sources if isinstance(source, Path)]
    if path.suffix.lower() in (".jpg", ".jpeg", ".png"):
        if len(sources) > 1 or not all(map(is_image, files)) or isinstance(sources[0], str):
            raise InputError(f"{path} holds one picture; for more, give --overlay a folder or .mp4")
        return OverlayFiles(path)
    if is_video(path) or is_image(path) or path.is_file():
        raise InputError(f"{path}: --overlay takes a folder, or a .mp4, .jpg or .png file")
    if os.path.realpath(path) in {os.path.realpath(parent) for parent in {f.parent for f in files}}:
        raise InputError(f"{path} holds inputs; give --overlay a folder of its own")
    return _Folder(path)
