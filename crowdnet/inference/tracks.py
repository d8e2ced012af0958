"""Join the peaks of one frame after another into tracks.

Lengths are in cells, and times in seconds, so that the frame rate changes nothing. Each track is a
Kalman filter with a constant velocity, which measures a peak's place and its optical flow. People
near the camera cross more cells in a second, so most allowances grow with a track's speed.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdnet.inference.points import Peaks, Places, Points, as_points

# These settings were chosen on UCSD's clips 4 and 5, on TUD-Campus and on generated walkers.
# A name that ends in _SHARE is added to the one before it, times the speed.

FAINTEST, NEW, SECOND = 0.09, 0.38, 1.58
"""The people that a peak needs to continue a track, to start one, and to hold two."""

PLACE_NOISE = 0.5
"""The standard deviation of a clear peak's place."""
DOUBT = 0.45
"""How fast its variance grows as the peak fades."""
ACCELERATION, ACCELERATION_SHARE = 0.5, 0.17
"""The standard deviation of a second's change in velocity."""
FLOW_NOISE, FLOW_NOISE_SHARE, STEP_NOISE = 0.8, 0.3, 0.06
"""That of the flow. The last part is in cells a frame, and so grows with the frame rate."""

TURN, TURN_FLOOR = 3.0, 0.5
"""How much the velocity's variance grows at a turn, and the evidence that a turn needs."""

MATCH, FLOW_WEIGHT = 9.0, 2.0
"""A pair is matched if its log likelihood is above `-MATCH`."""

MEMORY, HIDDEN_MEMORY, LONG_MEMORY = 0.85, 1.4, 2.0
"""Seconds over which a track's strength is averaged, fades unseen, and its weight is averaged."""
CONFIRMED = 0.3
"""A person has been seen for so many seconds at full weight, or for longer at less."""
WEAKEST, WEAKEST_SHARE = 0.15, 0.018
"""The strength of a person's track. Those who move fast are near, and so are clear."""
PATIENCE, STANDING_PATIENCE, STANDING = 2.8, 5.0, 0.5
"""Seconds for which a hidden person is waited for, and the speed below which one is standing."""

BODY, BODY_SHARE, ALIKE = 0.9, 0.28, 0.32
"""Tracks this near, whose velocities differ by less than this share, are one group."""
COMPANION, SURE = 0.3, 0.7
"""A group's next track is a person if this much weight is left for it, or it has this much."""

CUT_FRACTION, CUT_REACH = 0.45, 1.2
"""At a cut, under this fraction of the people are this near to where they were expected."""

_TRACK = np.dtype(
    [
        ("id", int),
        ("place", complex),
        ("velocity", complex),
        ("head", complex),  # where it was last seen; the filter would overshoot one who stops
        ("place_variance", float),
        ("covariance", float),
        ("velocity_variance", float),
        ("strength", float),  # the people in its recent peaks, fading while it has none
        ("weight", float),  # the same over a longer time, and only while it has one
        ("evidence", float),  # the same, summed over time
        ("hidden", float),  # seconds since its last peak
    ],
    align=True,
)
Table = NDArray[Any]
"""Records of `_TRACK`. `take` and `put` move them several times as fast as indexing does."""
_IDS = itertools.count()


