"""Hand-crafted features. They are written in torch so that they export like any other model."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from crowdnet.errors import InputError
from crowdnet.model.backbones import Backbone, luma
from crowdnet.model.encoders import Encoding, PixelEncoder, masked
from crowdnet.model.pooling import area_resize

ORIENTATIONS = 6
GREY_LEVELS = 8
OFFSETS = ((0, 1), (1, 1), (1, 0), (1, -1))


class Grey(Backbone):
    """(batch, 3, height, width) -> (batch, 1, height, width)"""

    stride = 1

    def __init__(self) -> None:
        super().__init__(attributes=1)

    def forward(self, frames: Tensor) -> Tensor:
        # Whole grey levels, so that thresholds do not depend on how a runtime rounds.
        return (luma(frames) * 255 + 0.5005).floor() / 255


class Handcrafted(PixelEncoder):
    """The 29 segment, edge and texture features of Chan et al. (2008), standardised.

    The segment is what differs from the training frames' median. Areas are weighted by the
    perspective map, and lengths by its root.
    """

    output_size = 3 + ORIENTATIONS + 2 + ORIENTATIONS + 3 * len(OFFSETS)
    background: Tensor
    weights: Tensor
    centre: Tensor
    scale: Tensor

    def __init__(
        self,
        attributes: int,
        stride: int,
        foreground: float = 0.08,
        edge: float = 0.04,
        heights: Sequence[Sequence[float]] | None = None,
    ) -> None:
        super().__init__()
        self.foreground, self.edge, self.heights = foreground, edge, heights
        for name in ("background", "weights", "centre", "scale"):
            self.register_buffer(name, torch.zeros(0))
        self.register_load_state_dict_pre_hook(_take_stored_shapes)

    def start(self, frames: Iterable[Tensor], region: Tensor | None, depth: Tensor | None) -> None:
        stack = torch.cat(list(frames))
        self.background = _smooth(stack.median(dim=0, keepdim=True).values, 3)
        if self.heights is not None:
            depth = from_heights(self.heights, stack.shape[2])
        if depth is None:
            raise InputError(
                "this data set has no perspective map; give a person's height at two rows, as "
                'shares of the frame\'s height: "encoder.heights=[[0.2,0.08],[0.9,0.3]]"'
            )
        self.weights = area_resize(depth, stack.shape[2], stack.shape[3])
        features = torch.cat([self.features(frame[None], region) for frame in stack])
        self.centre, self.scale = features.mean(dim=0), features.std(dim=0).clamp(min=1e-3)

    def forward(self, attributes: Tensor, region: Tensor | None = None) -> Encoding:
        return Encoding((self.features(attributes, region) - self.centre) / self.scale)

    def features(self, grey: Tensor, region: Tensor | None) -> Tensor:
        smooth = _smooth(grey, 3)
        differs = ((smooth - self.background).abs() > self.foreground).float()
        segment = (masked(_smooth(differs, 5), region) > 0.5).float()
        lengths = self.weights.sqrt()

        area = (segment * self.weights).sum(dim=(2, 3))
        outline = segment * F.max_pool2d(1 - segment, 3, 1, 1)
        outline_bins = _by_orientation(_gradients(_smooth(segment, 5)), outline * lengths)
        perimeter = outline_bins.sum(dim=1, keepdim=True)

        gradients = _gradients(smooth)
        edges = segment * (gradients.amax(dim=1, keepdim=True) > self.edge)
        edge_bins = _by_orientation(gradients, edges * lengths)
        return torch.cat(
            [
                *(area, perimeter, perimeter / (area + 1), outline_bins),
                *(edge_bins.sum(dim=1, keepdim=True), minkowski_dimension(edges), edge_bins),
                texture(cooccurrence(grey, segment * self.weights)),
            ],
            dim=1,
        )


def from_heights(references: Sequence[Sequence[float]], rows: int) -> Tensor:
    """A perspective map: (rows, 1) area weights, so that far and near people weigh the same.

    `references` give a person's height at two rows, in shares. Height is linear in the row.
    """
    try:
        (row_a, height_a), (row_b, height_b) = references
        slope = (height_b - height_a) / (row_b - row_a)
        smallest = min(height_a, height_b)
    except TypeError, ValueError, ZeroDivisionError:
        smallest = 0
    if smallest <= 0:
        raise InputError(
            "encoder.heights is a person's height at two different rows, as shares of the "
            "frame's height: [[0.2,0.08],[0.9,0.3]]"
        )
    heights = height_a + slope * ((torch.arange(rows) + 0.5) / rows - row_a)
    # Towards the horizon the height reaches zero, and the weight would have no bound.
    return (max(height_a, height_b) / heights.clamp(min=smallest / 2)).square()[:, None]


def _take_stored_shapes(module: Any, stored: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, _buffer in list(module.named_buffers()):
        setattr(module, name, torch.empty_like(stored[prefix + name]))


def _smooth(maps: Tensor, side: int) -> Tensor:
    return F.avg_pool2d(maps, side, 1, side // 2, count_include_pad=False)


def _gradients(maps: Tensor) -> Tensor:
    """The size of the Sobel slope in each of six directions: (batch, 6, height, width)."""
    across = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]]) / 8
    # Off the axes by a little, so that level and upright edges never tie between two bins.
    angles = [math.pi * n / ORIENTATIONS + 0.01 for n in range(ORIENTATIONS)]
    filters = torch.stack([math.cos(a) * across + math.sin(a) * across.T for a in angles])
    return F.conv2d(F.pad(maps, (1, 1, 1, 1), "replicate"), filters[:, None].to(maps)).abs()


def _by_orientation(gradients: Tensor, weights: Tensor) -> Tensor:
    strongest = gradients == gradients.amax(dim=1, keepdim=True)
    clear = strongest & (gradients > 1e-4)
    return (clear * weights).sum(dim=(2, 3))


def minkowski_dimension(edges: Tensor) -> Tensor:
    """How far edges fill the plane: 1 for a line, 2 for an area. From their growth by dilation."""
    small, large = (F.max_pool2d(edges, n, 1, n // 2).sum(dim=(2, 3)) + 1 for n in (3, 7))
    return 2 - (large / small).log() / math.log(7 / 3)


def cooccurrence(grey: Tensor, weights: Tensor) -> Tensor:
    """Weighted grey-level co-occurrence: (batch, offsets, levels, levels), each summing to 1."""
    levels = torch.arange(GREY_LEVELS, device=grey.device).view(1, -1, 1, 1)
    one_hot = ((grey * (GREY_LEVELS - 0.01)).floor() == levels).float()
    padded, (height, width) = F.pad(one_hot, (1, 1, 0, 1)), grey.shape[2:]
    here = (one_hot * weights).flatten(2)
    pairs = [
        here
        @ padded[..., down : down + height, 1 + right : 1 + right + width]
        .flatten(2)
        .transpose(1, 2)
        for down, right in OFFSETS
    ]
    matrices = torch.stack(pairs, dim=1)
    return matrices / matrices.sum(dim=(2, 3), keepdim=True).clamp(min=1e-6)


def texture(matrices: Tensor) -> Tensor:
    """The homogeneity, energy and entropy of each co-occurrence matrix."""
    levels = torch.arange(GREY_LEVELS, device=matrices.device).float()
    homogeneity = matrices / (1 + (levels - levels[:, None]).abs())
    terms = homogeneity, matrices.square(), -matrices * (matrices + 1e-9).log()
    return torch.cat([term.sum(dim=(2, 3)) for term in terms], dim=1)


class LocalBinaryPatterns(PixelEncoder):
    """Histograms of the 58 uniform patterns of eight neighbours, and the rest, over a grid."""

    _NEIGHBOURS = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
    _BINS = 59
    bins: Tensor

    def __init__(self, attributes: int, stride: int, grid: int = 4) -> None:
        super().__init__()
        self.grid, self.output_size = grid, self._BINS * grid**2
        changes = [(code ^ (code >> 1 | code << 7 & 255)).bit_count() for code in range(256)]
        uniform = torch.tensor(changes) <= 2
        bins = torch.where(uniform, uniform.cumsum(0) - 1, self._BINS - 1)
        self.register_buffer("bins", bins, persistent=False)

    def forward(self, attributes: Tensor, region: Tensor | None = None) -> Encoding:
        height, width = attributes.shape[2:]
        padded, codes = F.pad(attributes, (1, 1, 1, 1), "replicate"), torch.zeros_like(attributes)
        for bit, (top, left) in enumerate(self._NEIGHBOURS):
            brighter = padded[..., top : top + height, left : left + width] >= attributes
            codes = codes + brighter.float() * 2**bit
        row, column = (
            torch.arange(n, device=codes.device) * self.grid // n for n in (height, width)
        )
        places = self.bins[codes.long()] + (row[:, None] * self.grid + column) * self._BINS
        weights = masked(torch.ones_like(attributes), region).flatten(1)
        empty = torch.zeros_like(weights[:, :1]).repeat(1, self.output_size)
        return Encoding(empty.scatter_add(1, places.flatten(1), weights) / (height * width))
