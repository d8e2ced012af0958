"""Errors of counts. MSE is the mean square; RMSE is its root; bias is count minus truth."""

import numpy as np
from numpy.typing import ArrayLike


def score(counts: ArrayLike, truth: ArrayLike) -> dict[str, float]:
    errors = np.asarray(counts, float) - np.asarray(truth, float)
    mae, mse = float(np.abs(errors).mean()), float(np.square(errors).mean())
    return {"mae": mae, "mse": mse, "rmse": mse**0.5, "bias": float(errors.mean())}
