"""Show training what counting shows the network: the picture inside a frame's black bars."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from crowdnet.labels.records import LabelledFrame
from crowdnet.media.bars import WHOLE, Window, inside_bars
from crowdnet.media.geometry import Picture

_SEARCH_SIDE = 480


def without_bars(frame: LabelledFrame) -> LabelledFrame:
    """Not for a data set with a region or a perspective map, which lie over the whole frame."""
    window = inside_bars(frame.read(_SEARCH_SIDE).pixels)
    if window == WHOLE:
        return frame
    points = frame.points
    if points is not None:
        start, end = np.array(window, np.float32).reshape(2, 2)
        points = ((points - start) / (end - start)).clip(0, 1 - 1e-6)
    return replace(frame, read=partial(_read, frame.read, window), points=points)


def _read(read: Callable[[int | None], Picture], window: Window, short_side: int | None) -> Picture:
    return window.cut(read(None))
