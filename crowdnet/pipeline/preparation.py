"""Bring a config's model and data to where training can begin."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from lightning.pytorch.loggers import Logger

from crowdnet.errors import InputError
from crowdnet.inference.model_file import READY, Description
from crowdnet.labels.records import DataSet, LabelledFrame, region_cells
from crowdnet.labels.splits import Split, evenly_spaced, hold_out
from crowdnet.media.geometry import CELL, size_of
from crowdnet.media.view import learn_view
from crowdnet.model.checkpoint import Model
from crowdnet.model.encoders import CellEncoder
from crowdnet.model.losses import loss_for
from crowdnet.model.names import find, stable_name
from crowdnet.model.network import CrowdNet
from crowdnet.model.stages import Architecture, build_network
from crowdnet.pipeline.config import Config, allowed, build
from crowdnet.pipeline.data import supervised
from crowdnet.pipeline.folder import RunFolder, is_first_rank
from crowdnet.solvers.solver import Solver, Task
from crowdnet.training.augment import Augmentation
from crowdnet.training.distil import distil
from crowdnet.training.first_weights import (
    Start,
    load_published,
    prunes,
    start_encoder,
    take_weights,
)
from crowdnet.training.samples import FrameCache, Framing, Sampler
from crowdnet.training.working_size import choose_short_side

log = logging.getLogger(__name__)

MAX_SHORT_SIDE = 2160


class Prepared(NamedTuple):
    model: Model
    solver: Solver
    split: Split
    """Nothing is held out of a few frames: trial fits stand in for validation then."""
    task: Task
    earlier: Model | None
    """The model whose weights it starts from, as it would count this data set."""


def prepare(
    config: Config, data: DataSet, folder: RunFolder, logger: Logger | None = None
) -> Prepared:
    """Build the network and give it its first weights, or take up those that the folder has."""
    torch.manual_seed(config["seed"])
    solver: Solver = build(config["solver"])
    trainer = build(config["trainer"])
    callbacks = [*filter(None, build(config["callbacks"]).values()), *trainer.get("callbacks", ())]
    most = max(frame.count for frame in data.train)
    architecture = architecture_of(config, most, whole_vector=solver.fixed_vectors)
    network = build_network(architecture)
    solver.check(network)
    data = supervised(data, config["dataset"]["supervision"], network.takes_crops)
    split = Split(data.train, data.validation)
    monitored = any(str(getattr(each, "monitor", "")).startswith("val/") for each in callbacks)
    if not data.validation and (monitored or len(data.train) >= solver.cross_fit_below):
        split = hold_out(data.train, **config["validation"])

    augmentation = Augmentation(**config["augment"])
    start, earlier = _load_start(network, architecture, config)
    if folder.start.exists():
        model = Model.load(folder.start, allowed(config))
    else:
        side = config["short_side"] or choose_short_side(split.train, data.region, earlier)
        if not isinstance(side, int) or not 2 * CELL <= side <= MAX_SHORT_SIDE:
            raise InputError(f"short_side is from {2 * CELL} to {MAX_SHORT_SIDE} whole pixels")
        framing = Framing(side, data.region, config["area"])
        if earlier and prunes(network, earlier.network):
            sampler = Sampler(framing, augmentation, FrameCache(500))
            distil(
                network,
                earlier.network,
                split.train,
                sampler,
                config["distil_steps"],
                config["seed"],
            )
        start_encoder(network, start, split.train, data, framing, config["seed"])
        description = _described(data.train, framing, exact=network.encoder.reads_pixels)
        model = Model(network, architecture, description)
        if is_first_rank():
            model.save(folder.start)
    task = Task(
        Framing(model.description.short_side, data.region, model.description.area),
        build(config.get("loss")) or loss_for(network.head),
        start,
        folder.progress,
        config["seed"],
        config["backbone"].get("frozen", False),
        augmentation,
        trainer,
        callbacks,
        logger,
    )
    log.info(
        "Training on %d frames at a short side of %d pixels, in %s",
        *(len(set(split.train)), task.framing.short_side, folder),
    )
    if earlier and start is Start.WHOLE:
        earlier.description = replace(model.description, trained_on=earlier.description.trained_on)
    return Prepared(model, solver, split, task, earlier if start is Start.WHOLE else None)


def architecture_of(config: Config, max_count: float, whole_vector: bool) -> Architecture:
    """The config's three stages, with what it leaves open filled in."""
    backbone, encoder, head = (
        {key: value for key, value in config[stage].items() if key not in ("weights", "frozen")}
        for stage in ("backbone", "encoder", "head")
    )
    if encoder.get("normalise", False) is None:
        splits = getattr(find(head["_target_"]), "splits_by_cell", False)
        encoder["normalise"] = whole_vector or not splits
    if head.get("gated", False) is None:
        has_cells = issubclass(find(encoder["_target_"]), CellEncoder)
        head["gated"] = has_cells and not encoder.get("normalise") and not encoder.get("grid")
    if head.get("max_count", 0) is None:
        head["max_count"] = round(1.2 * max_count) + 3
    for stage in (backbone, encoder, head):
        stage["class"] = stable_name(stage.pop("_target_"))
    return Architecture(backbone=backbone, encoder=encoder, head=head)


def _load_start(
    network: CrowdNet, ours: Architecture, config: Config
) -> tuple[Start, Model | None]:
    """Load what `start` names: `ready`, `pretrained`, `random` or a checkpoint."""
    start, weights = config["start"], config["backbone"].get("weights")
    if start not in ("random", "pretrained") and not weights:
        path = READY / "model.ckpt" if start == "ready" else Path(start)
        earlier = Model.load(path, allowed(config))
        if earlier.architecture["backbone"] == ours["backbone"] or prunes(network, earlier.network):
            alike = earlier.architecture["encoder"] == ours["encoder"] and network.encoder.additive
            whole = alike and config["keep_codebook"]
            return take_weights(network, earlier.network, whole), earlier
        if start != "ready":
            raise InputError(f"{start} has another backbone: {earlier.architecture['backbone']}")
    if start != "random":
        load_published(network, weights)
    return Start.NOTHING, None


def _described(frames: Sequence[LabelledFrame], framing: Framing, exact: bool) -> Description:
    """A region or a background ties a model to frames of one shape."""
    side, region = framing.short_side, None
    pictures = [frame.read(side).at(side, framing.area) for frame in evenly_spaced(frames, 32)]
    size = size_of(pictures[0])
    if framing.region is not None and framing.region.min() < 1:
        region = region_cells(framing.region, size).astype(float).round(4).tolist()
    view = size if region or exact else None
    landmarks = learn_view(pictures)
    return Description(side, 1.0, view, region, exact, landmarks=landmarks, area=framing.area)
