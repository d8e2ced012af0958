"""Encoders: from an attribute map to one vector a frame."""

from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crowdnet.errors import InputError
from crowdnet.media.geometry import CELL
from crowdnet.model.pooling import LocalityAwarePooling, area_resize


class Encoder(nn.Module):
    """(batch, attributes, height, width) -> (batch, output_size)

    `region`, (batch, rows, columns) at any resolution, is the share of each place that counts.
    """

    output_size: int
    additive = False
    """Whether the vector is a sum over cells, so that a linear head splits into cells too."""
    reads_pixels = False
    """Whether it takes a grey frame of one fixed view, in place of an attribute map."""

    def forward(self, attributes: Tensor, region: Tensor | None = None) -> Tensor:
        raise NotImplementedError


class CellEncoder(Encoder):
    """An encoder of locality-aware descriptors, whitened by PCA."""

    def __init__(
        self,
        attributes: int,
        stride: int,
        subcells: int = 2,
        grid: int | None = None,
        root: bool = True,
        components: int | None = None,
    ) -> None:
        super().__init__()
        if not grid and (CELL // stride) % subcells:
            raise InputError(f"encoder.subcells must divide {CELL // stride}; or set encoder.grid")
        self.pooling = LocalityAwarePooling(CELL // stride, subcells, grid, root)
        inputs = subcells**2 * attributes
        self.size = min(components or inputs, inputs)
        self.whitening = nn.Linear(inputs, self.size).requires_grad_(False)

    def describe(self, attributes: Tensor) -> Tensor:
        """-> (batch, rows, columns, size)"""
        descriptors: Tensor = self.whitening(self.pooling(attributes))
        return descriptors

    def cell_terms(self, attributes: Tensor, weight: Tensor) -> Tensor:
        """Split `weight . vector` into one term a cell: -> (batch, rows, columns)."""
        raise NotImplementedError


class WeightedVLAD(CellEncoder):
    """Sum each word's residuals, softly assigned (Sheng et al., section III-C).

    v_k = sum_i a_ik (x_i - b_k), where a_i is a softmax over the `kappa` largest assignment
    logits. As in NetVLAD, the logits are a linear layer that starts as -beta |x_i - b_k|^2 and
    then trains apart from the words. `kappa = 1` is plain VLAD.
    """

    def __init__(
        self,
        attributes: int,
        stride: int,
        words: int = 100,
        kappa: int = 10,
        normalise: bool = False,
        subcells: int = 2,
        grid: int | None = None,
        root: bool = True,
        components: int | None = None,
    ) -> None:
        super().__init__(attributes, stride, subcells, grid, root, components)
        if not 1 <= kappa <= words:
            raise InputError(f"encoder.kappa must be from 1 to encoder.words ({words}): {kappa}")
        self.kappa, self.additive, self.output_size = kappa, not normalise, words * self.size
        self.words = nn.Parameter(torch.randn(words, self.size))
        self.assignment = nn.Linear(self.size, words)

    @torch.no_grad()
    def set_words(self, words: Tensor, beta: float) -> None:
        self.words.copy_(words)
        self.assignment.weight.copy_(2 * beta * words)
        self.assignment.bias.copy_(-beta * words.square().sum(dim=1))

    def forward(self, attributes: Tensor, region: Tensor | None = None) -> Tensor:
        descriptors = self.describe(attributes)
        logits = self.assignment(descriptors)
        largest, nearest = logits.topk(self.kappa)
        weights = torch.zeros_like(logits).scatter(-1, nearest, largest.softmax(dim=-1))
        weights = masked(weights.permute(0, 3, 1, 2), region).flatten(2)
        sums = weights @ descriptors.flatten(1, 2) - weights.sum(dim=2, keepdim=True) * self.words
        if self.additive:
            return sums.flatten(1)
        return F.normalize(sums.flatten(1), dim=1)

    def cell_terms(self, attributes: Tensor, weight: Tensor) -> Tensor:
        descriptors, weight = self.describe(attributes), weight.view_as(self.words)
        largest, nearest = self.assignment(descriptors).topk(self.kappa)
        by_word = F.linear(descriptors, weight, -(weight * self.words).sum(dim=1))
        terms: Tensor = (largest.softmax(dim=-1) * by_word.gather(-1, nearest)).sum(dim=-1)
        return terms


class CellSum(CellEncoder):
    """The descriptors' plain sum. Under a linear head it is one linear layer on every cell."""

    additive = True

    def __init__(self, attributes: int, stride: int) -> None:
        super().__init__(attributes, stride)
        self.output_size = self.size

    def forward(self, attributes: Tensor, region: Tensor | None = None) -> Tensor:
        return masked(self.describe(attributes).permute(0, 3, 1, 2), region).sum(dim=(2, 3))

    def cell_terms(self, attributes: Tensor, weight: Tensor) -> Tensor:
        return F.linear(self.describe(attributes), weight).squeeze(-1)


class SpatialPyramid(Encoder):
    """The map's means over grids of `levels` cells a side. One level of 1 is its global mean."""

    def __init__(self, attributes: int, stride: int, levels: Sequence[int] = (1, 2, 4)) -> None:
        super().__init__()
        self.levels = levels
        self.output_size = attributes * sum(level**2 for level in levels)

    def forward(self, attributes: Tensor, region: Tensor | None = None) -> Tensor:
        attributes = masked(attributes, region)
        return torch.cat([area_resize(attributes, n, n).flatten(1) for n in self.levels], dim=1)


class PixelEncoder(Encoder):
    """Hand-crafted features of a grey frame."""

    reads_pixels = True

    def start(self, frames: Iterable[Tensor], region: Tensor | None, depth: Tensor | None) -> None:
        """Learn the view from training frames. `depth` is its perspective map, if known."""


def masked(maps: Tensor, region: Tensor | None) -> Tensor:
    """Weight (batch, channels, height, width) by a region."""
    if region is None:
        return maps
    return maps * area_resize(region, maps.shape[2], maps.shape[3])[:, None]
