"""Turn the model's peaks into proposed heads, and learn from each correction while doing so.

A fixed camera repeats its mistakes. Where a frame looks just as it did in one that the user has
corrected, the correction holds for it too: a poster is removed once, and a seated person is added
once. A logistic regression on the confirmed frames learns the rest: in which parts of the view a
faint peak is a person, and in which a strong one is not.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import expit

from crowdnet.errors import InputError
from crowdnet.inference.points import Points
from crowdnet.media.geometry import Size, resize, same_shape
from crowdnet.media.images import read_image
from crowdnet.web.labelling.frames import Frame, Point, State, as_points
from crowdnet.web.labelling.spotting import SURE, paired, reach

_Floats = NDArray[np.float64]

NEIGHBOURS, MOST_EXAMPLES = 4, 30
"""How many corrected frames a frame is compared with, and how many the regression learns from."""
MOST_PEAKS = 6000
"""In a dense crowd it learns from fewer frames, so that the next one opens at once."""
COMPARED_AT, TOLERANCE = 240, 0.09
"""The short side at which frames are compared, and the change in log brightness that is noise."""
ALIKE = 0.6
"""The likeness from which a spot shows the very same thing."""
PRIOR = np.array([1.6, 0.0, 0.0, 5.0, -2.5])
"""The first weights of the features that `_candidates` lists."""
FREEDOM = np.array([0.5, 0.5, 1.0, 1.0, 1.0])
GRIDS = ((24, 1.6), (6, 1.0))
"""The cells along the short side of each grid of local biases, and how far its biases may go."""


class Proposal(NamedTuple):
    points: list[Point]
    phantoms: list[Point]
    """What the model would have proposed, had the user not removed it in another frame."""


class _Candidates(NamedTuple):
    points: Points
    prior: _Floats
    """The log odds of a head, before the regression."""
    features: Any
    phantom: NDArray[np.bool_]


def propose(frame: Frame, frames: Sequence[Frame]) -> Proposal:
    """`frames` are all of the folder's, in the order of filming."""
    frames = _of_one_view(frame, frames)
    found = _candidates(frame, frames)
    odds = found.prior
    # One model's habits say nothing of another's.
    alike = [f for f in _by_nearness(frame, frames) if f.draft.seen_by == frame.draft.seen_by]
    most = min(MOST_EXAMPLES, 1 + MOST_PEAKS // (len(frame.draft.peaks) + 1))
    if examples := [f for f in alike if f.state is State.CONFIRMED and f.draft.peaks][:most]:
        odds = odds + found.features @ _regression(examples, frames)
    heads = found.points[(odds > 0) & ~found.phantom]
    return Proposal(as_points(heads), as_points(found.points[found.phantom]))


def removed_peaks(frame: Frame) -> Points:
    """The sure peaks of a corrected frame that have no head anywhere near.

    So a second point on one head is no phantom, and nor is one that was moved a little.
    """
    if frame.points is None:
        return np.zeros((0, 2))
    size, sure = frame.draft.size, _sure_peaks(frame)
    return sure[~_any_within(sure, _heads(frame, size), 1.5 * reach(size))]


def frames_with_phantom(frame: Frame, removed: Sequence[Point], frames: Sequence[Frame]) -> int:
    """How many untouched frames lose a point because these were removed from `frame`."""
    size, gone = frame.draft.size, removed_peaks(frame)
    gone = gone[_any_within(gone, np.reshape(removed, (-1, 2)), reach(size))]
    frames, found = _of_one_view(frame, frames), 0
    for other in frames if len(gone) else ():
        if other.state is State.NEW:
            sure = _sure_peaks(other)
            there = _any_within(sure * np.divide(size, other.draft.size), gone, reach(size))
            found += bool(there.any() and _phantoms(other, sure[there], frames).any())
    return found


def _candidates(frame: Frame, frames: Sequence[Frame]) -> _Candidates:
    """A frame's peaks, and the heads of corrected frames that seem not to have moved since."""
    size, (points, people) = frame.draft.size, _peaks(frame)
    neighbours = [f for f in _by_nearness(frame, frames) if f.label is not None][:NEIGHBOURS]
    for other in neighbours[:2]:
        heads = _heads(other, size)
        unseen = paired(heads, points, reach(size)) < 0
        stayed = heads[unseen & (_likeness(frame, other, heads) > 0.2)]
        points = np.vstack([points, stayed])
        people = np.vstack([people, np.full((len(stayed), 2), 0.06)])
    yes, no = np.zeros((2, len(points)))
    for rank, other in enumerate(neighbours):
        weight = _likeness(frame, other, points) / 2**rank
        is_head = paired(points, _heads(other, size), reach(size)) >= 0
        yes, no = yes + weight * is_head, no + weight * ~is_head
    evidence = yes + no + 0.2
    columns = (
        _strength(people),
        np.ones(len(points)),
        people @ [1, -1],
        yes / evidence,
        no / evidence,
    )
    features = np.column_stack(columns)
    local = [freedom * _grid(points / size, cells) for cells, freedom in GRIDS]
    phantom = np.zeros(len(points), bool)
    if frame.points is None:
        phantom = _phantoms(frame, points, frames) & (_strength(people) > 0)
    matrix = sparse.hstack([sparse.csr_array(features * FREEDOM), *local], "csr")
    return _Candidates(points, features @ PRIOR, matrix, phantom)


def _phantoms(frame: Frame, points: Points, frames: Sequence[Frame]) -> NDArray[np.bool_]:
    """Which points the user has removed elsewhere. If frames disagree, the nearest decides."""
    phantom = np.zeros(len(points), bool)
    corrected = [other for other in _by_nearness(frame, frames) if other.points is not None]
    for other in reversed(corrected[:MOST_EXAMPLES]):
        if other.label and phantom.any():
            heads = _heads(other, other.draft.size)
            phantom[phantom] = ~_repeats(frame, points[phantom], other, heads)
        phantom |= _repeats(frame, points, other, removed_peaks(other))
    return phantom


def _repeats(frame: Frame, points: Points, other: Frame, theirs: Points) -> NDArray[np.bool_]:
    """Which of a frame's points lie on one of another frame's, and look as it does there."""
    size = frame.draft.size
    near = _any_within(points, theirs * np.divide(size, other.draft.size), reach(size))
    return near & (_likeness(frame, other, points) > ALIKE) if near.any() else near


def _regression(examples: Sequence[Frame], frames: Sequence[Frame]) -> _Floats:
    """The most probable weights under a unit Gaussian prior."""
    found = [_candidates(frame, frames) for frame in examples]
    sizes = [frame.draft.size for frame in examples]
    is_head = np.concatenate(
        [
            paired(each.points, _heads(frame, size), reach(size)) >= 0
            for each, frame, size in zip(found, examples, sizes, strict=True)
        ]
    )
    features = sparse.vstack([each.features for each in found], "csr")
    prior, transposed = np.concatenate([each.prior for each in found]), features.T.tocsr()

    def loss(weights: _Floats) -> tuple[float, _Floats]:
        odds = prior + features @ weights
        value = np.logaddexp(0, odds).sum() - odds @ is_head + weights @ weights / 2
        return value, transposed @ (expit(odds) - is_head) + weights

    start = np.zeros(features.shape[1])
    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 25}).x)


