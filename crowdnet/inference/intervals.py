"""How sure a count is: its label distribution and 90% interval."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.9


def unit_variance[T: Any](count: T) -> T:
    """The variance of a count from a model that does not give one, before calibration.

    Misses that are independent add up like a Poisson count. Those with a common cause, such as
    the light, grow with the count itself. A floor keeps an empty frame from being certain.
    """
    variance: T = 0.25 + count + count * count / 50
    return variance


def moved_variance(count: float) -> float:
    """The variance of a count on a view that the model was neither trained nor calibrated on."""
    return (3 + 0.45 * count) ** 2


def label_distribution(count: float, deviation: float) -> NDArray[np.float64]:
    """The probability of 0, 1, 2, ... people, up to where it has died away."""
    logits = -0.5 * ((np.arange(int(count + 5 * deviation) + 2) - count) / deviation) ** 2
    weights: NDArray[np.float64] = np.exp(logits - logits.max())
    weights /= weights.sum()
    return weights


def interval(count: float, distribution: NDArray[np.float64]) -> tuple[float, float]:
    """The distribution's 5% and 95% quantiles, stretched to the count if that lies outside."""
    low, high = np.searchsorted(distribution.cumsum(), [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
    return min(float(low), count), max(float(high), count)
