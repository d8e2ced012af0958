"""Locality-aware features: from an attribute map to one descriptor a cell."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def area_resize(maps: Tensor, rows: int, columns: int) -> Tensor:
    """Average (..., height, width) over a grid of equal areas, finer or coarser than the map.

    Unlike adaptive pooling, this splits the pixels on a border and exports with free sizes.
    """

    def shares(source: int, target: int) -> Tensor:
        pixel = torch.arange(source, device=maps.device) * target
        bin_ = torch.arange(target, device=maps.device)[:, None] * source
        overlap = torch.minimum(pixel + target, bin_ + source) - torch.maximum(pixel, bin_)
        return overlap.to(maps.dtype).clamp(min=0) / source

    return shares(maps.shape[-2], rows) @ maps @ shares(maps.shape[-1], columns).T


class LocalityAwarePooling(nn.Module):
    """Describe each cell by the mean attributes of its sub-cells (Sheng et al., section III-B).

    (batch, attributes, height, width) -> (batch, rows, columns, subcells**2 * attributes)

    Cells are `cell` map pixels wide, unless `grid` cuts every frame into that many a side.
    Descriptors have unit length: by the square root, or with `root=False` by their L2 norm.
    """

    def __init__(
        self, cell: int = 2, subcells: int = 2, grid: int | None = None, root: bool = True
    ) -> None:
        super().__init__()
        self.cell, self.subcells, self.grid, self.root = cell, subcells, grid, root

    def forward(self, attributes: Tensor) -> Tensor:
        side = self.subcells
        if self.grid:
            attributes = area_resize(attributes, self.grid * side, self.grid * side)
        elif self.cell > side:
            attributes = F.avg_pool2d(attributes, self.cell // side)
        batch, depth, height, width = attributes.shape
        descriptors = (
            attributes.permute(0, 2, 3, 1)
            .reshape(batch, height // side, side, width // side, side * depth)
            .transpose(2, 3)
            .flatten(3)
        )
        if self.root:
            return (descriptors + 1e-6).sqrt() / side  # the root's slope is infinite at 0
        return F.normalize(descriptors, dim=-1)
