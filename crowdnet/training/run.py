"""One run, from its config to the files in its folder."""

import logging
import shutil
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from filelock import FileLock, Timeout

from crowdnet.data.records import DataSet, region_cells
from crowdnet.data.samples import Framing
from crowdnet.data.splits import evenly_spaced
from crowdnet.errors import InputError
from crowdnet.inference.counter import Counter, Result
from crowdnet.inference.model_file import Description
from crowdnet.media.geometry import CELL, working_size
from crowdnet.report.page import Report
from crowdnet.training import fitting
from crowdnet.training.checkpoint import Model, architecture_of, build_network, read_checkpoint
from crowdnet.training.config import Config, build
from crowdnet.training.dataset import read_dataset, supervised
from crowdnet.training.evaluation import count_frames, evaluate, summary, write_results
from crowdnet.training.export import export
from crowdnet.training.folders import is_first_rank
from crowdnet.training.scale import choose_short_side
from crowdnet.training.solver import Solver, Task
from crowdnet.training.start import Start, load_start, start_encoder

log = logging.getLogger(__name__)

MAX_SHORT_SIDE = 2160


def run(config: Config, folder: Path) -> dict[str, Any] | None:
    """Train in `folder`, going on from what it holds. Returns the metrics, on the first rank."""
    began = time.perf_counter()
    torch.manual_seed(config["seed"])
    progress = folder / "progress"
    with ExitStack() as stack:
        if is_first_rank():
            progress.mkdir(exist_ok=True)
            _lock(stack, folder)
            shutil.rmtree(progress / "frames", ignore_errors=True)  # left by a kill
            (progress / "frames").mkdir()
        inside = progress / "frames" if is_first_rank() else None
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=inside)))
        data = read_dataset(config, scratch)
        solver: Solver = build(config["solver"])
        loss = build(config["loss"])
        model, data, start, earlier = _begin(config, data, solver, progress / "start.ckpt")
        tracker = None
        if is_first_rank():
            text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
            (folder / "config.yaml").write_text(text, encoding="utf-8")
            tracker = build(config["logger"], folder=folder, config=config)
            stack.push(lambda failure, *_: tracker.close(failed=failure is not None))

        framing = Framing(model.description.short_side, data.region)
        task = Task(config, framing, loss, start, progress, tracker.logger if tracker else None)
        split = fitting.split_of(data, solver, config["validation"])
        log.info(
            "Training on %d frames at a short side of %d pixels, in %s",
            *(len(set(split.train)), framing.short_side, folder),
        )
        fitted = fitting.fit(model, split, solver, task)
        if tracker is None:
            return None
        if earlier and start is Start.WHOLE and config["keep_better_start"]:
            framing = Framing(earlier.description.short_side, data.region)
            earlier.description = _describe(earlier, data, framing.short_side)
            fitted = fitting.better_of(fitted, earlier, framing)
        report = _deliver(fitted, data, folder)
        extra = {
            "test_frames": "test" if data.test else "held out",
            "validation": fitted.metrics,
            "mean_guess_mae": report.guess,
            "short_side": fitted.model.description.short_side,
            "seconds": round(time.perf_counter() - began, 1),
        }
        write_results(folder, report, extra)
        tracker.finish(report)
    shutil.rmtree(progress)
    log.info("%s\nModel: %s\nReport: %s", summary(report), *(folder / n for n in _PRODUCTS))
    return {"test": report.metrics, **extra}


_PRODUCTS = ("model.onnx", "report.html")


def _lock(stack: ExitStack, folder: Path) -> None:
    try:
        stack.enter_context(FileLock(folder / "progress/lock", timeout=0))
    except Timeout:
        raise InputError(f"{folder} is in use by a run that is still going") from None


def _begin(
    config: Config, data: DataSet, solver: Solver, saved: Path
) -> tuple[Model, DataSet, Start, Model | None]:
    """Build the network and give it its first weights, or take up those that were saved."""
    most = max(frame.count for frame in data.train)
    architecture = architecture_of(config, most, whole_vector=solver.fixed_vectors)
    network = build_network(architecture)
    solver.check(network)
    data = supervised(data, config["dataset"]["supervision"], network.takes_crops)
    frames = fitting.split_of(data, solver, config["validation"]).train
    start, earlier = load_start(
        network, architecture, config["start"], config["backbone"]["weights"]
    )
    if saved.exists():
        return Model.load(saved), data, Start(read_checkpoint(saved)["start"]), earlier

    side = config["short_side"] or choose_short_side(frames, data.region, earlier)
    if not isinstance(side, int) or not 2 * CELL <= side <= MAX_SHORT_SIDE:
        raise InputError(f"short_side is a number of pixels from {2 * CELL} to {MAX_SHORT_SIDE}")
    start_encoder(network, start, frames, data, Framing(side, data.region), config["seed"])
    model = Model(
        network, architecture, Description(side, spread=1.0, exact=network.encoder.reads_pixels)
    )
    model.description = _describe(model, data, side)
    if is_first_rank():
        model.save(saved, start=start.value)
    return model, data, start, earlier


def _describe(model: Model, data: DataSet, short_side: int) -> Description:
    """A region, or a background, ties a model to one view."""
    view = working_size(data.train[0].read(short_side).size, short_side)
    region = None
    if data.region is not None and data.region.min() < 1:
        region = region_cells(data.region, view).astype(float).round(4).tolist()
    tied = region is not None or model.network.encoder.reads_pixels
    return replace(
        model.description, short_side=short_side, view=view if tied else None, region=region
    )


def _deliver(fitted: fitting.Fitted, data: DataSet, folder: Path) -> Report:
    """Save and export the model. The test figures are those of the exported file."""
    model = fitted.calibrated()
    model.save(folder / "model.ckpt")
    side = model.description.short_side
    export(model, folder / "model.onnx", [f.read(side) for f in evenly_spaced(fitted.frames, 3)])
    if data.test:
        results = count_frames(Counter(folder / "model.onnx"), data.test)
        report = evaluate("Test frames", data.test, results)
    else:
        results = (Result.of(*estimate, model.description.spread) for estimate in fitted.estimates)
        report = evaluate("Held-out frames", fitted.frames, results)
    mean = np.mean([frame.count for frame in data.train])
    guess = float(np.mean([abs(row.frame.count - mean) for row in report.rows]))
    return replace(report, history=fitted.history, guess=guess)
