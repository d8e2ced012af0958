"""Heads: from a frame's vector, or its cells, to a count and a label distribution."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crowdnet.inference.intervals import unit_variance
from crowdnet.model.encoders import Cells, Encoding, masked
from crowdnet.model.gate import Gate

LEAST_VARIANCE = 0.03
"""A floor, since even a frame that looks empty may hide someone."""


class Prediction(NamedTuple):
    count: Tensor  # type: ignore[assignment]
    """(batch,)"""
    density: Tensor | None = None
    """(batch, rows, columns): people in each cell, where the model splits by cell."""
    logits: Tensor | None = None
    """(batch, counts), where the head has one for each count."""
    variance: Tensor | None = None
    """(batch,): of the label distribution, before calibration, where the head has a gate."""
    rate: Tensor | None = None
    """(batch, rows, columns): the expected people in each cell, before the gate."""
    offsets: Tensor | None = None
    """(batch, 2, rows, columns): x and y from each cell's centre to its head, in cells."""
    bodies: Tensor | None = None
    """(batch, rows, columns): the logit that a cell shows a part of someone."""


class Head(nn.Module):
    """An Encoding -> a Prediction, by one linear layer. `regression` uses it as it is.

    A `gated` head also finds where in each cell its head is and which cells show bodies, and
    passes the cells through a Gate.
    """

    splits_by_cell = True
    """Whether it gives a map from an Encoding's cells. If not, it is handed only a vector."""
    centre: Tensor
    scale: Tensor
    """Multiplies a whole-frame vector; or, in a model that splits by cell, each cell's count."""

    def __init__(self, inputs: int, outputs: int = 1, gated: bool = False) -> None:
        super().__init__()
        self.linear = _small_linear(inputs, outputs)
        self.locator = _small_linear(inputs, 3) if gated else None
        self.gate = Gate() if gated else None
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(()))

    def standardise(self, vectors: Tensor) -> Tensor:
        return (vectors - self.centre) * self.scale

    @torch.no_grad()
    def start(self, vectors: Tensor, counts: Tensor) -> None:
        """Centre whole-frame vectors, give them one length, and begin at the mean count."""
        self.centre.copy_(vectors.mean(dim=0))
        length = (vectors - self.centre).square().sum(dim=1).mean().sqrt()
        self.scale.copy_(8 / length.clamp(min=1e-3))
        self.linear.bias.fill_(counts.mean())

    def forward(self, encoding: Encoding) -> Prediction:
        if encoding.cells is not None:
            return self._by_cell(encoding.cells)
        return Prediction(self.linear(self.standardise(encoding.vector)).squeeze(1).clamp(min=0))

    def _by_cell(self, cells: Cells) -> Prediction:
        layers = [layer for layer in (self.linear, self.locator) if layer is not None]
        terms = cells.terms(torch.cat([layer.weight for layer in layers]))
        terms = terms + torch.cat([layer.bias for layer in layers])[:, None, None]
        rate = masked(F.softplus(terms[:, :1]), cells.region)
        if self.gate is None:
            density = self.scale * rate[:, 0]
            return Prediction(density.sum(dim=(1, 2)), density, rate=rate[:, 0])
        offsets, bodies = terms[:, 1:3], terms[:, 3:]
        factors = self.gate(rate.detach(), bodies.detach())
        density = self.scale * (rate * factors[:, :1])[:, 0]
        # Detached, or the network would learn to count high for the sake of a wider distribution.
        independent, shared = (rate.detach() * factors[:, 1:]).sum(dim=(2, 3)).unbind(dim=1)
        variance = LEAST_VARIANCE + independent + shared.square() / 50
        count = density.sum(dim=(1, 2))
        return Prediction(count, density, None, variance, rate[:, 0], offsets, bodies[:, 0])

    def logits(self, prediction: Prediction, truth: Tensor) -> Tensor:
        """(batch, counts) over 0, 1, 2, ..., for heads with a label distribution."""
        raise NotImplementedError


def _small_linear(inputs: int, outputs: int) -> nn.Linear:
    linear = nn.Linear(inputs, outputs)
    # Small, not zero: from zero, no gradient would reach the earlier stages at first.
    nn.init.normal_(linear.weight, std=1e-3)
    return linear


class LabelDistribution(Head):
    """A Gaussian over whole counts y: a softmax of -(y - count)^2 / (2 variance)."""

    def __init__(self, inputs: int, gated: bool = False) -> None:
        super().__init__(inputs, gated=gated)
        self.log_spread = nn.Parameter(torch.tensor(math.log(0.6)))

    def logits(self, prediction: Prediction, truth: Tensor) -> Tensor:
        count = prediction.count[:, None]
        unit = prediction.variance
        variance = (2 * self.log_spread).exp() * (
            unit_variance(count.detach()) if unit is None else unit[:, None]
        )
        reach = (torch.maximum(count, truth[:, None]) + 6 * variance.sqrt()).max().detach()
        # A count that has diverged must reach the loss, and not exhaust the memory first.
        labels = torch.arange(int(reach.nan_to_num().clamp(max=1e6)) + 16, device=count.device)
        logits: Tensor = -(labels - count).square() / (2 * variance)
        return logits


class MaximumEntropy(Head):
    """p(y | x) proportional to exp(theta_y . x); the count is its mean (Zhang et al.)."""

    splits_by_cell = False
    labels: Tensor

    def __init__(self, inputs: int, max_count: int) -> None:
        super().__init__(inputs, max_count + 1)
        self.register_buffer("labels", torch.arange(max_count + 1.0), persistent=False)

    @torch.no_grad()
    def start(self, vectors: Tensor, counts: Tensor) -> None:
        super().start(vectors, counts)
        variance = counts.var(correction=0) + 1
        self.linear.bias.copy_((-(self.labels - counts.mean()).square() / (2 * variance)).clamp(-8))

    def forward(self, encoding: Encoding) -> Prediction:
        logits = self.linear(self.standardise(encoding.vector))
        return Prediction((logits.softmax(dim=1) * self.labels).sum(dim=1), logits=logits)

    def logits(self, prediction: Prediction, truth: Tensor) -> Tensor:
        assert prediction.logits is not None
        return prediction.logits
