"""Errors of counts. MSE is the mean square; RMSE is its root; bias is count minus truth."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


def score(counts: ArrayLike, truth: ArrayLike) -> dict[str, float]:
    errors = np.asarray(counts, float) - np.asarray(truth, float)
    mae, mse = float(np.abs(errors).mean()), float(np.square(errors).mean())
    return {"mae": mae, "mse": mse, "rmse": mse**0.5, "bias": float(errors.mean())}


def usual_error(errors: ArrayLike) -> int:
    """The fewest whole people that the count is within, in at least 4 frames of 5."""
    return max(1, math.ceil(np.quantile(np.abs(errors), 0.8, method="inverted_cdf")))


class Progress(NamedTuple):
    """The usual errors of the first weights and of the final ones, on the held-out frames."""

    before: int
    after: int
    on_other_frames: bool
    """Whether the report is of test frames, whose errors do not compare with these."""

    @classmethod
    def of(
        cls, before: ArrayLike, after: ArrayLike, truth: ArrayLike, on_other_frames: bool
    ) -> Progress:
        first, final = (usual_error(np.subtract(counts, truth)) for counts in (before, after))
        return cls(first, final, on_other_frames)


def verdict(within: int, progress: Progress | None) -> str:
    """Say in one plain sentence how good a model is."""
    said = f"Usually within {within} {'person' if within == 1 else 'people'}"
    if progress is None:
        return f"{said}."
    if progress.on_other_frames:
        said += f". On held-out frames, within {progress.after}"
    return f"{said}; before training, within {progress.before}."
