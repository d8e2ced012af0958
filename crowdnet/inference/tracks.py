"""Join the peaks of one frame after another into tracks.

Lengths are in cells, and times in seconds, so that the frame rate changes nothing. Each track is a
Kalman filter with a constant velocity, which measures a peak's place and its optical flow. People
near the camera cross more cells in a second, so most allowances grow with a track's speed.

A frame has too few people for arithmetic to matter. Its time goes on the number of NumPy calls.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdnet.inference.points import Places, Points, as_places, as_points
from crowdnet.inference.sightings import PLACE_NOISE, UNKNOWN, Sightings

# These settings were chosen on the `choose` half of benchmarks/sequences.py, also mirrored, scaled,
# thinned and played backwards, and on generated walkers.
# A name that ends in _SHARE is added to the one before it, times the speed.

NEW, FIRST_STRENGTH = 0.48, 0.36
"""The weight that a sighting needs to start a track, and the share of it that is its strength."""

ACCELERATION, ACCELERATION_SHARE = 0.35, 0.175
"""The standard deviation of a second's change in velocity."""
TURN, TURN_FLOOR = 2.3, 0.5
"""How much the velocity's variance grows at a turn, and the evidence that a turn needs."""

MATCH, FLOW_WEIGHT = 7.5, 1.15
"""A pair is matched if its log likelihood is above `-MATCH`."""
SHADE = 15.0
"""The difference in shades, in grey levels, that halves a pair's likelihood."""

MEMORY, HIDDEN_MEMORY = 0.87, 1.5
"""Seconds over which a track's sightings are averaged, and over which its strength fades unseen."""
CONFIRMED = 0.3
"""A person has been seen for so many seconds at full weight, or for longer at less."""
WEAKEST, WEAKEST_SHARE = 0.115, 0.014
"""The strength of a person's track. Those who move fast are near, and so are clear."""
PATIENCE, STANDING_PATIENCE, STANDING = 2.8, 5.0, 0.5
"""Seconds for which a hidden person is waited for, and the speed below which one is standing."""
EARNED = 2.5
"""A young track is waited for no longer than so many times its evidence."""

BODY, BODY_SHARE, ALIKE = 0.66, 0.54, 0.3
"""Tracks this near, whose velocities differ by less than this share, are one group."""
COMPANION, SURE = 0.29, 0.74
"""A group's next track is a person if this much weight is left for it, or it has this much."""

CUT_FRACTION, CUT_REACH = 0.45, 1.2
"""At a cut, under this fraction of the people are this near to where they were expected."""

