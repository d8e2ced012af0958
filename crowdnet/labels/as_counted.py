"""Train on frames as counting sees them: inside their black bars, and only the usable ones."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from crowdnet.labels.records import LabelledFrame
from crowdnet.media.bars import WHOLE, Window, inside_bars
from crowdnet.media.blind import is_blind
from crowdnet.media.cores import cores
from crowdnet.media.geometry import Picture
from crowdnet.media.status import Status

log = logging.getLogger(__name__)

_SHORT_SIDE = 480


def without_bars(frame: LabelledFrame) -> LabelledFrame:
    """Not for a data set with a region or a perspective map, which lie over the whole frame."""
    window = inside_bars(frame.read(_SHORT_SIDE).pixels)
    if window == WHOLE:
        return frame
    points = frame.points
    if points is not None:
        start, end = np.array(window, np.float32).reshape(2, 2)
        points = ((points - start) / (end - start)).clip(0, 1 - 1e-6)
    return replace(frame, read=partial(_read, frame.read, window), points=points)


def _read(read: Callable[[int | None], Picture], window: Window, short_side: int | None) -> Picture:
    return window.cut(read(None))


def without_unusable(frames: Sequence[LabelledFrame]) -> list[LabelledFrame]:
    """A frozen frame stays, since its label is true of its picture."""
    with ThreadPoolExecutor(cores()) as pool:
        faults = dict(zip(frames, pool.map(_fault, frames), strict=True))
    if bad := [frame for frame in frames if faults[frame]]:
        kinds = " or ".join(sorted({str(faults[frame]) for frame in bad}))
        log.warning("Leaving out %d %s frame(s), such as %s", len(bad), kinds, bad[0].name)
    return [frame for frame in frames if not faults[frame]]


def _fault(frame: LabelledFrame) -> Status | None:
    picture = frame.read(_SHORT_SIDE)
    if picture.status is Status.DAMAGED:
        return Status.DAMAGED
    return Status.BLIND if is_blind(inside_bars(picture.pixels).cut(picture).pixels) else None
