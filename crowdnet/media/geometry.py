"""The working size: how a frame is resized, in training and in inference alike."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdnet.media.status import Status

Pixels = NDArray[np.uint8]
"""(height, width, 3) RGB."""

Size = tuple[int, int]
"""(width, height)."""

CELL = 16
"""The side of a cell at the working size, in pixels."""

LUMA = (0.299, 0.587, 0.114)
"""The shares of red, green and blue in a grey level, as in JPEG."""

MAX_ASPECT = 4
"""A frame longer than this many short sides is shrunk further, which bounds its memory."""


def size_of(pixels: NDArray[np.generic]) -> Size:
    return pixels.shape[1], pixels.shape[0]


def turned(size: Size, quarter_turns: int) -> Size:
    return (size[1], size[0]) if quarter_turns % 2 else size


def working_size(size: Size, short_side: int, area: int = 0) -> Size:
    """Scale a frame's shorter side to `short_side`, keeping its shape to the nearest cell.

    A frame that would then have fewer than `area` pixels is enlarged until it has them.
    """
    scale = short_side / max(min(size), max(size) / MAX_ASPECT)
    scale = max(scale, (area / (size[0] * size[1])) ** 0.5)
    width, height = (max(2, round(side * scale / CELL)) * CELL for side in size)
    return width, height


def resize(pixels: Pixels, size: Size) -> Pixels:
    """Resize without aliasing: halve by averaging, then interpolate what is left."""
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        half = pixels.shape[1] // 2, pixels.shape[0] // 2
        pixels = np.asarray(cv2.resize(pixels, half, interpolation=cv2.INTER_LINEAR))
    if size_of(pixels) == size:
        return pixels
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR))


def same_shape(one: Size, other: Size) -> bool:
    """Whether two sizes can be the same view, give or take rounding to cells."""
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) < 0.06


def head_in_body(left: float, top: float, width: float, height: float) -> tuple[float, float]:
    """Where the head is in a box round a person."""
    return left + width / 2, top + height / 10


@dataclass(frozen=True)
class Picture:
    """An upright frame. `pixels` may be scaled; `size` is what its source calls it."""

    pixels: Pixels
    size: Size
    status: Status = Status.OK
    """What its source knows to be wrong with it."""
    still: bool = False
    """Whether nothing in its video has moved for a long time."""

    def at(self, short_side: int, area: int = 0) -> Pixels:
        """The pixels at a working size."""
        return resize(self.pixels, working_size(self.size, short_side, area))
