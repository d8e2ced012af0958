"""Fit a model's spread to its errors on frames that it did not train on."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import stats

from crowdnet.inference.intervals import LEVEL, unit_variance
from crowdnet.labels.records import LabelledFrame
from crowdnet.labels.splits import Split, different_frames
from crowdnet.training.prediction import Estimate

MIN_SPREAD, MAX_SPREAD = 0.05, 20
DRIFTS = (0.0, 0.05, 0.1, 0.15, 0.2)
LATER_DRIFT, MAX_DRIFT = 0.04, 0.1


def calibrate(
    frames: Sequence[LabelledFrame], estimates: Sequence[Estimate], drift: float = 0.0
) -> tuple[float, float]:
    """Return the spread and the drift. One camera keeps `drift`; several scenes choose theirs.

    On a new scene the bias is proportional to the count, and the drift covers that. Covering it
    with the spread would also widen the intervals of a few clear people.
    """
    scenes: dict[str, list[tuple[float, Estimate]]] = defaultdict(list)
    for frame, estimate in zip(frames, estimates, strict=True):
        scenes[frame.scene].append((frame.count, estimate))
    if len(scenes) == 1:
        return max(MIN_SPREAD, _gaussian_spread(*scenes.values())), drift

    def width(pair: tuple[float, float]) -> float:
        return float(np.mean([np.log(estimate.result(*pair).deviation) for estimate in estimates]))

    pairs = [(max(_covering_spread(s, drift) for s in scenes.values()), drift) for drift in DRIFTS]
    return min(pairs, key=width)


def later_drift(split: Split) -> float:
    """The deviation of a camera's relative bias over time, which one stretch cannot measure.

    Trial fits do measure it, if the frames are far enough apart for their counts to be unrelated.
    From counts alone it is the larger the fewer different frames there were.
    """
    counts = np.array([frame.count for frame in split.train])
    changes = np.diff(counts)
    if not split.held_out and np.mean(changes**2) > 0.6 * counts.var():  # autocorrelation < 0.7
        return 0.0
    if any(frame.points is not None for frame in split.train):
        return LATER_DRIFT
    return float(np.clip(0.4 / np.sqrt(different_frames(split.train)), LATER_DRIFT, MAX_DRIFT))


def effective_size(errors: np.ndarray) -> float:
    """The effective sample size, which is small since errors are autocorrelated."""
    centred = errors - errors.mean()
    memory = np.clip(centred[1:] @ centred[:-1] / (centred @ centred + 1e-12), 0, 0.9)
    return float(max(3.0, len(errors) * (1 - memory) / (1 + memory)))


def _gaussian_spread(scene: Sequence[tuple[float, Estimate]]) -> float:
    """The errors' root mean square, widened by Student's t for their effective sample size."""
    errors = np.array(
        [(e.count - truth) / (e.variance or unit_variance(e.count)) ** 0.5 for truth, e in scene]
    )
    independent = effective_size(errors)
    tail = (1 + LEVEL) / 2
    widening = stats.t.ppf(tail, independent) / stats.norm.ppf(tail)
    return float(np.sqrt(np.mean(errors**2) * (1 + 1 / independent)) * widening)


def _covering_spread(scene: Sequence[tuple[float, Estimate]], drift: float) -> float:
    """The least spread whose intervals cover the scene, or as much of it as any can.

    It is a quantile, since on a new scene a few outliers would decide a root mean square. Coverage
    does not only rise with the spread: a very wide interval leaves out 0.
    """
    best = 0.0, MIN_SPREAD
    for spread in np.geomspace(MIN_SPREAD, MAX_SPREAD, 250).tolist():
        results = ((truth, estimate.result(spread, drift)) for truth, estimate in scene)
        coverage = float(np.mean([r.low <= truth <= r.high for truth, r in results]))
        if coverage > best[0]:
            best = coverage, spread
        if coverage >= LEVEL:
            break
    return best[1]
