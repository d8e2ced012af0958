"""Counting lines: a segment, or several in a row, with an inner side."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from crowdnet.errors import InputError

MAX_POINTS = 100


@dataclass(frozen=True, eq=False)
class Line:
    points: NDArray[np.float64]
    """(points, 2), ordered so that if it runs down the frame, the inside is to the right."""

    @classmethod
    def of(cls, points: Any, inside: Any, name: str) -> Line:
        """From what a file holds. Without `inside`, the points' order tells the side."""
        ends = read_points(points)
        if not 2 <= len(ends) <= MAX_POINTS:
            raise InputError(f"{name} needs 2 to {MAX_POINTS} points, each two numbers: [x, y]")
        ends = ends[
            np.append(True, np.diff(ends, axis=0).any(axis=1))
        ]  # a double click repeats one
        if len(ends) < 2 or not shapely.LineString(ends).is_simple:
            raise InputError(f"{name} has no length or crosses itself; list its points in order")
        if inside is None:
            return cls(ends)
        place = read_points([inside])
        depth = cls(ends).depth(place[0]) if len(place) else 0
        if abs(depth) <= 1e-6 * np.ptp(ends, axis=0).max():
            raise InputError(f"{name} needs an inside that is one point, [x, y], to one side of it")
        return cls(ends if depth > 0 else ends[::-1])

    @property
    def inward(self) -> NDArray[np.float64]:
        """(segments, 2): each segment's unit normal, which points in."""
        steps = np.diff(self.points, axis=0)
        return np.asarray(steps[:, ::-1] * (1, -1) / np.hypot(*steps.T)[:, None])

    def depth(self, point: NDArray[np.float64]) -> float:
        """How far a point is inside the nearest segment. Outside, it is negative."""
        segments = shapely.linestrings(np.stack([self.points[:-1], self.points[1:]], axis=1))
        distances = shapely.distance(segments, shapely.Point(point))
        depths = ((point - self.points[:-1]) * self.inward).sum(axis=1)
        # Two segments are equally near at a corner, and the one that faces the point decides.
        return float(max(depths[np.isclose(distances, distances.min())], key=abs))

    def arrow(self, length: float) -> NDArray[np.float64]:
        """The tail and the tip of an arrow that points in, across the longest segment."""
        longest = np.hypot(*np.diff(self.points, axis=0).T).argmax()
        middle = self.points[longest : longest + 2].mean(axis=0)
        return np.asarray(middle + np.outer((-0.5, 0.5), length * self.inward[longest]))

    @property
    def heading(self) -> str:
        """Which way is in, in words."""
        x, y = np.diff(self.arrow(1), axis=0)[0]
        if abs(x) >= abs(y):
            return "to the right" if x > 0 else "to the left"
        return "down the frame" if y > 0 else "up the frame"


def read_points(listed: Any) -> NDArray[np.float64]:
    """(points, 2), or none at all if any of them is not two numbers."""
    try:
        points = np.array([(float(x), float(y)) for x, y in listed])
        is_sound = np.isfinite(points).all() and not any(isinstance(one, str) for one in listed)
    except TypeError, ValueError:
        is_sound = False
    return points if is_sound else np.zeros((0, 2))
