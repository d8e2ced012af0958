"""Encoders: from an attribute map to one vector a frame, and its terms for each cell."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crowdnet.errors import InputError
from crowdnet.media.geometry import CELL
from crowdnet.model.pooling import LocalityAwarePooling, area_resize


class Cells(NamedTuple):
    """A frame's vector, before it is summed over the cells: v_k = sum_i a_ik (x_i - b_k)."""

    descriptors: Tensor
    """x: (batch, rows, columns, size)"""
    assignments: Tensor
    """a: (batch, rows, columns, words)"""
    words: Tensor
    """b: (words, size)"""
    region: Tensor | None

    def vector(self) -> Tensor:
        """-> (batch, words * size)"""
        weights = masked(self.assignments.permute(0, 3, 1, 2), self.region).flatten(2)
        sums = weights @ self.descriptors.flatten(1, 2)
        return (sums - weights.sum(dim=2, keepdim=True) * self.words).flatten(1)

    def terms(self, weight: Tensor) -> Tensor:
        """Split `weight @ vector` into one term a cell: -> (batch, outputs, rows, columns)."""
        weight = weight.view(-1, *self.words.shape)
        biases = -(weight * self.words).sum(dim=2)
        by_word = F.linear(self.descriptors, weight.flatten(0, 1), biases.flatten())
        by_word = by_word.reshape(*self.assignments.shape[:3], *biases.shape)
        return (by_word * self.assignments[..., None, :]).sum(dim=4).permute(0, 3, 1, 2)


class Encoding(NamedTuple):
    vector: Tensor
    """(batch, output_size)"""
    cells: Cells | None = None
    """The terms of that vector, from an `additive` encoder."""


class Encoder(nn.Module):
    """(batch, attributes, height, width) -> an Encoding

    `region`, (batch, rows, columns) at any resolution, is the share of each place that counts.
    """

    output_size: int
    additive = False
    """Whether the vector is a sum over cells, so that a linear head splits into cells too."""
    reads_pixels = False
    """Whether it takes a grey frame of one fixed view, in place of an attribute map."""

    def forward(self, attributes: Tensor, region: Tensor | None = None) -> Encoding:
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

    def assign(self, descriptors: Tensor) -> tuple[Tensor, Tensor]:
        """Return each cell's share of each word, and the words."""
        raise NotImplementedError

    def forward(self, attributes: Tensor, region: Tensor | None = None) -> Encoding:
        descriptors = self.whitening(self.pooling(attributes))
        cells = Cells(descriptors, *self.assign(descriptors), region)
        vector = cells.vector()
        return Encoding(vector, cells) if self.additive else Encoding(F.normalize(vector, dim=1))


class WeightedVLAD(CellEncoder):
    """Sum each word's residuals, softly assigned (Sheng et al., section III-C).

    v_k = sum_i a_ik (x_i - b_k), where a_i is a softmax over the `kappa` largest assignment
    logits. As in NetVLAD, the logits are a linear layer that starts as -beta |x_i - b_k|^2 and
    then trains apart from the words. `kappa = 1` is plain VLAD, and None takes every word.
    """

    def __init__(
        self,
        attributes: int,
        stride: int,
        words: int = 100,
        kappa: int | None = 10,
        normalise: bool = False,
        **descriptor_options: Any,
    ) -> None:
        super().__init__(attributes, stride, **descriptor_options)
        kappa = words if kappa is None else kappa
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

    def assign(self, descriptors: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.assignment(descriptors)
        if self.kappa == len(self.words):
            return logits.softmax(dim=-1), self.words
        largest, nearest = logits.topk(self.kappa)
        return torch.zeros_like(logits).scatter(-1, nearest, largest.softmax(dim=-1)), self.words


class CellSum(CellEncoder):
    """The descriptors' plain sum. Under a linear head it is one linear layer on every cell."""

    additive = True

    def __init__(self, attributes: int, stride: int) -> None:
        super().__init__(attributes, stride)
        self.output_size = self.size

    def assign(self, descriptors: Tensor) -> tuple[Tensor, Tensor]:
        return torch.ones_like(descriptors[..., :1]), descriptors.new_zeros(1, self.size)


class SpatialPyramid(Encoder):
    """The map's means over grids of `levels` cells a side. One level of 1 is its global mean."""

    def __init__(self, attributes: int, stride: int, levels: Sequence[int] = (1, 2, 4)) -> None:
        super().__init__()
        self.levels = levels
        self.output_size = attributes * sum(level**2 for level in levels)

    def forward(self, attributes: Tensor, region: Tensor | None = None) -> Encoding:
        means = [area_resize(masked(attributes, region), n, n).flatten(1) for n in self.levels]
        return Encoding(torch.cat(means, dim=1))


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
