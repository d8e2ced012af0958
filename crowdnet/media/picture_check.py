"""Whether a frame is blind or moved, at little cost for a camera whose background stays put."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdnet.media.blind import is_blind
from crowdnet.media.geometry import Pixels
from crowdnet.media.view import Sight, View

Samples = NDArray[np.uint8]

_GRID = np.s_[12::24, 12::24, 1]
_NOISE = 6
"""Grey levels by which a pixel of a still background varies."""
_FEWEST = 20
_KEPT = 0.45
"""The share of a frame's distinct pixels that another must have. A move keeps a third at most."""
_RENEW_EVERY = 8


class _Background(NamedTuple):
    """The range of each sampled pixel. It is empty for one that is much like a neighbour."""

    least: Samples
    most: Samples
    needed: float

    @classmethod
    def of(cls, samples: Samples) -> _Background | None:
        levels = samples.astype(np.int16)
        distinct = np.zeros(levels.shape, bool)
        # Inside a flat area, a pixel keeps its level when the camera moves.
        neighbours = levels[:-2, 1:-1], levels[2:, 1:-1], levels[1:-1, :-2], levels[1:-1, 2:]
        distinct[1:-1, 1:-1] = (
            abs(np.stack(neighbours) - levels[1:-1, 1:-1]).min(axis=0) > 2 * _NOISE
        )
        if (found := np.count_nonzero(distinct)) < _FEWEST:
            return None
        least = np.where(distinct, levels - _NOISE, 255).clip(0).astype(np.uint8)
        most = np.where(distinct, levels + _NOISE, 0).clip(0, 255).astype(np.uint8)
        # No blank frame may pass, though the scene be drawn in two colours.
        commonest = np.convolve(np.bincount(samples[distinct]), np.ones(2 * _NOISE + 1)).max()
        return cls(least, most, max(_KEPT * found, 1.5 * commonest))

    def is_in(self, samples: Samples) -> bool:
        return (
            samples.shape == self.least.shape
            and cv2.countNonZero(cv2.inRange(samples, self.least, self.most)) > self.needed
        )


class PictureCheck:
    """Remembers a few pixels of a sound frame. One that has most of them needs no closer look.

    Threads may share a check.
    """

    def __init__(self, view: View) -> None:
        self.view = view
        self._background: _Background | None = None
        self._close_looks = 0

    def faults(self, decoded: Pixels, working: Pixels) -> tuple[bool, bool]:
        """Whether it is blind, and whether moved, given one frame as decoded and as counted."""
        samples, background = working[_GRID].copy(), self._background
        if background and background.is_in(samples):
            return False, False
        sight = self.view.sight(working)
        blind = sight is not Sight.KNOWN and is_blind(decoded)
        if sight is Sight.KNOWN or not (blind or self.view.size):
            # Unrelated photographs all need a close look, and should not pay for this too.
            if self._close_looks % _RENEW_EVERY == 0:
                self._background = _Background.of(samples)
            self._close_looks += 1
        return blind, sight is Sight.MOVED

    def __reduce__(self) -> tuple[type[PictureCheck], tuple[View]]:
        """A pickled counter holds nothing of the frames that it has seen."""
        return PictureCheck, (self.view,)