class Tracks(NamedTuple):
    """The tracks after one frame."""

    table: Table
    before: NDArray[np.intp]
    """Each one's row after the frame before, or -1 if it is new."""
    extent: complex
    """The frame's width + i height."""

    @property
    def places(self) -> Places:
        """Where each was last seen. It is kept in the frame, or it could pass round a line."""
        x, y = self.table["head"].real, self.table["head"].imag
        x, y = x.clip(1e-6, self.extent.real - 1e-6), y.clip(1e-6, self.extent.imag - 1e-6)
        return np.asarray(x + 1j * y)

    @property
    def shares(self) -> Points:
        """The places, in shares of the upright frame."""
        return as_points(self.places) / (self.extent.real, self.extent.imag)

    @property
    def hidden(self) -> NDArray[np.float64]:
        return self.table["hidden"]

    @property
    def confirmed(self) -> NDArray[np.bool_]:
        return np.asarray(self.table["evidence"] > CONFIRMED)

    @property
    def present(self) -> NDArray[np.bool_]:
        return np.asarray(self.confirmed & (self.hidden < 1) & (self.table["strength"] > WEAKEST))

    def carried(self, values: NDArray[Any], new: Any) -> NDArray[Any]:
        """Bring values that were kept for the tracks of the frame before into these ones' order."""
        if not len(values):
            return np.full((len(self.before), *values.shape[1:]), new, values.dtype)
        carried = values.take(self.before, axis=0)
        carried[self.before < 0] = new
        return carried

    def are_people(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Which of these are neither a phantom nor a second track on someone's hat or bag."""
        asked = self.table.take(rows)[:, None]
        table = self.table.compress(self.confirmed & (self.hidden < 0.5))
        speed = np.abs(asked["velocity"])
        group = np.abs(asked["place"] - table["place"]) < BODY + BODY_SHARE * speed
        group &= np.abs(asked["velocity"] - table["velocity"]) < STANDING + ALIKE * speed
        stronger = (group & (table["weight"] > asked["weight"])).sum(axis=1)
        has_room = (stronger == 0) | (group @ table["weight"] - stronger > COMPANION)
        is_clear = has_room | (asked["weight"][:, 0] > SURE)
        is_strong = asked["strength"] > WEAKEST + WEAKEST_SHARE * np.minimum(speed, 20)
        return np.asarray(self.confirmed[rows] & is_strong[:, 0] & is_clear)


class _Sightings(NamedTuple):
    """One for each person that a peak may stand for."""

    place: Places
    place_variance: NDArray[np.float64]
    velocity: Places
    velocity_variance: NDArray[np.float64]
    weight: NDArray[np.float64]

    @classmethod
    def of(cls, peaks: Peaks, steps: Places, seconds: float) -> "_Sightings":
        parts = np.maximum(peaks.people > FAINTEST, (peaks.people + 2 - SECOND).astype(np.intp))
        place, peak, rank = peaks.split(parts)
        weight = np.minimum(1, peaks.people[peak] - rank)
        doubt = 1 + DOUBT * np.minimum(1 / weight - 1, 4) + (parts[peak] > 1)
        unknown = np.isnan(steps[peak])
        velocity = np.where(unknown, 0, steps[peak] / seconds)
        noise = np.hypot(FLOW_NOISE + FLOW_NOISE_SHARE * abs(velocity), STEP_NOISE / seconds) ** 2
        return cls(place, PLACE_NOISE**2 * doubt, velocity, np.where(unknown, 1e4, noise), weight)

    def at(self, rows: NDArray[Any]) -> "_Sightings":
        return _Sightings(*(column[rows] for column in self))


class Tracker:
    """Follows the people on a grid of `extent` cells: width + i height."""

    def __init__(self, extent: complex) -> None:
        self.extent = extent
        self.tracks = Tracks(np.zeros(0, _TRACK), np.zeros(0, np.intp), extent)

    def step(self, peaks: Peaks, steps: Places, seconds: float) -> Tracks:
        """`steps` is how far each peak has come in the `seconds` since the frame before, or NaN."""
        table, seen = self.tracks.table.copy(), _Sightings.of(peaks, steps, seconds)
        _predict(table, seconds)
        rows, columns = _match(table, seen)
        if _is_cut(table, seen, rows, columns, seconds):
            table, rows, columns = table[:0], rows[:0], columns[:0]
            seen = _Sightings.of(peaks, steps * np.nan, seconds)
        matched = _corrected(table.take(rows), seen.at(columns), seconds)
        table["strength"] *= np.exp(-seconds / HIDDEN_MEMORY)
        table.put(rows, matched)
        is_new = seen.weight > NEW
        is_new[columns] = False
        kept, new = np.flatnonzero(self._last(table)), self._start(seen.at(is_new), seconds)
        before = np.concatenate([kept, np.full(len(new), -1)])
        self.tracks = Tracks(
            np.concatenate([table.take(kept), new], dtype=_TRACK), before, self.extent
        )
        return self.tracks

    def _last(self, table: Table) -> NDArray[np.bool_]:
        """Whoever has walked out of the frame is not waited for, lest a newcomer take the track."""
        patience = np.where(np.abs(table["velocity"]) < STANDING, STANDING_PATIENCE, PATIENCE)
        off_centre = table["place"] - self.extent / 2
        in_view = np.abs(off_centre.real) < self.extent.real / 2 + 0.5
        in_view &= np.abs(off_centre.imag) < self.extent.imag / 2 + 0.5
        waited = table["hidden"] <= np.minimum(patience, 0.1 + 4 * table["evidence"])
        return np.asarray((table["hidden"] == 0) | (in_view & waited))

    def _start(self, seen: _Sightings, seconds: float) -> Table:
        new = np.zeros(len(seen.place), _TRACK)
        new["id"] = [next(_IDS) for _ in range(len(new))]
        new["place"], new["place_variance"] = seen.place, seen.place_variance
        new["head"], new["velocity"] = seen.place, seen.velocity
        new["velocity_variance"] = np.minimum(2 * seen.velocity_variance, 400) + 4
        new["strength"], new["weight"] = seen.weight / 2, seen.weight
        new["evidence"] = seen.weight * seconds
        return new


def _predict(table: Table, seconds: float) -> None:
    noise = (ACCELERATION + ACCELERATION_SHARE * np.abs(table["velocity"])) ** 2 * seconds
    covariance, variance = table["covariance"], table["velocity_variance"]
    table["place"] += table["velocity"] * seconds
    table["place_variance"] += seconds * (2 * covariance + seconds * (variance + noise / 3))
    covariance += seconds * (variance + noise / 2)
    variance += noise
    table["hidden"] += seconds


def _match(table: Table, seen: _Sightings) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The pairs of a track and a sighting with the greatest total score (the Hungarian method)."""
    # Importing SciPy would delay a first count, which has no use for it.
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    squares = cdist(as_points(table["place"]), as_points(seen.place), "sqeuclidean")
    near = np.flatnonzero(squares < 16 * (table["place_variance"][:, None] + 2 * PLACE_NOISE**2))
    rows, columns = np.unravel_index(near, squares.shape)
    variance = table["place_variance"][rows] + seen.place_variance[columns]
    surprise = np.abs(seen.velocity[columns] - table["velocity"][rows]) ** 2
    surprise /= table["velocity_variance"][rows] + seen.velocity_variance[columns]
    scores = np.zeros(squares.shape)
    scores[rows, columns] = np.maximum(
        MATCH
        + np.log(seen.weight[columns] * table["strength"][rows] / variance)
        - squares[rows, columns] / (2 * variance)
        - FLOW_WEIGHT * np.log1p(surprise / 3),  # Student's t, since the flow is at times far off
        0,
    )
    rows, columns = linear_sum_assignment(scores, maximize=True)
    is_match = scores[rows, columns] > 0
    return rows[is_match], columns[is_match]


def _is_cut(
    table: Table,
    seen: _Sightings,
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    seconds: float,
) -> bool:
    """Whether most clear people have vanished at once, and others have appeared elsewhere."""
    were_clear = (table["hidden"] <= seconds) & (table["strength"] > 0.5)
    are_clear = seen.weight > 0.5
    if not (were_clear.any() and are_clear.any()):
        return False
    reach = CUT_REACH + 0.5 * seconds * np.abs(table["velocity"][rows])
    # One who has just turned round is nearer to where they were than to where they were expected.
    expected, last = (np.abs(table[n][rows] - seen.place[columns]) for n in ("place", "head"))
    fits = np.minimum(expected, last) < reach
    stayed, known = were_clear[rows[fits]].sum(), are_clear[columns[fits]].sum()
    return bool(stayed < CUT_FRACTION * were_clear.sum() and known < CUT_FRACTION * are_clear.sum())


def _corrected(table: Table, seen: _Sightings, seconds: float) -> Table:
    """The Kalman update, first by the flow and then by the place."""
    place, velocity = (table[name] for name in ("place", "velocity"))
    of_place, of_velocity = (table[name] for name in ("place_variance", "velocity_variance"))
    covariance = table["covariance"]

    def update(own: Any, other: Any, variances: tuple[Any, Any], error: Places, noise: Any) -> None:
        own_variance, other_variance = variances
        total = own_variance + noise
        own += own_variance / total * error
        other += covariance / total * error
        other_variance -= covariance**2 / total
        covariance[:] *= noise / total
        own_variance *= noise / total

    error, noise = seen.velocity - velocity, seen.velocity_variance
    # If the flow and the place are off in the same direction, the person has turned or stopped.
    agreement = (error * (seen.place - place).conj()).real - TURN_FLOOR * np.sqrt(noise)
    of_velocity += TURN * seen.weight**2 * np.maximum(agreement, 0) * (noise < 1e4)
    outlying = 1 + np.abs(error) ** 2 / (3 * (of_velocity + noise))
    update(velocity, place, (of_velocity, of_place), error, noise * outlying)
    update(place, velocity, (of_place, of_velocity), seen.place - place, seen.place_variance)

    table["head"] = place + (seen.place - place) * (PLACE_NOISE**2 / seen.place_variance) ** 2
    table["hidden"] = 0
    table["evidence"] += seen.weight * seconds
    table["strength"] += -np.expm1(-seconds / MEMORY) * (seen.weight - table["strength"])
    rate = np.maximum(-np.expm1(-seconds / LONG_MEMORY), seen.weight * seconds / table["evidence"])
    table["weight"] += rate * (seen.weight - table["weight"])
    return table
