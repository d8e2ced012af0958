"""Ridge regression, plain and through cumulative attributes."""

import torch
from torch import Tensor

from crowdnet.classic.fixed import HeadSolver
from crowdnet.data.splits import fold_numbers
from crowdnet.model.heads import Head
from crowdnet.training.module import History
from crowdnet.training.solver import Task

PENALTIES = torch.logspace(-7, 1, 17, dtype=torch.float64)
"""Tried, as shares of the training vectors' summed square."""


def ridge(inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Fit (frames, size) to (frames, outputs). Returns the weights (size, outputs) and biases.

    The penalty is the best on five runs of frames, held out in turn.
    """
    inputs, targets = inputs.double(), targets.double()
    penalties = PENALTIES * (inputs - inputs.mean(dim=0)).square().sum().clamp(min=1e-12)
    fold, errors = torch.from_numpy(fold_numbers(len(inputs), 5)), torch.zeros_like(penalties)
    for held in (fold == number for number in fold.unique()):
        for place, (weights, biases) in enumerate(_path(inputs[~held], targets[~held], penalties)):
            errors[place] += (inputs[held] @ weights + biases - targets[held]).square().sum()
    return _path(inputs, targets, penalties[errors.argmin()][None])[0]


def _path(inputs: Tensor, targets: Tensor, penalties: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The solutions for several penalties, from one decomposition of the smaller Gram matrix."""
    mean_in, mean_out = inputs.mean(dim=0), targets.mean(dim=0)
    inputs, targets = inputs - mean_in, targets - mean_out
    wide = inputs.shape[1] > len(inputs)
    values, axes = torch.linalg.eigh(inputs @ inputs.T if wide else inputs.T @ inputs)
    turned = axes.T @ (targets if wide else inputs.T @ targets)
    solved = [axes @ (turned / (values[:, None] + penalty)) for penalty in penalties]
    weights = [inputs.T @ solution if wide else solution for solution in solved]
    return [(each, mean_out - mean_in @ each) for each in weights]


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
