"""Give a new network its first weights, and go back to them if training does harm."""

import logging
from collections.abc import Sequence
from enum import Enum

import torch
from torch.optim.swa_utils import update_bn

from crowdnet.errors import InputError
from crowdnet.labels.records import DataSet, LabelledFrame
from crowdnet.labels.splits import evenly_spaced
from crowdnet.model.backbones import LearnedAttributes
from crowdnet.model.checkpoint import Model
from crowdnet.model.encoders import CellEncoder, PixelEncoder, masked
from crowdnet.model.network import CrowdNet
from crowdnet.model.slim import SlimMobileNet
from crowdnet.training.codebook import start_codebook
from crowdnet.training.prediction import HeldOut, predict, quickly
from crowdnet.training.samples import Framing

log = logging.getLogger(__name__)


class Start(Enum):
    """How much of a network has been trained on people before."""

    NOTHING = "nothing"
    BACKBONE = "backbone"
    WHOLE = "whole"


def prunes(network: CrowdNet, earlier: CrowdNet) -> bool:
    return isinstance(network.backbone, SlimMobileNet) and network.backbone.fits(earlier.backbone)


def take_weights(network: CrowdNet, earlier: CrowdNet, whole: bool) -> Start:
    """Copy the backbone and, with `whole`, the encoder and what fits of the head."""
    if prunes(network, earlier):
        network.backbone.prune_from(earlier.backbone)  # type: ignore[operator]
    else:
        network.backbone.load_state_dict(earlier.backbone.state_dict())
    if not whole:
        return Start.BACKBONE
    network.encoder.load_state_dict(earlier.encoder.state_dict())
    ours = network.head.state_dict()
    for name, weight in earlier.head.state_dict().items():
        # Layers have a dot in their names. The head's own gain and spread start anew.
        if "." in name and name in ours and ours[name].shape == weight.shape:
            ours[name].copy_(weight)
    return Start.WHOLE


@torch.no_grad()
def blend(network: CrowdNet, start: CrowdNet, share: float) -> None:
    """Move the weights part of the way back to their start (WiSE-FT, Wortsman et al., 2022)."""
    for ours, theirs in zip(network.parameters(), start.parameters(), strict=True):
        ours.lerp_(theirs, share)


def load_published(network: CrowdNet, weights: str | None) -> None:
    try:
        network.backbone.load_pretrained(weights)
    except Exception as error:  # each hub's client has its own types
        reason = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"the pretrained weights of {type(network.backbone).__name__} could not be loaded from "
            f"{weights or 'their hub'} ({reason}). Set backbone.weights to a folder that holds "
            "them, as docs/training.md shows"
        ) from None


def start_encoder(
    network: CrowdNet,
    start: Start,
    frames: Sequence[LabelledFrame],
    data: DataSet,
    framing: Framing,
    seed: int,
) -> None:
    """Fit what an encoder takes from unlabelled frames."""
    encoder = network.encoder
    if isinstance(encoder, PixelEncoder):
        batches = [framing.batch(frame) for frame in evenly_spaced(frames, 61)]
        depth = None if data.perspective is None else torch.from_numpy(data.perspective)
        encoder.start([network.attributes(b.frames) for b in batches], batches[0].region, depth)
    if start is Start.WHOLE or not isinstance(encoder, CellEncoder):
        return
    log.info("Starting the codebook")
    batches = [framing.batch(frame) for frame in evenly_spaced(frames, 48)]
    descriptors = []
    with quickly():
        if start is Start.NOTHING and isinstance(network.backbone, LearnedAttributes):
            # A new decoder's batch norm has no statistics yet.
            update_bn([batch.frames for batch in batches[::4]], network)
        for batch in batches:
            cells = encoder.pooling(network.attributes(batch.frames))
            counted = masked(torch.ones(1, 1, *cells.shape[1:3]), batch.region)
            descriptors.append(cells[counted[:, 0] > 0])
    start_codebook(encoder, torch.cat(descriptors), seed)


def better_of(
    model: Model, held_out: HeldOut, earlier: Model, framing: Framing
) -> tuple[Model, HeldOut, HeldOut]:
    """Keep the earlier model if training has not improved on it. Its own estimates come last."""
    untrained = HeldOut(held_out.frames, predict(earlier.network, framing, held_out.frames))
    before, after = untrained.metrics["mae"], held_out.metrics["mae"]
    log.info("MAE on held-out frames: %.2f before training, %.2f after", before, after)
    # Empty frames alone would score best with a model that never sees anyone.
    if after <= before and any(frame.count for frame in held_out.frames):
        return model, held_out, untrained
    log.warning(
        "Training did not help, so the model keeps its first weights. "
        "Label more frames, some with people in them."
    )
    return earlier, untrained, untrained
