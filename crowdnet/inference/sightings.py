"""What one frame shows of each person: where they are, how fast they move and how they look.

Lengths are in cells, and times in seconds. The settings were chosen with those of `tracks.py`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdnet.inference.motion import DETAIL, Motion, Thumbnail
from crowdnet.inference.points import Peaks, Places, as_places

FAINTEST, SECOND = 0.1, 1.58
"""The people that a peak needs to be a sighting, and to be two."""

PLACE_NOISE = 0.44
"""The standard deviation of a clear peak's place."""
DOUBT = 0.54
"""How fast its variance grows as the peak fades."""
FLOW_NOISE, FLOW_NOISE_SHARE, MISMATCH_NOISE = 0.75, 0.31, 0.055
"""That of the flow: the least, and what each unit of speed and each grey level of mismatch adds."""
UNKNOWN = 1e4
"""The variance of a velocity that was not measured."""

_SHADED = DETAIL * np.array([0.75, 1.5])
"""How far below a head its two shades are taken, in a thumbnail's pixels."""


class Sightings(NamedTuple):
    """One for each person that a peak may stand for."""

    place: Places
    place_variance: NDArray[np.float64]
    velocity: Places
    velocity_variance: NDArray[np.float64]
    weight: NDArray[np.float64]
    shades: NDArray[np.complex128]
    """Two grey levels, as one number."""

    @classmethod
    def of(
        cls, peaks: Peaks, picture: Thumbnail, motion: Motion | None, seconds: float
    ) -> Sightings:
        """`motion` leads to `picture` from the frame of `seconds` before."""
        parts = np.maximum(peaks.people > FAINTEST, (peaks.people + (2 - SECOND)).astype(np.intp))
        place, peak, rank = peaks.split(parts)
        weight, centres = np.minimum(1, peaks.people[peak] - rank), peaks.centres[peak]
        doubt = (1 - DOUBT) + DOUBT / np.maximum(weight, 0.2) + (parts[peak] > 1)
        if motion and len(centres):
            steps, mismatch, found = motion.steps_to(centres)
            velocity = np.where(found, steps / seconds, 0)
            noise = FLOW_NOISE + FLOW_NOISE_SHARE * np.abs(velocity) + MISMATCH_NOISE * mismatch
            variance = np.where(found, noise * noise, UNKNOWN)
        else:
            velocity, variance = np.zeros_like(place), np.full(len(place), UNKNOWN)
        shades = _shades(picture, centres)
        return cls(place, PLACE_NOISE**2 * doubt, velocity, variance, weight, shades)

    def at(self, rows: NDArray[Any]) -> Sightings:
        return Sightings(*(column[rows] for column in self))

    def without_motion(self) -> Sightings:
        unknown = np.full(len(self.place), UNKNOWN)
        return self._replace(velocity=np.zeros_like(self.place), velocity_variance=unknown)


def _shades(picture: Thumbnail, heads: Places) -> NDArray[np.complex128]:
    pixels = DETAIL * heads[:, None]
    rows, columns = (pixels.imag + _SHADED).astype(np.intp), pixels.real.astype(np.intp)
    return as_places(picture.take(np.ravel_multi_index((rows, columns), picture.shape, "clip")))
