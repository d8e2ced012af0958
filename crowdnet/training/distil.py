"""Teach a pruned backbone to give the maps of the one that it was pruned from."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from crowdnet.labels.records import LabelledFrame
from crowdnet.model.backbones import LearnedAttributes
from crowdnet.model.network import CrowdNet
from crowdnet.training.optimiser import Muon
from crowdnet.training.prediction import quickly
from crowdnet.training.samples import Sampler, collate

log = logging.getLogger(__name__)

RATE = 2e-3
"""At three times this it diverges, since batch norm is fixed."""
CROPS, CROP_SIZE = 4, 256


def distil(
    pruned: CrowdNet,
    full: CrowdNet,
    frames: Sequence[LabelledFrame],
    sampler: Sampler,
    steps: int,
    seed: int,
) -> None:
    """Match the decoder's inputs and the attribute map, on crops. It reads no labels."""
    student, teacher = (cast(LearnedAttributes, each.backbone) for each in (pruned, full))
    log.info("Distilling the pruned backbone")
    rng, nobody = np.random.default_rng(seed), np.zeros((0, 2), np.float32)
    frames = [replace(frame, points=nobody) for frame in frames]
    trained = [weight for weight in student.parameters() if weight.requires_grad]
    optimiser = Muon([{"params": trained, "lr": RATE}], weight_decay=0)
    falling = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: 1 - step / max(steps, 1))
    for chosen in rng.integers(len(frames), size=(steps, CROPS)):
        crops = collate([sampler.crop(frames[n], rng, CROP_SIZE) for n in chosen]).frames
        crops = teacher.normalise(crops.permute(0, 3, 1, 2) / 255)
        with quickly():
            wanted = _maps(teacher, crops)
            with torch.enable_grad():
                pairs = zip(_maps(student, crops), wanted, strict=True)
                loss = torch.stack([F.mse_loss(ours, its) / its.var() for ours, its in pairs]).sum()
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        falling.step()


def _maps(backbone: LearnedAttributes, frames: Tensor) -> list[Tensor]:
    levels = backbone.projected(frames)
    return [each.float() for each in (*levels, backbone.decode(levels).log_softmax(dim=1))]
