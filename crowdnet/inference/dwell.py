"""How long the people who are now in each zone have been there."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from crowdnet.inference.tracks import Tracks

GRACE = 1.0
"""Seconds that someone may be over a zone's border before the stay ends, as when swaying on it."""
CLEAR = 0.75
"""A weaker track counts for less in the mean: it is often a person's second, and began late."""


class Dwell:
    """The zones are in shares of the frame."""

    def __init__(self, zones: Sequence[shapely.Polygon]) -> None:
        self.zones = np.array(zones)
        shapely.prepare(self.zones)
        # Each is (tracks, zones). The times are in seconds, and a stay is NaN if there is none.
        self.stays = self.absences = np.zeros((0, len(zones)))
        self.weights = np.zeros((0, len(zones)))

    def update(self, tracks: Tracks, seconds: float) -> None:
        x, y = tracks.expected.T[:, :, None]
        inside = shapely.intersects_xy(self.zones, x, y)
        self.absences = np.where(inside, 0, tracks.carried(self.absences, np.inf) + seconds)
        stays = np.fmax(tracks.carried(self.stays, np.nan) + seconds, 0)
        self.stays = np.where(self.absences > GRACE, np.nan, stays)
        weights = np.minimum(tracks.table["strength"], CLEAR) * tracks.present
        self.weights = inside * weights[:, None]

    def means(self) -> NDArray[np.float64]:
        """The mean stay in each zone, or NaN if nobody is in it."""
        people = self.weights.sum(axis=0)
        total = (np.fmax(self.stays, 0) * self.weights).sum(axis=0)
        return np.asarray(total / np.where(people, people, np.nan))
