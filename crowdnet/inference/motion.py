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
        one, other = (picture[::4, ::4].ravel() for picture in (self.before, self.now))
        one, other = one - one.mean(), other - other.mean()
        return bool(one @ other < _SAME_VIEW * np.sqrt((one @ one) * (other @ other)))

    def steps_to(self, places: Places) -> Places:
        """How far whatever is now at each place has come, in cells. NaN where that is not known.

        It is Lucas and Kanade's optical flow, followed backwards.
        """
        if not len(places):
            return places
        ends = (as_points(places + _BELOW) * DETAIL - 0.5).astype(np.float32)
        starts, found, _ = cv2.calcOpticalFlowPyrLK(
            self.now, self.before, ends, ends.copy(), None, None, _PATCH, _LEVELS, _CRITERIA
        )
        return np.where(found[:, 0], as_places((ends - starts).astype(float)) / DETAIL, np.nan)
