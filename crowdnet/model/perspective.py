"""Perspective normalisation: weight each pixel so that far and near people weigh the same."""

from collections.abc import Sequence

import torch
from torch import Tensor

from crowdnet.errors import InputError


def from_heights(references: Sequence[Sequence[float]], rows: int) -> Tensor:
    """(rows, 1) area weights, from a person's height at two rows. Height is linear in the row.

    Rows and heights are shares of the frame's height.
    """
    try:
        (row_a, height_a), (row_b, height_b) = references
        slope = (height_b - height_a) / (row_b - row_a)
        smallest = min(height_a, height_b)
    except (TypeError, ValueError, ZeroDivisionError):
        smallest = 0
    if smallest <= 0:
        raise InputError(
            "encoder.heights is a person's height at two different rows, as shares of the "
            "frame's height: [[0.2,0.08],[0.9,0.3]]"
        )
    heights = height_a + slope * ((torch.arange(rows) + 0.5) / rows - row_a)
    # Towards the horizon the height reaches zero, and the weight would have no bound.
    return (max(height_a, height_b) / heights.clamp(min=smallest / 2)).square()[:, None]
