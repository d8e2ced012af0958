"""Score results against labels."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from tqdm import tqdm

from crowdnet.errors import FrameError
from crowdnet.inference.counter import Counter, Result
from crowdnet.labels.records import LabelledFrame
from crowdnet.media.status import Status
from crowdnet.report.metrics import score
from crowdnet.report.page import Report, Scored

WORST_FRAMES = 6


def count_frames(counter: Counter, frames: Sequence[LabelledFrame]) -> Iterable[Result]:
    results = counter.map_readers(frame.read for frame in frames)
    return tqdm(results, "Counting", len(frames), leave=False, disable=None, unit="frame")


def evaluate(title: str, frames: Sequence[LabelledFrame], results: Iterable[Result]) -> Report:
    """Score the frames that have a count."""
    rows: list[Scored] = []
    left_out: dict[Status, list[LabelledFrame]] = {}
    worst: list[tuple[Scored, Result]] = []
    for frame, result in zip(frames, results, strict=True):
        if math.isnan(result.count):
            left_out.setdefault(result.status, []).append(frame)
            continue
        rows.append(Scored(frame, result.count, result.low, result.high))
        worst = sorted([*worst, (rows[-1], result)], key=lambda pair: -abs(pair[0].error))
        del worst[WORST_FRAMES:]
    if not rows:
        reasons = "; ".join(f"{status}: {status.meaning}" for status in left_out)
        raise FrameError(f"all {len(frames)} frames are left out, with no count ({reasons})")
    metrics = score([row.predicted for row in rows], [row.frame.count for row in rows])
    metrics["coverage"] = float(np.mean([row.low <= row.frame.count <= row.high for row in rows]))
    metrics["interval_width"] = float(np.mean([row.high - row.low for row in rows]))
    metrics["frames"] = len(rows)
    metrics["left_out"] = len(frames) - len(rows)
    return Report(title, rows, worst, metrics, left_out=left_out)


def summary(report: Report) -> str:
    values = report.metrics
    guess = "" if report.guess is None else f" (always guessing the mean: {report.guess:.2f})"
    return (
        f"{report.verdict}\n"
        f"{report.title}, {values['frames']} frames: MAE {values['mae']:.2f}{guess}, "
        f"MSE {values['mse']:.2f}, RMSE {values['rmse']:.2f}, bias {values['bias']:+.2f}\n"
        f"The 90% interval covers {values['coverage']:.0%} of them, "
        f"at a mean width of {values['interval_width']:.1f}"
    ) + "".join(f"\n{note}" for note in report.notes)
