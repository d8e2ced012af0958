"""Ask a model about a frame: how busy it is, and where heads may be."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crowdnet.errors import FrameError
from crowdnet.inference.counter import Counter, Result
from crowdnet.inference.points import Points
from crowdnet.media.geometry import CELL, Picture, Size
from crowdnet.media.status import Status

Peak = tuple[float, float, float, float]
"""x and y in pixels, and the people seen there at the model's own size and at a larger one."""

ENLARGEMENT = 1.75
FAINTEST, SURE = 0.12, 0.45
"""The people in a peak below which it is never proposed, and from which it is at first."""
FEW = 8
"""So few people may be close to the camera."""


def reach(size: Size) -> float:
    """How near two points must be, in pixels, to mark the same head."""
    return min(size) / 48


def paired(ones: Points, others: Points, within: float) -> NDArray[np.intp]:
    """For each of `ones`, the index of its partner among `others`, or -1. Nearest pairs first."""
    partners = np.full(len(ones), -1)
    if len(ones) and len(others):
        gaps, near = KDTree(others).query(ones, k=[1, 2, 3], distance_upper_bound=within)
        taken = set()
        for flat in np.argsort(gaps, axis=None)[: np.isfinite(gaps).sum()].tolist():
            if partners[flat // 3] < 0 and near.flat[flat] not in taken:
                partners[flat // 3] = near.flat[flat]
                taken.add(near.flat[flat])
    return partners


class Spotter:
    """Uses a trained model on the view that it knows, and the ready model on any other."""

    def __init__(self, trained: Path | None = None) -> None:
        self.ready = Counter()
        self.trained = Counter(trained) if trained else None
        self.name = trained.parent.name if trained else ""
        description = self.ready.model.description
        side = round(ENLARGEMENT * description.short_side / CELL) * CELL
        self.enlarged = self.ready.for_view(None, self.ready.mounting)
        self.enlarged.model = replace(
            self.ready.model, description=replace(description, short_side=side)
        )

    def count(self, picture: Picture) -> Result:
        return self._by_trained(picture) or self.ready(picture)

    def peaks(self, picture: Picture) -> list[Peak]:
        """Far people show only in an enlarged frame, and its mirror image is a second opinion.

        A trained model has chosen its size for this view, so one look is enough.
        """
        if result := self._by_trained(picture):
            looks = [_look(result, picture.size)] * 3
        else:
            mirrored = replace(picture, pixels=np.ascontiguousarray(picture.pixels[:, ::-1]))
            result = self.ready(picture)
            others = map(self.enlarged, (picture, mirrored))
            looks = [_look(each, picture.size) for each in (result, *others)]
            looks[2][:, 0] = picture.size[0] - looks[2][:, 0]
        places, people = _merged(looks, reach(picture.size))
        table = np.column_stack([places.round(1), people[:, 0], people[:, 1:].mean(axis=1)])
        kept = table[table[:, 2:].mean(axis=1) >= FAINTEST]
        if result.points is not None and result.count < FEW:
            kept = with_counted(kept, result.points.round(1), reach(picture.size))
        return [(x, y, own, enlarged) for x, y, own, enlarged in kept.round(2).tolist()]

    def _by_trained(self, picture: Picture) -> Result | None:
        with suppress(FrameError):
            if self.trained and self.trained.model.has_density:
                result = self.trained(picture)
                return None if result.status is Status.MOVED else result
        return None


def with_counted(peaks: NDArray[np.float64], counted: Points, within: float) -> NDArray[np.float64]:
    """Add a sure peak for each of the `counted` points that the sure ones fall short of.

    A head that fills many cells gives several faint peaks, and none at all when it is enlarged.
    """
    is_sure = peaks[:, 2:].mean(axis=1) > SURE
    gaps = KDTree(peaks[is_sure, :2]).query(counted)[0]
    farthest = np.argsort(-gaps)[: max(0, len(counted) - is_sure.sum())]
    added = counted[farthest[gaps[farthest] > within]]
    apart = KDTree(added).query(peaks[:, :2])[0] > within
    return np.vstack([peaks[apart], np.column_stack([added, np.full((len(added), 2), 2 * SURE)])])


def _look(result: Result, size: Size) -> NDArray[np.float64]:
    """(peaks, 3): x, y and people. A peak that stands for several is split."""
    if result.heads is None or math.isnan(result.count):
        return np.zeros((0, 3))
    peaks = result.heads.peaks
    parts = np.where(peaks.people < FAINTEST / 2, 0, np.maximum(1, peaks.people.round()))
    places, peak, _ = peaks.split(parts.astype(np.intp))
    points = result.heads.on_frame(places).clip(0.001, 0.999) * size
    return np.column_stack([points, peaks.people[peak] / parts[peak]])


def _merged(looks: list[NDArray[np.float64]], within: float) -> tuple[Points, NDArray[np.float64]]:
    """The places that any look found, and (places, looks) of the people that each saw there."""
    places, people = np.zeros((0, 2)), np.zeros((0, len(looks)))
    for column, look in enumerate(looks):
        partners = paired(look[:, :2], places, within)
        new = partners < 0
        partners[new] = len(places) + np.arange(new.sum())
        places = np.vstack([places, look[new, :2]])
        people = np.vstack([people, np.zeros((new.sum(), len(looks)))])
        people[partners, column] = look[:, 2]
        share = look[:, 2:] / people[partners].sum(axis=1, keepdims=True)
        places[partners] += share * (look[:, :2] - places[partners])
    return places, people
