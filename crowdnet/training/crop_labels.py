"""A crop's labels: who counts in it, how exact each point is, and which cells show bodies."""

import numpy as np
from numpy.typing import NDArray

from crowdnet.labels.records import Floats, LabelledFrame
from crowdnet.media.geometry import CELL
from crowdnet.model.losses import POINT_SPREAD

HEAD_SPREAD, GUESS_SPREAD = 0.06, 0.2
"""The standard deviation of a labelled head and of a guessed one, as a share of the box's size."""
VISIBLE = 0.35
"""Someone whose head is outside a crop still counts if this share of their box is inside."""


def label_crop(
    frame: LabelledFrame, corner: NDArray[np.float64], extent: NDArray[np.float64], side: int
) -> tuple[Floats, Floats]:
    """The `points` and `bodies` of a Sample. `corner` and `extent` are shares of the frame."""
    assert frame.points is not None
    points = (frame.points - corner) * side / extent
    counted = ((points >= 0) & (points < side)).all(axis=1)
    spreads = np.zeros(len(points))
    bodies = np.full((side // CELL, side // CELL), -1.0 if len(points) else 0.0)
    if frame.bodies is not None and len(points):
        boxes = (frame.bodies.boxes.reshape(-1, 2, 2) - corner) * side / extent
        area, area_inside = (np.diff(b, axis=1)[:, 0].prod(1) for b in (boxes, boxes.clip(0, side)))
        guessed = frame.bodies.guessed | ~counted
        spreads = np.where(guessed, GUESS_SPREAD, HEAD_SPREAD) * np.sqrt(area_inside)
        counted |= area_inside > VISIBLE * area
        points, bodies = points.clip(1, side - 1), _ellipses(boxes, side)
    labelled = np.column_stack([points, spreads.clip(POINT_SPREAD)])[counted]
    return labelled.astype(np.float32), bodies.astype(np.float32)


def _ellipses(boxes: NDArray[np.float64], side: int) -> NDArray[np.float64]:
    """A soft mask of the ellipse in each box, since a box's corners are mostly background."""
    centres, radii = boxes.mean(axis=1), (np.diff(boxes, axis=1)[:, 0] / 2).clip(CELL / 2)
    cells = np.arange(CELL / 2, side, CELL)
    across, down = (((cells - centres[:, [n]]) / radii[:, [n]]) ** 2 for n in (0, 1))
    distances = (down[:, :, None] + across[:, None, :]).min(axis=0)
    return np.asarray((1.5 - distances).clip(0, 1))
