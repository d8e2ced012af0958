"""What moves before a fixed camera: a frame's difference from the median of many."""

from collections.abc import Iterable

import cv2
import numpy as np

from crowdnet.labels.records import Floats
from crowdnet.media.geometry import CELL, Pixels, Size, resize, size_of

_STEP = 4
"""Pixels at the working size to one of the background."""
_CONTRAST = 20
"""The difference, in levels of any colour, at which a pixel is foreground."""


class Background:
    """It is used in training only, and is not stored."""

    def __init__(self, frames: Iterable[Pixels], size: Size) -> None:
        self.size = size[0] // _STEP, size[1] // _STEP
        self.pixels = np.median([resize(f, self.size) for f in frames], axis=0).astype(np.uint8)

    def moving(self, pixels: Pixels) -> Floats:
        """From 0 to 1 for each cell of a frame: how much of its neighbourhood is foreground."""
        difference = cv2.absdiff(resize(pixels, self.size), self.pixels).max(axis=2)
        width, height = size_of(pixels)
        foreground = (difference > _CONTRAST).astype(np.float32)
        cells = cv2.resize(
            foreground, (width // CELL, height // CELL), interpolation=cv2.INTER_AREA
        )
        # A head fills a small part of its cell, and its mass may lie in the next one.
        return np.asarray(
            cv2.dilate((3 * cells).clip(max=1), np.ones((3, 3), np.uint8)), np.float32
        )
