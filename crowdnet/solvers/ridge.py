"""Ridge regression, plain and through cumulative attributes."""

import torch
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import PredefinedSplit
from torch import Tensor

from crowdnet.labels.splits import fold_numbers
from crowdnet.model.heads import Head
from crowdnet.solvers.head_only import HeadSolver
from crowdnet.solvers.solver import History, Task

PENALTIES = torch.logspace(-7, 1, 17, dtype=torch.float64)
"""The candidates, as multiples of the centred training vectors' sum of squares."""


def ridge(inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Fit (frames, size) to (frames, outputs). Returns the weights (size, outputs) and biases.

    The penalty is chosen by cross-validation on five contiguous folds.
    """
    inputs, axes = inputs.double(), None
    penalties = PENALTIES * (inputs - inputs.mean(dim=0)).square().sum().clamp(min=1e-12)
    if inputs.shape[1] > len(inputs):  # the solution lies in the span of the fewer frames
        axes = torch.linalg.qr(inputs.T).Q
        inputs = inputs @ axes
    folds = PredefinedSplit(fold_numbers(len(inputs), 5))
    search = RidgeCV(penalties.numpy(), cv=folds, scoring="neg_mean_squared_error")
    search.fit(inputs.numpy(), targets.double().numpy())
    weights = torch.from_numpy(search.coef_).reshape(targets.shape[1], -1).T
    return weights if axes is None else axes @ weights, torch.as_tensor(search.intercept_)


class Ridge(HeadSolver):
    head, head_name = Head, "regression"

    def solve(self, head: Head, vectors: Tensor, counts: Tensor, task: Task) -> History:
        weights, bias = self.regress(vectors.double(), counts[:, None])
        head.linear.weight.copy_(weights.T)
        head.linear.bias.copy_(bias)
        return []

    def regress(self, vectors: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        return ridge(vectors, counts)


class CumulativeRidge(Ridge):
    """CA-RR (Chen et al., 2013): regress "at least n people" for each n, then the count from those.

    Both stages are linear, so they fold into one layer.
    """

    def regress(self, vectors: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        first, offsets = ridge(vectors, counts >= torch.arange(1, int(counts.max()) + 2))
        second, bias = ridge(vectors @ first + offsets, counts)
        return first @ second, offsets @ second + bias
