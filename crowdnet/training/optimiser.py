"""Muon (Jordan et al., 2024) for the dense convolutions, and AdamW for the other weights.

torch's Muon takes no convolutions, and timm's always works in bf16, which many CPUs only emulate.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from crowdnet.training.prediction import precision_for

MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of (batch, rows, columns) near 1. Rows must be the fewer."""
    a, b, c = _NEWTON_SCHULZ
    x: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.AdamW):
    """Its steps are scaled to the size of AdamW's (Liu et al., 2025), so one rate serves both."""

    def __init__(self, groups: list[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, weight_decay=weight_decay, fused=True)
        self._step_supports_amp_scaling = False  # fp16 gradients must arrive unscaled

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        self.update()
        return loss

    @torch.no_grad()
    def update(self) -> None:
        for group in self.param_groups:
            self._step_convolutions(group)
        super().step()

    def _step_convolutions(self, group: dict[str, Any]) -> None:
        alike: dict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is None or weight.ndim != 4 or min(weight.shape[:2]) <= 16:
                continue
            gradient, weight.grad = weight.grad, None  # so that AdamW passes it over
            state = self.state[weight]
            if not state:
                state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
            state["momentum"].lerp_(gradient, 1 - MOMENTUM)
            wide = _as_wide_matrix(gradient.lerp(state["momentum"], MOMENTUM))
            alike[wide.shape].append((weight, wide))

        for (_, columns), pairs in alike.items():
            directions = torch.stack([wide for _, wide in pairs])
            if precision_for(directions.device.type) == "bf16-mixed":
                directions = directions.bfloat16()
            for (weight, _), direction in zip(pairs, orthogonalise(directions), strict=True):
                outputs, inputs, height, width = weight.shape
                rows = direction if len(direction) == outputs else direction.T
                change = rows.reshape(outputs, height, width, inputs).permute(0, 3, 1, 2)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(change, alpha=-0.2 * columns**0.5 * group["lr"])


def _as_wide_matrix(filters: Tensor) -> Tensor:
    matrix = filters.permute(0, 2, 3, 1).flatten(1)  # no copy, with channels last
    return matrix if matrix.shape[0] <= matrix.shape[1] else matrix.T
