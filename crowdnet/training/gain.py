"""Corrections of a network's mean count: before training, after it, and for new frames."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from crowdnet.labels.records import LabelledFrame
from crowdnet.labels.splits import evenly_spaced
from crowdnet.model.network import CrowdNet
from crowdnet.training.calibration import effective_size
from crowdnet.training.prediction import HeldOut, encode, predict
from crowdnet.training.samples import Framing

MAX_SHIFT = 15.0
USUAL_GAIN = 1.025
"""A network overfits to the heads that it trained on, so it counts later frames this much low."""


def gain_to(wanted: ArrayLike, counts: ArrayLike) -> float:
    """The factor that gives `counts` the total of `wanted`. It is 1 where both are empty."""
    return float((np.asarray(wanted).sum() + 1) / (np.asarray(counts).sum() + 1))


def apply_gain(network: CrowdNet, gain: float) -> None:
    network.head.scale.mul_(gain)


@torch.no_grad()
def start_at_mean(network: CrowdNet, framing: Framing, frames: Sequence[LabelledFrame]) -> None:
    """Move a new head's bias so that the mean count starts out about right."""
    frames = evenly_spaced(frames, 24)
    truth = torch.tensor([frame.count for frame in frames], dtype=torch.float32)
    if not network.encoder.additive:
        network.head.start(torch.stack([encode(network, framing, f) for f in frames]), truth)
        return
    cells = np.concatenate([e.density for e in predict(network, framing, frames)], axis=None)
    cells = cells[cells > 0].astype(float)
    terms = cells + np.log(-np.expm1(-cells))  # the softplus's inverse

    def excess(shift: float) -> float:
        return float(np.logaddexp(0, terms + shift).sum() - truth.sum())

    # Labels that are all zero have no such shift.
    if excess(-MAX_SHIFT) < 0 < excess(MAX_SHIFT):
        network.head.linear.bias.add_(brentq(excess, -MAX_SHIFT, MAX_SHIFT, xtol=1e-3))


def match_mean(network: CrowdNet, framing: Framing, frames: Sequence[LabelledFrame]) -> None:
    """Undo the shift that training on crops leaves, since they cut cells' receptive fields."""
    counts = [estimate.count for estimate in predict(network, framing, frames)]
    apply_gain(network, gain_to([frame.count for frame in frames], counts))


def held_out_gain(frames: Sequence[LabelledFrame], counts: ArrayLike, drift: float = 0.0) -> float:
    """The factor that removes the bias, shrunk towards 1 by the bias's standard error.

    That includes the `drift`, since one stretch's bias need not be that of the next.
    """
    errors, mean = np.array(counts) - [frame.count for frame in frames], np.mean(np.array(counts))
    bias, chance = errors.mean(), errors.var() / effective_size(errors) + (drift * mean) ** 2
    certain = bias * max(0, 1 - chance / (bias**2 + 1e-12))
    return float(np.clip(1 - certain / (mean + 1e-6), 0.75, 1.33))


def remove_bias(network: CrowdNet, held_out: HeldOut, drift: float) -> HeldOut:
    """Where the bias drifts, the held-out frames only correct the usual gain."""
    has_points = any(frame.points is not None for frame in held_out.frames)
    usual = USUAL_GAIN if drift and has_points else 1
    gain = usual * held_out_gain(held_out.frames, np.multiply(usual, held_out.counts), drift)
    apply_gain(network, gain)
    return HeldOut(held_out.frames, [estimate.scaled(gain) for estimate in held_out.estimates])
