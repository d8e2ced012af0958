"""Decide whether a trained model is exported in int8."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from crowdnet.export.graph import Graph, run_exported
from crowdnet.export.int8 import can_round, fit_int8
from crowdnet.labels.records import LabelledFrame
from crowdnet.labels.splits import evenly_spaced
from crowdnet.model.checkpoint import Model
from crowdnet.training.gain import gain_to
from crowdnet.training.prediction import quickly

log = logging.getLogger(__name__)

MAX_MOVEMENT = 0.01
"""The mean change of a frame's count that int8 may cause, as a share of the mean count."""


def with_int8(
    model: Model,
    train: Sequence[LabelledFrame],
    held_out: Sequence[LabelledFrame],
    always: bool = False,
) -> Model:
    """Fit the rounding to `train`, and keep it if `held_out`'s counts barely move."""
    if not can_round(model.network):
        return model
    side = model.description.short_side
    fitted, judged = (
        [model.description.fit(frame.read(side))[None].copy() for frame in frames]
        for frames in (evenly_spaced(train, 12), evenly_spaced(held_out, 32))
    )
    int8 = fit_int8(model.network, map(torch.from_numpy, fitted))
    plain, content = Graph(model), Graph(replace(model, int8=int8)).to_onnx()
    after, judged_after = np.split(
        run_exported(content, fitted + judged, exact=False), [len(fitted)]
    )

    # Judged against fp32, since bf16 has errors of its own.
    before = plain.counts(judged)
    changes = gain_to(plain.counts(fitted), after) * judged_after - before
    movement = np.abs(changes).mean() / max(float(before.mean()), 1)
    keep = always or movement < MAX_MOVEMENT
    log.info(
        "int8 moves counts by %.2f%%, so the model is exported %s",
        *(100 * movement, "in int8" if keep else "in floating point"),
    )
    if not keep:
        return model
    with quickly():  # the precision in which the model's mean was calibrated
        gain = gain_to(plain.counts(fitted), after)
    return replace(model, int8={**int8, "gain": gain})