def _peaks(frame: Frame) -> tuple[Points, _Floats]:
    table = np.reshape(frame.draft.peaks, (-1, 4)).astype(float)
    return table[:, :2], table[:, 2:]


def _sure_peaks(frame: Frame) -> Points:
    points, people = _peaks(frame)
    return np.asarray(points[_strength(people) > 0])


def _strength(people: _Floats) -> _Floats:
    """Above 0 where the model, left to itself, would propose a head."""
    return np.asarray(np.log(people.mean(axis=1).clip(0.01, 1.2) / SURE))


def _heads(frame: Frame, size: Size) -> Points:
    """The user's points, as they would lie on a frame of `size`."""
    return np.asarray(np.reshape(frame.points or [], (-1, 2)) * np.divide(size, frame.draft.size))


def _any_within(points: Points, others: Points, distance: float) -> NDArray[np.bool_]:
    return np.asarray(KDTree(others).query(points)[0] <= distance)


def _of_one_view(frame: Frame, frames: Sequence[Frame]) -> list[Frame]:
    return [other for other in frames if same_shape(other.draft.size, frame.draft.size)]


def _by_nearness(frame: Frame, frames: Sequence[Frame]) -> list[Frame]:
    place = [other.image for other in frames].index(frame.image)
    return [frames[n] for n in sorted(range(len(frames)), key=lambda n: abs(n - place))[1:]]


def _grid(shares: Points, cells: int) -> Any:
    """Spread each point over the four nearest nodes of a grid, bilinearly."""
    columns, rows = round(1.5 * cells) + 2, cells + 2
    place = shares.clip(0, 1) * (columns - 2, rows - 2)
    nodes = place.astype(int)[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]
    weights = (1 - np.abs(nodes - place[:, None])).prod(axis=2)
    where = np.repeat(np.arange(len(shares)), 4), (nodes @ [1, columns]).ravel()
    return sparse.csr_array((weights.ravel(), where), (len(shares), columns * rows))


def _likeness(frame: Frame, other: Frame, points: Points) -> _Floats:
    """From 0 to 1: how alike two frames look round each of the first one's points."""
    with suppress(InputError):  # an image may have been deleted
        change = _change(*sorted([frame.image.absolute(), other.image.absolute()]))
        cells = (points / frame.draft.size).clip(0, 0.9999) * change.shape[::-1]
        columns, rows = cells.astype(int).T
        return np.asarray(np.exp(-((change[rows, columns] / (255 * TOLERANCE)) ** 2)))
    return np.zeros(len(points))


@lru_cache(maxsize=400)
def _change(image: Path, other: Path) -> NDArray[np.uint8]:
    first = _appearance(image)
    second = cv2.resize(_appearance(other), first.shape[1::-1])
    change = cv2.transform(cv2.absdiff(first, second), np.full((1, 3), 1 / 3))
    return np.asarray(cv2.convertScaleAbs(cv2.GaussianBlur(change, (0, 0), 4), alpha=255), np.uint8)


@lru_cache(maxsize=64)
def _appearance(image: Path) -> NDArray[np.float32]:
    """Log colours less their mean, which a change of exposure or white balance leaves alone."""
    picture = read_image(image, COMPARED_AT)
    width, height = (round(side * COMPARED_AT / min(picture.size)) for side in picture.size)
    small = resize(picture.pixels, (min(width, 4000), min(height, 4000))).astype(np.float32)
    logs = np.log(cv2.GaussianBlur(small, (0, 0), 0.7) + 30)
    return np.asarray(logs - cv2.mean(logs)[:3], np.float32)
