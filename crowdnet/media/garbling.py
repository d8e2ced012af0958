"""Notice damage in H.265, whose decoder turns any bytes into a picture without complaint."""

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from crowdnet.media.losses import Packet

_BLANK = bytes(16)
_CELLS = 40, 30
_CHANGE = 20
"""Levels by which a cell's colour must change."""
_TORN = 0.3
"""People's movement from one frame to the next scores up to about 0.17."""
_LONGEST_STEP = 0.15
"""Seconds between frames. In a longer time, people change as much as damage does."""


def has_blank(packet: Packet) -> bool:
    """Whether zeros stand for a lost sector. An encoder escapes them, but may pad a unit's end."""
    data, start = bytes(packet), 0
    if _BLANK not in data:
        return False
    if data.startswith((b"\0\0\0\1", b"\0\0\1")):
        return any(_BLANK in unit.rstrip(b"\0") for unit in data.split(b"\0\0\1"))
    while start < len(data):
        end = start + 4 + int.from_bytes(data[start : start + 4])
        if _BLANK in data[start + 4 : end].rstrip(b"\0"):
            return True
        start = end
    return False


class TearWatch:
    """Blocks are coded from the top down, so a damaged key frame is sound only above some row."""

    def __init__(self) -> None:
        self.before: av.VideoFrame | None = None
        self.sound_key: NDArray[np.uint8] | None = None
        self.in_doubt = False
        """Whether the last key frame looks torn, but came after a skip. The next one will tell."""

    def skip(self) -> None:
        """Frames are left out before the next one."""
        self.before = None

    def is_torn(self, frame: av.VideoFrame) -> bool:
        before, self.before = self.before, frame
        self.in_doubt &= not frame.key_frame
        if not frame.key_frame or (before and before.key_frame):
            return False
        cells = _cells(frame)
        if before is None and self.sound_key is not None and _tear(self.sound_key, cells) > _TORN:
            self.in_doubt = True
            return False
        step = (frame.time or 0) - (before.time or 0) if before else 0
        # A sound key frame differs from a damaged frame before it too, but not from the last key.
        if (
            before
            and self.sound_key is not None
            and 0 < step <= _LONGEST_STEP
            and _tear(self.sound_key, cells) > _TORN
            and _tear(_cells(before), cells) > _TORN
        ):
            return True
        self.sound_key = cells
        return False


def _cells(frame: av.VideoFrame) -> NDArray[np.uint8]:
    width, height = (4 * side for side in _CELLS)
    small = VideoReformatter().reformat(
        frame, width, height, "rgb24", interpolation="POINT", threads=1
    )
    return np.asarray(
        cv2.resize(small.to_ndarray(), _CELLS, interpolation=cv2.INTER_AREA), np.uint8
    )


def _tear(one: NDArray[np.uint8], other: NDArray[np.uint8]) -> float:
    """The share of cells that changed below the best row, less three times the share above it."""
    changed = (cv2.absdiff(one, other).max(axis=2) > _CHANGE).mean(axis=1)
    rows = np.arange(3, len(changed) - 4)
    above = changed.cumsum()[rows - 1]
    return float(np.max((changed.sum() - above) / (len(changed) - rows) - 3 * above / rows))
