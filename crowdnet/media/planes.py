"""A decoded frame's pixels: as the planes that video stores, or in RGB."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from crowdnet.media.geometry import Pixels, Size, resize

if TYPE_CHECKING:  # loading FFmpeg would delay a first image
    from av import VideoFrame

Plane = NDArray[np.uint8]

_YUV = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p")
_GREY = (*_YUV, "nv12", "gray")
"""The formats whose first plane is the brightness in bytes."""


def brightness_of(frame: VideoFrame) -> Plane:
    """As it is stored, which for most video needs no copy."""
    return _as_array((frame if frame.format.name in _GREY else _converted(frame, "gray")).planes[0])


def planes_of(frame: VideoFrame) -> list[Plane]:
    """The brightness and the two colour differences, which for most video need no copy."""
    planar = frame if frame.format.name in _YUV else _converted(frame, "yuv420p")
    return [_as_array(plane) for plane in planar.planes]


def as_rgb(frame: VideoFrame, size: Size) -> Pixels:
    """Shrinking the planes first takes half the time of shrinking a full picture in RGB."""
    if size != (frame.width, frame.height) and frame.format.name in _YUV:
        frame = _shrunk(frame, size)
    return np.asarray(_converted(frame, "rgb24", *size).to_ndarray(), np.uint8)


def _shrunk(frame: VideoFrame, size: Size) -> VideoFrame:
    # 4:2:2 keeps the most colour of the formats that FFmpeg has a fast conversion for.
    small = type(frame)(*size, "yuvj422p" if frame.format.name.startswith("yuvj") else "yuv422p")
    small.colorspace, small.color_range = frame.colorspace, frame.color_range
    for source, target in zip(frame.planes, small.planes, strict=True):
        _as_array(target)[:] = resize(_as_array(source), (target.width, target.height))
    return small


def _converted(frame: VideoFrame, to: str, *size: int) -> VideoFrame:
    from av.video.reformatter import VideoReformatter

    width, height = size or (None, None)
    # A frame's own reformatter must not be shared between threads.
    return VideoReformatter().reformat(frame, width, height, to, interpolation="AREA", threads=1)


def _as_array(plane: Any) -> Plane:
    return np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