_TRACK = np.dtype(
    [
        ("id", int),
        ("place", complex),
        ("velocity", complex),
        ("head", complex),  # where it was last seen; the filter would overshoot one who stops
        ("shades", complex),
        ("place_variance", float),
        ("covariance", float),
        ("velocity_variance", float),
        ("strength", float),  # the people in its recent peaks, fading while it has none
        ("weight", float),  # the same, but only while it has one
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
    kept: NDArray[np.intp]
    """The rows, after the frame before, of those that have gone on. New ones come after them."""
    extent: complex
    """The frame's width + i height."""

    @property
    def places(self) -> Places:
        """Where each was last seen."""
        return as_places(self._in_frame(self.table["head"]))

    @property
    def shares(self) -> Points:
        """The places, in shares of the upright frame."""
        return self._in_frame(self.table["head"]) / (self.extent.real, self.extent.imag)

    @property
    def expected(self) -> Points:
        """The same, but whoever was hidden while walking has walked on."""
        has_gone_on = (self.hidden > 0) & (np.abs(self.table["velocity"]) >= STANDING)
        places = np.where(has_gone_on, self.table["place"], self.table["head"])
        return self._in_frame(places) / (self.extent.real, self.extent.imag)

    def _in_frame(self, places: Places) -> Points:
        """A head that was placed outside the frame could pass round a line."""
        far = self.extent.real - 1e-6, self.extent.imag - 1e-6
        return np.asarray(np.minimum(np.maximum(as_points(places), 1e-6), far))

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
        carried = np.empty((len(self.table), *values.shape[1:]), values.dtype)
        carried[: len(self.kept)], carried[len(self.kept) :] = values.take(self.kept, axis=0), new
        return carried

    def are_people(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Which of these are neither a phantom nor a second track on someone's hat or bag."""
        asked = self.table.take(rows)
        speed = np.abs(asked["velocity"])
        are = asked["strength"] > WEAKEST + WEAKEST_SHARE * np.minimum(speed, 20)
        are &= asked["evidence"] > CONFIRMED
        if len(unsure := (are & (asked["weight"] <= SURE)).nonzero()[0]):
            asked, speed, table = asked.take(unsure)[:, None], speed[unsure, None], self.table
            group = np.abs(asked["place"] - table["place"]) < BODY + BODY_SHARE * speed
            group &= np.abs(asked["velocity"] - table["velocity"]) < STANDING + ALIKE * speed
            group &= self.confirmed & (self.hidden < 0.5)
            stronger = (group & (table["weight"] > asked["weight"])).sum(axis=1)
            are[unsure] = (stronger == 0) | (group @ table["weight"] - stronger > COMPANION)
        return np.asarray(are)


class Tracker:
    """Follows the people on a grid of `extent` cells: width + i height."""

    def __init__(self, extent: complex) -> None:
        self.extent = extent
        self.tracks = Tracks(np.zeros(0, _TRACK), np.zeros(0, np.intp), extent)

    def step(self, seen: Sightings, seconds: float) -> Tracks:
        """`seconds` have passed since the frame before."""
        table = self.tracks.table.copy()
        _predict(table, seconds)
        rows, columns = _match(table, seen)
        matched, found = table.take(rows), seen.at(columns)
        if _is_cut(table, seen, matched, found, seconds):
            table, columns, seen = table[:0], columns[:0], seen.without_motion()
        else:
            table["strength"] *= math.exp(-seconds / HIDDEN_MEMORY)
            table.put(rows, _corrected(matched, found, seconds))
        is_new = seen.weight > NEW
        is_new[columns] = False
        kept, new = self._last(table).nonzero()[0], is_new.nonzero()[0]
        after = np.zeros(len(kept) + len(new), _TRACK)
        table.take(kept, out=after[: len(kept)], mode="clip")  # the default mode copies twice
        if len(new):
            _start(after[len(kept) :], seen.at(new), seconds)
        self.tracks = Tracks(after, kept, self.extent)
        return self.tracks

    def _last(self, table: Table) -> NDArray[np.bool_]:
        """Whoever has walked out of the frame is not waited for, lest a newcomer take the track."""
        patience = np.where(np.abs(table["velocity"]) < STANDING, STANDING_PATIENCE, PATIENCE)
        off_centre = table["place"] - self.extent / 2
        patience *= np.abs(off_centre.real) < self.extent.real / 2 + 0.5
        patience *= np.abs(off_centre.imag) < self.extent.imag / 2 + 0.5
        return np.asarray(table["hidden"] <= np.minimum(patience, 0.1 + EARNED * table["evidence"]))


def _start(new: Table, seen: Sightings, seconds: float) -> None:
    new["id"] = list(itertools.islice(_IDS, len(new)))
    new["place"], new["place_variance"] = seen.place, seen.place_variance
    new["head"], new["velocity"], new["shades"] = seen.place, seen.velocity, seen.shades
    new["velocity_variance"] = np.minimum(2 * seen.velocity_variance, 400) + 4
    new["strength"], new["weight"] = FIRST_STRENGTH * seen.weight, seen.weight
    new["evidence"] = seen.weight * seconds


def _predict(table: Table, seconds: float) -> None:
    noise = (ACCELERATION + ACCELERATION_SHARE * np.abs(table["velocity"])) ** 2 * seconds
    covariance, variance = table["covariance"], table["velocity_variance"]
    table["place"] += table["velocity"] * seconds
    table["place_variance"] += seconds * (2 * covariance + seconds * (variance + noise / 3))
    covariance += seconds * (variance + noise / 2)
    variance += noise
    table["hidden"] += seconds


def _match(table: Table, seen: Sightings) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The pairs of a track and a sighting with the greatest total score (the Hungarian method)."""
    # Importing SciPy would delay a first count, which has no use for it.
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    squares = cdist(as_points(seen.place), as_points(table["place"]), "sqeuclidean")
    near = (squares < 16 * (table["place_variance"] + 2 * PLACE_NOISE**2)).ravel().nonzero()[0]
    columns, rows = np.unravel_index(near, squares.shape)
    track, sighting = table.take(rows), seen.at(columns)
    variance = track["place_variance"] + sighting.place_variance
    surprise = np.abs(sighting.velocity - track["velocity"]) ** 2
    surprise /= 3 * (track["velocity_variance"] + sighting.velocity_variance)
    unlike = 1 + np.abs(sighting.shades - track["shades"]) / SHADE
    cost = np.log(variance * unlike / (sighting.weight * track["strength"]))
    cost += squares.take(near) / (2 * variance)
    cost += FLOW_WEIGHT * np.log1p(surprise)  # Student's t, since the flow is at times far off
    costs = np.zeros(squares.shape)
    costs.put(near, np.minimum(cost - MATCH, 0))
    columns, rows = linear_sum_assignment(costs)
    is_match = costs[columns, rows] < 0
    return rows[is_match], columns[is_match]


def _is_cut(
    table: Table, seen: Sightings, matched: Table, found: Sightings, seconds: float
) -> bool:
    """Whether most clear people have vanished at once, and others have appeared elsewhere."""
    reach = CUT_REACH + 0.5 * seconds * np.abs(matched["velocity"])
    # One who has just turned round is nearer to where they were than to where they were expected.
    expected, last = np.abs(matched["place"] - found.place), np.abs(matched["head"] - found.place)
    fits = np.minimum(expected, last) < reach
    return _are_few(fits & (found.weight > 0.5), seen.weight > 0.5) and _are_few(
        fits & _were_clear(matched, seconds), _were_clear(table, seconds)
    )


def _are_few(some: NDArray[np.bool_], everyone: NDArray[np.bool_]) -> bool:
    return bool(np.count_nonzero(some) < CUT_FRACTION * np.count_nonzero(everyone))


def _were_clear(table: Table, seconds: float) -> NDArray[np.bool_]:
    return np.asarray((table["hidden"] <= seconds) & (table["strength"] > 0.5))


def _corrected(table: Table, seen: Sightings, seconds: float) -> Table:
    """The Kalman update, first by the flow and then by the place."""
    place, velocity = (table[name] for name in ("place", "velocity"))
    of_place, of_velocity = (table[name] for name in ("place_variance", "velocity_variance"))
    covariance = table["covariance"]

    def update(own: Any, other: Any, variances: tuple[Any, Any], error: Places, noise: Any) -> None:
        own_variance, other_variance = variances
        total = own_variance + noise
        gain, other_gain = own_variance / total, covariance / total
        own += gain * error
        other += other_gain * error
        other_variance -= other_gain * covariance
        np.multiply(other_gain, noise, out=covariance)
        np.multiply(gain, noise, out=own_variance)

    error, noise = seen.velocity - velocity, seen.velocity_variance
    # If the flow and the place are off in the same direction, the person has turned or stopped.
    agreement = (error * (seen.place - place).conj()).real - TURN_FLOOR * np.sqrt(noise)
    of_velocity += TURN * seen.weight**2 * np.maximum(agreement, 0) * (noise < UNKNOWN)
    outlying = 1 + np.abs(error) ** 2 / (3 * (of_velocity + noise))
    update(velocity, place, (of_velocity, of_place), error, noise * outlying)
    update(place, velocity, (of_place, of_velocity), seen.place - place, seen.place_variance)

    table["head"] = place + (seen.place - place) * (PLACE_NOISE**2 / seen.place_variance) ** 2
    table["hidden"] = 0
    evidence, rate = seen.weight * seconds, -math.expm1(-seconds / MEMORY)
    table["evidence"] += evidence
    table["strength"] += rate * (seen.weight - table["strength"])
    table["shades"] += rate * (seen.shades - table["shades"])
    # A young track's weight is the plain mean of its few sightings.
    rates = np.maximum(rate, evidence / table["evidence"])
    table["weight"] += rates * (seen.weight - table["weight"])
    return table
