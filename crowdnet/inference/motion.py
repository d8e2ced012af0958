"""What the pictures tell a tracker: how fast each head moves, and whether the view has changed."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdnet.inference.points import Places, as_places, as_points
from crowdnet.media.geometry import Pixels, Size, resize

Thumbnail = NDArray[np.uint8]
"""A frame in grey, with `DETAIL` pixels along each cell."""

DETAIL = 4
_PATCH, _LEVELS = (2 * DETAIL, 2 * DETAIL), 3
_BELOW = 0.5j
"""In cells. A patch a little below a head has the shoulders in it, and less background."""
_CRITERIA = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 5, 0.05
_NOISE = 3
"""Grey levels by which compression alone changes a repeated frame."""
_SAME_VIEW = 0.5
"""The least correlation of two frames in a row. People who move leave it far above this."""


def thumbnail_of(pixels: Pixels, cells: Size) -> Thumbnail:
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    return resize(grey, (DETAIL * cells[0], DETAIL * cells[1]))


@dataclass(frozen=True)
class Motion:
    """From one frame to the next."""

    before: Thumbnail
    now: Thumbnail

    @property
    def is_repeat(self) -> bool:
        """Recorders pad slow footage to a usual frame rate by repeating its frames."""
        return cv2.norm(self.before, self.now, cv2.NORM_INF) <= _NOISE

    @property
    def is_another_view(self) -> bool:
        (_, one), (_, other) = cv2.meanStdDev(self.before), cv2.meanStdDev(self.now)
        _, change = cv2.meanStdDev(cv2.subtract(self.now, self.before, dtype=cv2.CV_16S))
        a, b, difference = one.item(), other.item(), change.item()
        # The variance of a difference is that of both, less twice their covariance.
        return bool(a * a + b * b - difference * difference < 2 * _SAME_VIEW * a * b)

    def steps_to(self, places: Places) -> tuple[Places, NDArray[np.float64], NDArray[np.bool_]]:
        """How far whatever is now at each place has come, in cells, by Lucas and Kanade's flow.

        Also the grey levels by which its two patches differ, and whether it was found at all.
        """
        ends = (as_points(places + _BELOW) * DETAIL - 0.5).astype(np.float32)
        starts, found, mismatch = cv2.calcOpticalFlowPyrLK(
            self.now, self.before, ends, ends.copy(), None, None, _PATCH, _LEVELS, _CRITERIA
        )
        levels = np.where(found, mismatch, 0).ravel().astype(np.float64)  # else it is undefined
        return as_places(ends - starts) / DETAIL, levels, found.ravel() > 0
