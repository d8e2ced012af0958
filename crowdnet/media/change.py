"""Whether anything in a fixed camera's picture has changed by more than its noise."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdnet.media.geometry import CELL, Size, resize, size_of
from crowdnet.media.planes import planes_of

if TYPE_CHECKING:
    import av

_SPOT = 4
"""Pixels at the working size. The smallest head that a network finds is about this wide."""
# The levels by which compression alone changes a spot, the colour of four spots, a cell, and the
# whole picture. The larger the area, the more of the noise is averaged away.
_SPOT_NOISE, _COLOUR_NOISE, _CELL_NOISE, _LIGHT_NOISE = 12, 8, 5, 1
_FULL_CONTRAST = 32
"""The standard deviation of a lit scene. In a dimmer one, people stand out by fewer levels."""


class Sketch:
    """A small copy of a frame, in which every pixel of the frame has a part."""

    def __init__(self, frame: av.VideoFrame, working_size: Size) -> None:
        brightness, *colours = planes_of(frame)
        width, height = (side // _SPOT for side in working_size)
        self.source_size, self.spots = size_of(brightness), resize(brightness, (width, height))
        self.colours = np.vstack([resize(each, (width // 2, height // 2)) for each in colours])

    def differs_from(self, earlier: Sketch) -> bool:
        if self.source_size != earlier.source_size:
            return True
        share = earlier._contrast
        return (
            _largest_step(self.spots, earlier.spots) > share * _SPOT_NOISE
            or _largest_step(self._cells, earlier._cells) > share * _CELL_NOISE
            or abs(float(self._cells.mean() - earlier._cells.mean())) > share * _LIGHT_NOISE
            or _largest_step(self.colours, earlier.colours) > share * _COLOUR_NOISE
        )

    @cached_property
    def _contrast(self) -> float:
        return min(float(cv2.meanStdDev(self.spots)[1][0, 0]) / _FULL_CONTRAST, 1)

    @cached_property
    def _cells(self) -> NDArray[np.float32]:
        share = _SPOT / CELL
        cells = cv2.resize(self.spots.astype(np.float32), None, None, share, share, cv2.INTER_AREA)
        return np.asarray(cells, np.float32)


def _largest_step(one: NDArray[Any], other: NDArray[Any]) -> float:
    return cv2.norm(one, other, cv2.NORM_INF)
