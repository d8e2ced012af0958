"""Choose the working size from the data."""

import logging
from collections.abc import Sequence

import numpy as np

from crowdnet.data.records import Floats, LabelledFrame
from crowdnet.data.samples import Framing
from crowdnet.data.splits import evenly_spaced
from crowdnet.media.geometry import CELL
from crowdnet.training.checkpoint import Model
from crowdnet.training.precision import predict

log = logging.getLogger(__name__)

FACTORS = (0.5, 0.7, 1.0, 1.35, 1.75)
SWITCH_MARGIN = 0.12
"""How much lower another size's error must be for each step away from the earlier model's."""


def choose_short_side(
    frames: Sequence[LabelledFrame], region: Floats | None, earlier: Model | None
) -> int:
    """The size at which an earlier model follows the labels best; without one, the frames' own."""
    frames = evenly_spaced(frames, 24)
    if earlier is None:
        own = np.median([min(frame.read(CELL).size) for frame in frames])
        return _whole_cells(float(np.clip(own, 320, 768)))
    truth = np.array([frame.count for frame in frames])
    scores = {}
    for step, factor in enumerate(FACTORS, start=-FACTORS.index(1.0)):
        side = _whole_cells(factor * earlier.description.short_side)
        estimates = predict(earlier.network, Framing(side, region), frames)
        error = _lasting_error(np.array([count for count, _ in estimates]), truth)
        scores[side] = error * (1 + SWITCH_MARGIN) ** abs(step)
        log.debug("Short side %d: error %.2f", side, error)
    return min(scores, key=scores.__getitem__)


def _lasting_error(counts: np.ndarray, truth: np.ndarray) -> float:
    """Training soon mends a wrong gain, but a large one means that people go unseen."""
    gain = (truth.sum() + 1) / (counts.sum() + 1)
    return float(np.abs(gain * counts - truth).mean() + np.abs(counts - truth).mean() / 4)


def _whole_cells(side: float) -> int:
    return round(side / CELL) * CELL
