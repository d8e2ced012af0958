"""Fit a model's spread to its errors on frames that it did not train on."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from crowdnet.data.records import LabelledFrame
from crowdnet.inference.intervals import LEVEL, unit_variance

MIN_SPREAD = 0.05


def calibrate(frames: Sequence[LabelledFrame], counts: Sequence[float]) -> float:
    """Return the spread. With several scenes it is the worst one's, since a new one may be too."""
    predicted = np.array(counts)
    errors = (predicted - [frame.count for frame in frames]) / np.sqrt(unit_variance(predicted))
    scenes = np.array([frame.scene for frame in frames])
    return max(MIN_SPREAD, *(_spread(errors[scenes == scene]) for scene in set(scenes)))


def _spread(errors: np.ndarray) -> float:
    """The errors' size, widened as Student's t says for how few independent ones there are."""
    # An error lasts for many frames, so n neighbours tell less than n strangers would.
    centred = errors - errors.mean()
    memory = np.clip(centred[1:] @ centred[:-1] / (centred @ centred + 1e-12), 0, 0.9)
    independent = max(3.0, len(errors) * (1 - memory) / (1 + memory))
    tail = (1 + LEVEL) / 2
    widening = stats.t.ppf(tail, independent) / stats.norm.ppf(tail)
    return float(np.sqrt(np.mean(errors**2) * (1 + 1 / independent)) * widening)
