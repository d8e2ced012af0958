"""Errors of counts. MSE is the mean square; RMSE is its root."""

from collections.abc import Sequence

import torch
from torchmetrics import MeanAbsoluteError, MeanMetric, MeanSquaredError, MetricCollection


class Bias(MeanMetric):
    """The mean of count minus truth."""

    def update(self, counts: torch.Tensor, truth: torch.Tensor) -> None:  # type: ignore[override]
        super().update(counts - truth)


def count_metrics(prefix: str = "") -> MetricCollection:
    return MetricCollection(
        {
            "mae": MeanAbsoluteError(),
            "mse": MeanSquaredError(),
            "rmse": MeanSquaredError(squared=False),
            "bias": Bias(),
        },
        prefix=prefix,
        compute_groups=False,
    )


def score(counts: Sequence[float], truth: Sequence[float]) -> dict[str, float]:
    """The metrics of this process's own frames, whatever other ranks there are."""
    pair = torch.tensor([counts, truth], dtype=torch.float64)
    return {name: value.item() for name, value in count_metrics()(*pair).items()}
