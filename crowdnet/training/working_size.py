"""Choose the working size from the data."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from crowdnet.labels.records import Floats, LabelledFrame
from crowdnet.labels.splits import evenly_spaced
from crowdnet.media.geometry import CELL
from crowdnet.model.checkpoint import Model
from crowdnet.training.gain import gain_to
from crowdnet.training.prediction import predict
from crowdnet.training.samples import Framing

FACTORS = (0.6, 0.8, 1.0, 1.23, 1.64)
"""The sizes that are tried, against the one at which the earlier model counts these frames."""
MAX_ENLARGEMENT = 3.1
CHANGE_WEIGHT = 0.35
"""Twice or half the usual side must cut the error by a fifth: the one is four times as slow, and
the other loses small people that tuning would have found."""


def choose_short_side(
    frames: Sequence[LabelledFrame], region: Floats | None, earlier: Model | None
) -> int:
    """The size at which an earlier model follows the labels best; without one, the frames' own."""
    frames = evenly_spaced(frames, 48)
    sizes = np.array([frame.read(CELL).size for frame in frames])
    own = float(np.median(sizes.min(axis=1)))
    if earlier is None:
        return _whole_cells(min(max(own, 320), 768))
    truth = np.array([frame.count for frame in frames])
    fitted = earlier.description.working_size(tuple(sizes[0].tolist()))
    usual = max(earlier.description.short_side, min(fitted))

    def cost(side: int) -> float:
        estimates = predict(earlier.network, Framing(side, region), frames)
        error = _error_after_tuning(np.array([each.count for each in estimates]), truth)
        return float(error * max(side / usual, usual / side) ** CHANGE_WEIGHT)

    sides = [max(_whole_cells(f * usual), 2 * CELL) for f in FACTORS]
    sides = [side for side in sides if side <= MAX_ENLARGEMENT * own] or sides[:1]
    # Training can separate heads that the earlier model could not, if they lie in different cells.
    least = _separating_side(frames, sizes)
    if least:  # points also cure its doubled heads, which make a smaller size look better
        least = max(least, usual)
    least = min(least, max(n for n in sides if n <= max(768, sides[0])))
    return min([side for side in sides if side >= least], key=cost)


def _separating_side(frames: Sequence[LabelledFrame], sizes: np.ndarray) -> float:
    """The short side at which four of five labelled heads are a cell from their nearest."""
    gaps: list[float] = []
    for frame, size in zip(frames, sizes, strict=True):
        if frame.points is not None and len(frame.points) > 1:
            points = frame.points * size / min(size)
            gaps += KDTree(points).query(points, k=2)[0][:, 1].tolist()
    return CELL / max(float(np.quantile(gaps, 0.2)), 1e-6) if gaps else 0


def _error_after_tuning(counts: np.ndarray, truth: np.ndarray) -> float:
    """Tuning corrects a gain. A quarter of the plain MAE is added, since it shows missed people."""
    gain = gain_to(truth, counts)
    return float(np.abs(gain * counts - truth).mean() + np.abs(counts - truth).mean() / 4)


def _whole_cells(side: float) -> int:
    return round(side / CELL) * CELL
