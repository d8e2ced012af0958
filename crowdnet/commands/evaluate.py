"""`crowdnet eval`: a model's error on labelled frames."""

import json
import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from crowdnet.data import folder
from crowdnet.data.records import DataSet, LabelledFrame, region_cells, within
from crowdnet.errors import FrameError, InputError
from crowdnet.inference.counter import Counter, Result
from crowdnet.media.geometry import CELL
from crowdnet.training.evaluation import count_frames, evaluate, summary, write_results
from crowdnet.training.folders import claim

log = logging.getLogger(__name__)


def evaluate_folder(
    frames: Path,
    labels: Path | None,
    region: Path | None,
    classes: list[str] | None,
    model: Path | None,
    out: Path | None,
    device: str,
) -> None:
    counter = Counter(model, device=device)
    with tempfile.TemporaryDirectory() as scratch:
        data = folder.read(frames, Path(scratch), labels, region, classes)
        try:
            report = evaluate("Labelled frames", *count_in_region(counter, data))
        except FrameError as error:
            raise InputError(f"{frames}: {error}") from None
        out = claim(out, prefix="eval_")
        write_results(out, report, {})
    log.info("%s\nReport: %s", summary(report), out / "report.html")
    print(json.dumps(report.metrics))


def count_in_region(
    counter: Counter, data: DataSet
) -> tuple[list[LabelledFrame], Iterable[Result]]:
    """Compare like with like, whether the region comes with the labels or with the model."""
    description, frames = counter.model.description, data.train
    results = count_frames(counter, frames)
    if description.region is not None:
        return [
            within(frame, np.array(description.region, np.float32)) for frame in frames
        ], results
    if data.region is None:
        return frames, results
    if not counter.model.has_density:
        raise InputError("a region needs a map of people, and this model counts the whole frame")
    region = data.region

    def restricted(density: Any) -> Result:
        density = density * region_cells(region, (CELL * density.shape[1], CELL * density.shape[0]))
        return Result.of(float(density.sum()), density, description.spread)

    return frames, (restricted(result.density) for result in results)
