"""IIS-LDL: improved iterative scaling for label distributions (Geng, Yin and Zhou, 2013)."""

from collections.abc import Iterator
from itertools import islice

import torch
import torch.nn.functional as F
from torch import Tensor

from crowdnet.errors import InputError
from crowdnet.model.heads import Head, MaximumEntropy
from crowdnet.model.losses import LabelDistributionLoss
from crowdnet.model.network import CrowdNet
from crowdnet.solvers.head_only import HeadSolver
from crowdnet.solvers.solver import History, Task

MAX_FEATURES = 400
_SERIES = 8
_BIAS_FEATURE = 8.0  # as long as a standardised vector, so that the penalty spares the biases


def iterative_scaling(features: Tensor, targets: Tensor, penalty: float = 0) -> Iterator[Tensor]:
    """Yield ever better theta (labels, size) for p(y | x) proportional to exp(theta_y . x).

    Each lowers sum_i KL(targets_i || p(. | x_i)) + penalty |theta|^2 / 2. With x#_i the sum of
    |x_ik|, it moves every weight by the delta that solves, on its own,

        sum_i p(y | x_i) x_ik exp(delta sign(x_ik) x#_i) + penalty (theta_yk + delta)
            = sum_i targets_iy x_ik.

    Steps are held to |delta x#_i| <= 1. That still lowers the convex bound behind the equation,
    and lets a short power series stand for exp, so no (frames, labels, size) tensor is needed.
    """
    mass = features.abs().sum(dim=1, keepdim=True)
    limit = 1 / mass.max()
    powers = torch.arange(_SERIES + 1)
    # terms[i, n, k] = x_ik (sign(x_ik) x#_i limit)^n / n!
    signed = (features.sign() * mass * limit)[:, None]
    terms = features[:, None] * signed ** powers[:, None] / (powers[:, None] + 1.0).lgamma().exp()
    observed = targets.T @ features
    theta = torch.zeros_like(observed)
    while True:
        predicted = (features @ theta.T).softmax(dim=1)
        series = (predicted.T @ terms.flatten(1)).view(len(theta), _SERIES + 1, -1).unbind(dim=1)
        step = torch.zeros_like(theta)  # delta / limit
        for _ in range(4):  # Newton's method, with the series summed by Horner's rule
            value, slope = series[-1], torch.zeros_like(theta)
            for coefficient in reversed(series[:-1]):
                value, slope = value * step + coefficient, slope * step + value
            excess = value + penalty * (theta + step * limit) - observed
            step = (step - excess / (slope + penalty * limit + 1e-300)).clamp(-1, 1)
        theta = theta + step * limit
        yield theta


class IterativeScaling(HeadSolver):
    head, head_name = MaximumEntropy, "maxent"

    def __init__(self, folds: int, iterations: int, penalty: float) -> None:
        super().__init__(folds)
        self.iterations, self.penalty = iterations, penalty

    def check(self, network: CrowdNet) -> None:
        super().check(network)
        if network.encoder.output_size > MAX_FEATURES:
            raise InputError(
                f"IIS-LDL's steps shrink as features are added, and {network.encoder.output_size} "
                f"is over its limit of {MAX_FEATURES}; use solver=gradient"
            )

    def solve(self, head: Head, vectors: Tensor, counts: Tensor, task: Task) -> History:
        assert isinstance(task.loss, LabelDistributionLoss)
        targets = task.loss.targets(counts, head.linear.out_features).double()
        # IIS updates each weight on its own, so it converges slowly on correlated features.
        # Rotating them to their principal axes changes neither the model nor the penalty.
        axes = torch.linalg.eigh(vectors.double().T @ vectors.double()).eigenvectors
        features = F.pad(vectors.double() @ axes, (0, 1), value=_BIAS_FEATURE)
        history: History = []
        steps = islice(iterative_scaling(features, targets, self.penalty), self.iterations)
        for step, theta in enumerate(steps, 1):
            if step % max(1, self.iterations // 20) == 0:
                divergence = F.kl_div(
                    (features @ theta.T).log_softmax(1), targets, reduction="batchmean"
                )
                history.append({"step": step, "train/loss": divergence.item()})
        head.linear.weight.copy_(theta[:, :-1] @ axes.T)
        head.linear.bias.copy_(theta[:, -1] * _BIAS_FEATURE)
        return history
