"""`crowdnet eval`: a model's error on labelled frames."""

import json
import logging
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from crowdnet.errors import FrameError, InputError
from crowdnet.inference.counter import Counter, Result
from crowdnet.labels.digests import count_trained_on
from crowdnet.labels.records import DataSet, Floats, LabelledFrame, region_cells, within
from crowdnet.media.geometry import CELL
from crowdnet.pipeline.folder import RunFolder
from crowdnet.report.evaluation import count_frames, evaluate, summary

log = logging.getLogger(__name__)

_SAME_REGION = 0.02
"""Two regions that differ by less than this share of their area are one, drawn on two grids."""


def evaluate_frames(
    name: str, read: Callable[[Path], DataSet], counter: Counter, out: Path | None
) -> None:
    """Score the `train` frames of what `read` returns, given a scratch folder."""
    if out and out.exists():
        RunFolder.claim(out)  # refuses one that holds anything, before the work and not after it
    with tempfile.TemporaryDirectory() as scratch:
        data = read(Path(scratch))
        try:
            report = evaluate("Labelled frames", *count_in_region(counter, data))
        except FrameError as error:
            raise InputError(f"{name}: {error}") from None
        scored = [row.frame for row in report.rows]
        trained_on = count_trained_on(scored, counter.model.description.trained_on)
        report = replace(report, metrics={**report.metrics, "trained_on": trained_on})
        folder = RunFolder.claim(out, prefix="eval_")
        folder.write_results(report, {})
    log.info("%s\nReport: %s", summary(report), folder.report)
    print(json.dumps(report.metrics))


def count_in_region(
    counter: Counter, data: DataSet
) -> tuple[list[LabelledFrame], Iterable[Result]]:
    """Limit both counts and labels to where the model's region and the data's overlap."""
    description, frames, region = counter.model.description, data.train, data.region
    own = None if description.region is None else np.array(description.region, np.float32)
    # The model keeps its region in cells, which would cut off heads on the edge of the same one.
    if own is not None and (region is None or _reaches_outside(own, region, frames)):
        frames = [within(frame, own) for frame in frames]
    if region is None or (own is not None and _holds(_on_grid(region, own), own)):
        return frames, count_frames(counter, frames)
    if not counter.model.has_density:
        raise InputError("a region needs a map of people, and this model gives only one count")

    def restricted(result: Result) -> Result:
        if result.density is None or np.isnan(result.count):
            return result
        shares = _on_grid(region, result.density)
        if own is not None:  # the model has cut its own border cells already
            shares = (np.minimum(shares, own) / own.clip(1e-6)).astype(np.float32)
        return result.part(result.density * shares)

    return frames, map(restricted, count_frames(counter, frames))


def _reaches_outside(own: Floats, region: Floats, frames: list[LabelledFrame]) -> bool:
    """Whether `region` goes beyond the model's `own`. Refuses one that it cannot be judged on."""
    shares = _on_grid(region, own)
    if np.minimum(shares, own).sum() <= _SAME_REGION * min(shares.sum(), own.sum()):
        raise InputError("the region lies outside the one that the model counts; choose another")
    if _holds(own, shares):
        return False
    if any(frame.points is None for frame in frames):
        raise InputError(
            "the labels are counts for a region that reaches outside the model's own; "
            "use the region that it was trained with, or label points"
        )
    log.info("The model has its own region, so it is judged where the two overlap")
    return True


def _holds(outer: Floats, inner: Floats) -> bool:
    return bool(np.minimum(outer, inner).sum() >= (1 - _SAME_REGION) * inner.sum())


def _on_grid(region: Floats, cells: Floats) -> Floats:
    return region_cells(region, (CELL * cells.shape[1], CELL * cells.shape[0]))
