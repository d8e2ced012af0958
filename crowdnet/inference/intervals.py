"""How sure a count is: its label distribution and 90% interval."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.9
_T = TypeVar("_T", bound=Any)


def unit_variance(count: _T) -> _T:
    """How the squared error grows with the count, up to a model's own factor, its spread.

    Misses that are independent add up like a Poisson count. Those with a common cause, such as
    the light, grow with the count itself. A floor keeps an empty frame from being certain.
    """
    variance: _T = 0.25 + count + count * count / 50
    return variance


def label_distribution(count: float, spread: float) -> NDArray[np.float64]:
    """The probability of 0, 1, 2, ... people, up to where it has died away."""
    deviation = spread * unit_variance(count) ** 0.5
    logits = -0.5 * ((np.arange(int(count + 5 * deviation) + 2) - count) / deviation) ** 2
    weights: NDArray[np.float64] = np.exp(logits - logits.max())
    weights /= weights.sum()
    return weights


def interval(count: float, distribution: NDArray[np.float64]) -> tuple[float, float]:
    """The distribution's 5% and 95% quantiles, stretched to the count if that lies outside."""
    low, high = np.searchsorted(distribution.cumsum(), [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
    return min(float(low), count), max(float(high), count)
