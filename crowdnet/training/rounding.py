"""Decide whether a trained model is exported in int8."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from crowdnet.data.records import LabelledFrame
from crowdnet.data.splits import evenly_spaced
from crowdnet.model.int8 import can_round, fit_int8
from crowdnet.training.checkpoint import Model
from crowdnet.training.export import Graph, run_exported
from crowdnet.training.precision import quickly

log = logging.getLogger(__name__)

MAX_MOVEMENT = 0.01
"""The mean change of a frame's count that int8 may cause, as a share of the mean count."""


def with_int8(
    model: Model, train: Sequence[LabelledFrame], held_out: Sequence[LabelledFrame]
) -> Model:
    """Fit the rounding to `train`, and keep it if `held_out`'s counts barely move."""
    if not can_round(model.network):
        return model
    fitted, judged = evenly_spaced(train, 12), evenly_spaced(held_out, 32)
    side = model.description.short_side
    batches = [model.description.fit(frame.read(side))[None].copy() for frame in fitted + judged]
    int8 = fit_int8(model.network, map(torch.from_numpy, batches[: len(fitted)]))
    with quickly():
        before = Graph(model).counts(batches)
    content = Graph(replace(model, int8=int8)).to_onnx()
    after = run_exported(content, batches, exact=False)

    gain = float((before[: len(fitted)].sum() + 1) / (after[: len(fitted)].sum() + 1))
    before, after = before[len(fitted) :], gain * after[len(fitted) :]
    movement = np.abs(after - before).mean() / max(before.mean(), 1)
    keep = movement < MAX_MOVEMENT
    log.info(
        "int8 moves counts by %.2f%%, so the model is exported %s",
        *(100 * movement, "in int8" if keep else "in floating point"),
    )
    return replace(model, int8=replace(int8, gain=gain)) if keep else model
