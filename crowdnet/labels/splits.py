"""Choose frames to hold out. Neighbours are near copies, so they go in contiguous blocks."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from crowdnet.labels.records import LabelledFrame


class Split(NamedTuple):
    train: list[LabelledFrame]
    held_out: list[LabelledFrame]


def hold_out(
    frames: Sequence[LabelledFrame], share: float, runs: int, most: int, gap: float = 0.1
) -> Split:
    """Hold out the end of each of `runs` equal stretches.

    On either side of a run, `gap` times its length goes unused.
    """
    length = max(1, round(min(share * len(frames), most) / runs))
    margin = int(gap * length)
    held, unused = np.zeros((2, len(frames)), bool)
    for end in np.linspace(0, len(frames), runs + 1)[1:].round().astype(int):
        held[end - length : end] = True
        unused[max(0, end - length - margin) : end + margin] = True
    first = _first_copies(frames)
    return Split(_where(frames, ~unused[first]), _where(frames, held[first]))


def cross_splits(frames: Sequence[LabelledFrame], folds: int, runs: int) -> list[Split]:
    """Blocked cross-validation: each fold holds out `runs` stretches of consecutive frames."""
    pictures, picture = np.unique(_first_copies(frames), return_inverse=True)
    fold = fold_numbers(len(pictures), folds, runs)[picture]
    return [Split(_where(frames, fold != n), _where(frames, fold == n)) for n in np.unique(fold)]


def different_frames(frames: Sequence[LabelledFrame]) -> int:
    """Consecutive frames with one count are near copies, so they are taken as one."""
    return sum(1 for _ in groupby(frame.count for frame in frames))


def fold_numbers(length: int, folds: int, runs: int = 1) -> np.ndarray:
    return np.arange(length) * min(folds * runs, length) // length % folds


def evenly_spaced[T](items: Sequence[T], most: int, phase: float = 0.5) -> list[T]:
    """At most `most` items, one from each equal stretch, `phase` of the way through it."""
    most = min(most, len(items))
    return [items[int((n + phase) * len(items) / most)] for n in range(most)]


def subset(
    items: Sequence[LabelledFrame], seed: int, frames: int | None, above: float | None, keep: float
) -> list[LabelledFrame]:
    """Make labels imbalanced (only `keep` of the counts over `above`), then scarce (`frames`)."""
    rng = np.random.default_rng(seed)
    if above is not None:
        items = [frame for frame in items if frame.count <= above or rng.random() < keep]
    return evenly_spaced(items, frames or len(items), rng.random())


def _first_copies(frames: Sequence[LabelledFrame]) -> list[int]:
    """The index of each frame's first copy, so that all copies of a picture share a split."""
    first: dict[str | int, int] = {}
    return [first.setdefault(frame.original or n, n) for n, frame in enumerate(frames)]


def _where(frames: Sequence[LabelledFrame], chosen: np.ndarray) -> list[LabelledFrame]:
    return [frames[index] for index in np.flatnonzero(chosen).tolist()]
