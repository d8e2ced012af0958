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


def held_out_gain(frames: Sequence[LabelledFrame], counts: Sequence[float]) -> float:
    """The factor that removes as much of the bias as stands out from chance.

    A network is surer of the people that it trained on than of new ones, so it counts new frames
    low, and the more so the fewer frames it had.
    """
    errors = np.array(counts) - [frame.count for frame in frames]
    bias, chance = errors.mean(), errors.var() / _independent(errors)
    certain = bias * max(0, 1 - chance / (bias**2 + 1e-12))
    return float(np.clip(1 - certain / (np.mean(counts) + 1e-6), 0.75, 1.33))


def _independent(errors: np.ndarray) -> float:
    """An error lasts for many frames, so n neighbours tell less than n strangers would."""
    centred = errors - errors.mean()
    memory = np.clip(centred[1:] @ centred[:-1] / (centred @ centred + 1e-12), 0, 0.9)
    return float(max(3.0, len(errors) * (1 - memory) / (1 + memory)))


def _spread(errors: np.ndarray) -> float:
    """The errors' size, widened as Student's t says for how few independent ones there are."""
    independent = _independent(errors)
    tail = (1 + LEVEL) / 2
    widening = stats.t.ppf(tail, independent) / stats.norm.ppf(tail)
    return float(np.sqrt(np.mean(errors**2) * (1 + 1 / independent)) * widening)
