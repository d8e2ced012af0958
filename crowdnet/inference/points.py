"""From a map of people to a point for each of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crowdnet.media.bars import Window
from crowdnet.media.geometry import Size

Points = NDArray[np.float64]
"""(points, 2): x and y."""
Places = NDArray[np.complex128]
"""(points,): x + iy. As one number, a point takes half as many array operations."""

FAINTEST = 0.01
"""A cell with fewer people than this has no vote."""
BANDWIDTH, REACH = 0.35, 0.85
"""In cells: the kernel that smooths the votes, and how far a vote looks for a denser one."""
LEAST_SPREAD = 0.2
"""In cells. It keeps the points of one peak apart, even if it has a single vote."""
_DOWN, _RIGHT = np.mgrid[:3, :3].reshape(2, -1, 1)


def as_points(places: Places) -> Points:
    return np.ascontiguousarray(places, np.complex128).view(np.float64).reshape(-1, 2)


def as_places(points: ArrayLike) -> Places:
    return np.ascontiguousarray(points, np.float64).view(np.complex128).reshape(-1)


class Peaks(NamedTuple):
    """The modes of a map, in cells from its top left corner."""

    centres: Places
    people: NDArray[np.float64]
    """How many each stands for: a fraction if it is in doubt, two if they walk close together."""
    axes: Places
    """The direction in which its votes spread most, as long as their standard deviation."""

    def split(self, parts: NDArray[np.intp]) -> tuple[Places, NDArray[np.intp], NDArray[np.intp]]:
        """Spread so many points along each peak's axis. Also gives their peaks, and their ranks."""
        peak = np.arange(len(parts)).repeat(parts)
        rank = np.arange(len(peak)) - (parts.cumsum() - parts)[peak]
        along = (4 * rank + 2) / parts[peak] - 2
        return self.centres[peak] + along * self.axes[peak], peak, rank

    def share_out(self, people: int) -> Places:
        """Round all peaks by the one divisor that gives `people` in all (Sainte-Laguë's method)."""
        if not len(self.people):
            return self.centres
        most = np.ceil(self.people * max(1, people / self.people.sum())).astype(np.intp)
        _, peak, rank = self.split(most)
        chosen = np.argsort((rank + 0.5) / self.people[peak], kind="stable")[:people]
        return self.split(np.bincount(peak[chosen], minlength=len(most)))[0]


def find_peaks(density: NDArray[np.float32], offsets: NDArray[np.float32] | None) -> Peaks:
    """Each cell votes for the place of its head, and quick shift groups the votes.

    Quick shift (Vedaldi and Soatto, 2008) links each vote to the densest one near it. `density` is
    (rows, columns), and `offsets` (2, rows, columns).
    """
    height, width = density.shape
    voters = (density.ravel() >= min(FAINTEST, max(float(density.max()) / 2, 1e-6))).nonzero()[0]
    rows, own = voters // width, np.arange(len(voters))
    weights = density.take(voters).astype(float)
    votes = voters + (1j - width) * rows + (0.5 + 0.5j)
    # Each cell's vote, on a grid with a border. A cell that has none reads -1.
    numbers, corners = np.full((height + 2) * (width + 2), -1), voters + 2 * rows
    numbers[corners + (width + 3)] = own
    around = numbers.take(corners + (_DOWN * (width + 2) + _RIGHT))
    is_vote = around >= 0
    near = weights.take(around) * is_vote
    if offsets is None:  # the head is then likely to lie towards the cell's fuller neighbours
        votes += 0.3 * ((near * votes[around]).sum(axis=0) / near.sum(axis=0) - votes)
    else:
        as_points(votes)[:] += offsets.reshape(2, -1).take(voters, axis=1).T
    distances = np.abs(votes.take(around) - votes)
    # The last term breaks ties, so that no two votes link to each other.
    support = (near * np.exp(-0.5 / BANDWIDTH**2 * distances**2)).sum(axis=0) + 1e-12 * own
    candidates = support.take(around) * (is_vote & (distances < REACH))
    parents = around[candidates.argmax(axis=0), own]
    while np.count_nonzero(parents != (above := parents[parents])):
        parents = above
    peak = ((parents == own).cumsum() - 1)[parents]
    people = np.bincount(peak, weights).astype(float)

    def mean(values: Places) -> Any:
        sums = np.zeros(len(people), complex)
        np.add.at(sums, peak, weights * values)
        return sums / people

    centres = mean(votes)
    axes = np.sqrt(mean((votes - centres[peak]) ** 2) + 1e-9)  # squaring joins opposite directions
    return Peaks(centres, people, axes * np.maximum(1, LEAST_SPREAD / np.abs(axes)))


@dataclass(frozen=True, eq=False)
class Heads:
    """The network's map of one frame, and where it lies on that frame.

    Its peaks are found on first use, so a plain count does not pay for them.
    """

    density: NDArray[np.float32]
    offsets: NDArray[np.float32] | None
    window: Window
    """The part of the upright frame that the map covers."""
    size: Size
    """Of the upright frame."""
    turns: int = 0
    """Quarter turns, clockwise, that made it upright."""
    thumbnail: NDArray[np.uint8] | None = None
    """The whole frame, small and grey, if it is to be tracked."""

    @cached_property
    def peaks(self) -> Peaks:
        return find_peaks(self.density, self.offsets)

    def on_frame(self, places: Places) -> Points:
        """From cells to shares of the upright frame."""
        corner, end = np.reshape(self.window, (2, 2))
        return np.asarray(corner + as_points(places) * (end - corner) / self.density.shape[::-1])

    def upright(self, people: int) -> Points:
        """A point for each of `people`, in shares of the upright frame."""
        return self.on_frame(self.peaks.share_out(people)).clip(0, 1 - 1e-6)

    def in_image(self, people: int) -> Points:
        """The same points in the pixels of the image as it came, before it was turned."""
        (x, y), (width, height) = self.upright(people).T, self.size
        for _ in range(self.turns):
            x, y, width, height = y, (1 - 1e-6) - x, height, width
        return np.stack([x * width, y * height], axis=1)
