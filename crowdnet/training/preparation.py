"""Bring a config's model and data to where training can begin."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from crowdnet.data.records import DataSet, region_cells
from crowdnet.data.samples import Framing
from crowdnet.data.splits import Split, hold_out
from crowdnet.errors import InputError
from crowdnet.inference.model_file import Description
from crowdnet.media.geometry import CELL, working_size
from crowdnet.training.checkpoint import Model, architecture_of, build_network
from crowdnet.training.config import Config, build
from crowdnet.training.dataset import supervised
from crowdnet.training.folders import is_first_rank
from crowdnet.training.scale import choose_short_side
from crowdnet.training.solver import Solver, Task
from crowdnet.training.start import Start, load_start, start_encoder

MAX_SHORT_SIDE = 2160


@dataclass(frozen=True)
class Prepared:
    model: Model
    solver: Solver
    split: Split
    """Nothing is held out of a few frames: trial fits stand in for validation then."""
    task: Task
    earlier: Model | None
    """The model whose weights it starts from, as it would count this data set."""


def prepare(config: Config, data: DataSet, progress: Path) -> Prepared:
    """Build the network and give it its first weights, or take up those saved in `progress`."""
    torch.manual_seed(config["seed"])
    solver: Solver = build(config["solver"])
    loss = build(config["loss"])
    most = max(frame.count for frame in data.train)
    architecture = architecture_of(config, most, whole_vector=solver.fixed_vectors)
    network = build_network(architecture)
    solver.check(network)
    data = supervised(data, config["dataset"]["supervision"], network.takes_crops)
    split = Split(data.train, data.validation)
    if not data.validation and len(data.train) >= solver.cross_fit_below:
        split = hold_out(data.train, **config["validation"])

    saved = progress / "start.ckpt"
    start, earlier = load_start(
        network, architecture, config["start"], config["backbone"]["weights"]
    )
    if saved.exists():
        model = Model.load(saved)
    else:
        side = config["short_side"] or choose_short_side(split.train, data.region, earlier)
        if not isinstance(side, int) or not 2 * CELL <= side <= MAX_SHORT_SIDE:
            raise InputError(
                f"short_side is a number of pixels from {2 * CELL} to {MAX_SHORT_SIDE}"
            )
        start_encoder(network, start, split.train, data, Framing(side, data.region), config["seed"])
        description = Description(side, spread=1.0, exact=network.encoder.reads_pixels)
        model = _tied_to(data, Model(network, architecture, description))
        if is_first_rank():
            model.save(saved)
    task = Task(config, Framing(model.description.short_side, data.region), loss, start, progress)
    whole = _tied_to(data, earlier) if earlier and start is Start.WHOLE else None
    return Prepared(model, solver, split, task, whole)


def _tied_to(data: DataSet, model: Model) -> Model:
    """A region, or a background, ties a model to one view."""
    side = model.description.short_side
    view, region = working_size(data.train[0].read(side).size, side), None
    if data.region is not None and data.region.min() < 1:
        region = region_cells(data.region, view).astype(float).round(4).tolist()
    tied = region is not None or model.network.encoder.reads_pixels
    return replace(
        model, description=replace(model.description, view=view if tied else None, region=region)
    )
