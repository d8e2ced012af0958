"""One run, from its config to the files in its folder."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from lightning.pytorch.loggers import CSVLogger, Logger

from crowdnet.export.graph import export
from crowdnet.export.int8_choice import with_int8
from crowdnet.inference.counter import Counter
from crowdnet.labels.digests import pack_digests
from crowdnet.labels.records import DataSet
from crowdnet.labels.splits import evenly_spaced
from crowdnet.model.checkpoint import Model
from crowdnet.pipeline.config import Config, build
from crowdnet.pipeline.data import read_dataset
from crowdnet.pipeline.folder import RunFolder, is_first_rank
from crowdnet.pipeline.preparation import prepare
from crowdnet.pipeline.stored_config import as_stored
from crowdnet.report.evaluation import count_frames, evaluate, summary
from crowdnet.report.metrics import Progress
from crowdnet.report.page import Report
from crowdnet.training.calibration import calibrate, later_drift
from crowdnet.training.first_weights import better_of
from crowdnet.training.gain import remove_bias
from crowdnet.training.prediction import HeldOut
from crowdnet.training.wandb_logger import PrivateWandbLogger

log = logging.getLogger(__name__)


def run(config: Config, folder: RunFolder) -> dict[str, Any] | None:
    """Train in `folder`, going on from what it holds. Returns the metrics, on the first rank."""
    began = time.perf_counter()
    with folder.working(as_stored(config)) as scratch, _logging(config, folder) as logger:
        data = read_dataset(config, scratch)
        model, solver, split, task, earlier = prepare(config, data, folder, logger)

        trials = None if split.held_out else solver.cross_fit(model, split.train, task)
        history = solver.fit(model, split, task)
        if logger is None:
            return None
        held_out = trials or HeldOut(split.held_out, solver.predict(model, split.held_out, task))

        drift = later_drift(split)
        # A data set's own validation frames are of other scenes, whose bias is not corrected.
        if model.network.encoder.additive and not data.validation:
            held_out = remove_bias(model.network, held_out, drift)
        progress = None
        if earlier and config["keep_better_start"]:
            model, held_out, untrained = better_of(model, held_out, earlier, task.framing)
            truth = [frame.count for frame in held_out.frames]
            progress = Progress.of(untrained.counts, held_out.counts, truth, bool(data.test))
        spread, drift = calibrate(*held_out, drift)
        seen = pack_digests(split.train, earlier.description.trained_on if earlier else "")
        model.description = replace(model.description, spread=spread, drift=drift, trained_on=seen)

        model.int8 = None
        if config["int8"]:
            model = with_int8(model, split.train, held_out.frames, config["int8"] == "always")
        model.save(folder.checkpoint)
        side = model.description.short_side
        export(model, folder.export, [f.read(side) for f in evenly_spaced(held_out.frames, 3)])

        report = replace(_test(model, held_out, data, folder), history=history, progress=progress)
        logger.log_metrics({f"test/{name}": value for name, value in report.metrics.items()})
        if isinstance(logger, PrivateWandbLogger):
            logger.log_pictures(report)
        extra = {
            "test_frames": "test" if data.test else "held out",
            "validation": held_out.metrics,
            "mean_guess_mae": report.guess,
            "short_side": side,
            "int8": model.int8 is not None,
            "seconds": round(time.perf_counter() - began, 1),
        }
        metrics = folder.write_results(report, extra)
    log.info("%s\nModel: %s\nReport: %s", summary(report), folder.export, folder.report)
    return metrics


@contextmanager
def _logging(config: Config, folder: RunFolder) -> Iterator[Logger | None]:
    """Only the first rank has a logger."""
    if not is_first_rank():
        yield None
        return
    here = {"save_dir": str(folder)} if config["logger"].get("save_dir", "") is None else {}
    logger, status = build(config["logger"] | here), "failed"
    try:
        # A CSVLogger that has begun its file here could not add to a spawned rank's rows.
        if not isinstance(logger, CSVLogger):
            logger.log_hyperparams(as_stored(config))
        yield logger
        status = "success"
    finally:
        logger.finalize(status)
        if isinstance(logger, PrivateWandbLogger):
            logger.experiment.finish(exit_code=int(status == "failed"))


def _test(model: Model, held_out: HeldOut, data: DataSet, folder: RunFolder) -> Report:
    """Score the exported file on the test frames; without any, report the held-out ones."""
    if data.test:
        report = evaluate("Test frames", data.test, count_frames(Counter(folder.export), data.test))
    else:
        calibration = model.description.spread, model.description.drift
        results = (estimate.result(*calibration) for estimate in held_out.estimates)
        report = evaluate("Held-out frames", held_out.frames, results)
    mean = np.mean([frame.count for frame in data.train])
    return replace(report, guess=float(np.mean([abs(r.frame.count - mean) for r in report.rows])))
