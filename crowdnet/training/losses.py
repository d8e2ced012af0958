"""Losses, one value a sample: on the count, and on the cells where there are points."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crowdnet.errors import InputError
from crowdnet.model.heads import Head, Prediction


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


class CellLoss(nn.Module):
    """Poisson deviance between maps, on single cells and on blocks of them.

    It is least at the expected count, where L1 is least at the median, which for sparse
    cells is too low.
    """

    levels = ((1, 1.0), (2, 0.5), (7, 0.5))

    def forward(self, density: Tensor, target: Tensor) -> Tensor:
        pair = torch.stack([density, target], dim=1)
        total = density.new_zeros(len(density))
        for side, weight in self.levels:
            blocks = F.avg_pool2d(pair, side, ceil_mode=True, divisor_override=1) + 1e-4
            rate, seen = blocks.unbind(dim=1)
            total = total + weight * (rate - seen + seen * (seen / rate).log()).sum(dim=(1, 2))
        # Dense crops would drown sparse ones. Weighting by the truth would bias the count low.
        return total * (1 + density.detach().sum(dim=(1, 2)) / 10).rsqrt()
