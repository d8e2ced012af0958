"""Losses, one value a sample: on the count, and on the cells where there are points."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crowdnet.errors import InputError
from crowdnet.media.geometry import CELL
from crowdnet.model.heads import Head, Prediction

POINT_SPREAD = 7.5
"""The least standard deviation of a point, in pixels. It reaches the nearest cells' centres."""


class Batch(NamedTuple):
    """Samples of one size. `region`, `bodies` and `moving` are (batch, rows, columns)."""

    frames: Tensor
    counts: Tensor
    region: Tensor | None = None
    points: Tensor | None = None
    """(batch, people, 3): x, y and the standard deviation in pixels, padded with zeros."""
    bodies: Tensor | None = None
    moving: Tensor | None = None


class LabelDistributionLoss(nn.Module):
    """KL from a distribution peaked at the true count to the head's (Zhang et al., 2015).

    `width` is the target's standard deviation. Under ten people it narrows, so that an empty
    frame teaches zero.
    """

    def __init__(self, shape: str = "gaussian", width: float = 1.5) -> None:
        super().__init__()
        shapes = {"gaussian": _gaussian, "triangular": _triangular}
        if shape not in shapes or width <= 0:
            raise InputError(f"loss.shape is one of {', '.join(shapes)}, and loss.width above 0")
        self.profile, self.width = shapes[shape], width

    def targets(self, truth: Tensor, labels: int) -> Tensor:
        """(batch,) -> (batch, labels), over the counts 0, 1, 2, ..."""
        truth = truth[:, None].clamp(max=labels - 1)
        width = (self.width * (truth / 10).clamp(max=1).sqrt()).clamp(min=0.25)
        weights = self.profile((torch.arange(labels, device=truth.device) - truth) / width)
        return weights / weights.sum(dim=1, keepdim=True)

    def forward(self, head: Head, prediction: Prediction, truth: Tensor) -> Tensor:
        log_predicted = head.logits(prediction, truth).log_softmax(dim=1)
        targets = self.targets(truth, log_predicted.shape[1])
        return F.kl_div(log_predicted, targets, reduction="none").sum(dim=1)


def _gaussian(deviations: Tensor) -> Tensor:
    return (-deviations.square() / 2).exp()


def _triangular(deviations: Tensor) -> Tensor:
    return (1 - deviations.abs() / 6**0.5).clamp(min=0)


class RegressionLoss(nn.Module):
    """Huber loss on the count: squared up to `delta` people, linear beyond."""

    def __init__(self, delta: float = 3.0) -> None:
        super().__init__()
        self.delta = delta

    def forward(self, head: Head, prediction: Prediction, truth: Tensor) -> Tensor:
        return F.smooth_l1_loss(prediction.count, truth, reduction="none", beta=self.delta)


def loss_for(head: Head) -> nn.Module:
    return RegressionLoss() if type(head).logits is Head.logits else LabelDistributionLoss()


class PointLoss(nn.Module):
    """Teach the cells from points: how many heads each holds, and where in it they are.

    The heads are a Poisson process with the network's rate, and a point is its head plus Gaussian
    noise. So a point is shared among the cells by their rate times its kernel (the E step of that
    likelihood), which leaves the network free to put a large head's mass in one cell.

    `phantom_weight` adds a penalty on the gate's false positives.
    """

    levels = ((1, 1.0), (2, 0.5), (7, 0.5))
    """The side of a block of cells, and the weight of its deviance."""
    offset_weight, body_weight, gate_weight = 0.5, 0.015, 0.3
    few = 4

    def __init__(self, phantom_weight: float = 0.0) -> None:
        super().__init__()
        self.phantom_weight = phantom_weight

    def forward(self, prediction: Prediction, batch: Batch) -> Tensor:
        rate = prediction.rate
        assert rate is not None
        assert batch.points is not None
        with torch.autocast(rate.device.type, enabled=False):
            people, exact, offsets = assign(batch.points, rate.detach(), batch.region)
        total = sum(weight * deviance(rate, people, side) for side, weight in self.levels)
        if prediction.offsets is not None:
            errors = F.smooth_l1_loss(prediction.offsets, offsets, reduction="none", beta=0.2)
            total = total + self.offset_weight * (exact * errors.sum(dim=1)).sum(dim=(1, 2))
        if prediction.bodies is not None and batch.bodies is not None:
            errors = F.binary_cross_entropy_with_logits(
                prediction.bodies,
                batch.bodies.clamp(min=0),
                batch.bodies.ge(0).float(),
                reduction="none",
            )
            total = total + self.body_weight * errors.sum(dim=(1, 2))
        if prediction.variance is not None and prediction.density is not None:
            # L1 is least at the median, so it teaches the gate whole people where they are few.
            excess = _blocks((prediction.density - people)[:, None], 12).flatten(1)
            by_block = (excess.abs() / 2 + self.phantom_weight * excess.relu()).sum(dim=1)
            # Among many people the median of a block is too low, so only their total is judged.
            few = 1 / (1 + (batch.counts / self.few).square())
            total = total + self.gate_weight * (excess.sum(dim=1).abs() + few * by_block)
        return total * _balance(rate)


def anchor_loss(rate: Tensor, start: Tensor, moving: Tensor) -> Tensor:
    """Penalise people that the starting model's map lacks, in cells where nothing moves.

    A count does not say where people are, so a network that learns from counts alone could reach
    it by counting a still object. It stays free to find people who move, and to drop false ones.
    """
    excess = _blocks(((1 - moving) * (rate - start))[:, None], 2)
    return excess.relu().sum(dim=(1, 2, 3)) * _balance(rate)


def assign(points: Tensor, rate: Tensor, region: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    """Share each of a Batch's points among the cells, so that it adds up to one.

    Returns each cell's people, the same weighted by how exact their points are, and the mean
    offset of those points from the cell's centre.
    """
    x, y, spread = (points / CELL)[..., None].unbind(dim=2)
    real, spread = spread > 0, spread.clamp(min=POINT_SPREAD / CELL)
    to_x, to_y = (
        place - torch.arange(0.5, length, device=rate.device)
        for place, length in ((x, rate.shape[2]), (y, rate.shape[1]))
    )
    across, down = ((-0.5 * (to / spread).square()).exp() for to in (to_x, to_y))
    # The floor lets the kernel alone share out a point where the rate is still zero.
    prior = rate + 0.003 * (1 if region is None else region)
    across = real * across / ((down @ prior) * across).sum(dim=2, keepdim=True).clamp(min=1e-20)
    people = prior * (down.mT @ across)
    across = across * (POINT_SPREAD / CELL / spread).square()
    exact = down.mT @ across
    offsets = torch.stack([down.mT @ (across * to_x), (down * to_y).mT @ across], dim=1)
    return people, prior * exact, offsets / exact[:, None].clamp(min=1e-20)


def deviance(rate: Tensor, people: Tensor, side: int) -> Tensor:
    """Poisson deviance between maps, on blocks of `side` cells.

    It is least at the expected count, where L1 is least at the median, which for sparse cells is
    too low.
    """
    rate, people = (_blocks(torch.stack([rate, people], dim=1), side) + 1e-5).unbind(dim=1)
    return (rate - people + people * (people / rate).log()).sum(dim=(1, 2))


def _balance(rate: Tensor) -> Tensor:
    """Down-weight dense samples by their predicted count. The true one would bias counts low."""
    return (1 + rate.detach().sum(dim=(1, 2)) / 2).rsqrt()


def _blocks(maps: Tensor, side: int) -> Tensor:
    return F.avg_pool2d(maps, side, ceil_mode=True, divisor_override=1)
