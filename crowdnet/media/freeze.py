"""Notice a source that repeats one picture."""

import math
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdnet.media.blind import between_captions

PATIENCE = 15.0
"""Seconds without a change before it is believed."""
KEYS_KEPT = 64
"""How many key frames back a repeat is looked for."""
_REST = 0.5
"""Seconds after a movement in which no other is looked for, and between key frames while moving."""
_THUMBNAIL = 96, 48
_NOISE = 8
"""Grey levels by which compression alone changes a thumbnail's pixel."""
_SETTLED = 0.0015
"""The mean difference between key frames of one picture, as a share of its contrast.

The noise of a sensor gives several times more.
"""
_FULL_CONTRAST = 50


class FreezeWatch:
    """Follows one source's frames.

    An encoder repeats a still room exactly too, but only up to its next key frame, which takes in
    fresh sensor noise. So only key frames that repeat are proof: exactly, or nearly, as they do
    when a recorder encodes a frozen picture again. Without them a source is merely `still`.
    """

    def __init__(self) -> None:
        self.reference: NDArray[np.uint8] | None = None
        self.key_frames = deque[int](maxlen=KEYS_KEPT)
        self.last_key: NDArray[np.uint8] | None = None
        self.now = self.looked_at_key = self.moved = self.fresh = -math.inf
        self.repeats = self.was_key = False

    @property
    def still(self) -> bool:
        return self.now - self.moved >= PATIENCE

    @property
    def frozen(self) -> bool:
        # An encoder takes several key frames to settle on a picture, so they need less patience.
        return self.repeats and self.still and self.now - self.fresh >= PATIENCE / 2

    def see(self, seconds: float, is_key: bool, grey: Callable[[], NDArray[np.uint8]]) -> None:
        self.now, was_key, self.was_key = seconds, self.was_key, is_key
        # While things move, a look now and then is enough. After that, the first move must show.
        is_key &= self.still or abs(seconds - self.looked_at_key) >= _REST
        if 0 <= seconds - self.moved < _REST and not is_key:
            return
        scene = between_captions(grey())
        thumbnail = _thumbnail(scene)
        if self.reference is None or seconds < self.moved or _differ(thumbnail, self.reference):
            self.reference, self.moved, self.repeats = thumbnail, seconds, False
            self.fresh, self.last_key = seconds, None
            self.key_frames.clear()
        if is_key:
            self.looked_at_key, digest = seconds, _digest(scene)
            # Where every frame is a key frame, as in MJPEG, faint noise changes very few pixels.
            rows = None if was_key else _some_rows(scene)
            self.repeats = digest in self.key_frames or _nearly_equal(rows, self.last_key)
            self.key_frames.append(digest)
            self.last_key = rows
            if not self.repeats:
                self.fresh = seconds


class Glimpse(NamedTuple):
    """A sound frame as a `FreezeWatch` sees it. A few can show that the watch would say nothing."""

    seconds: float
    thumbnail: NDArray[np.uint8]
    digest: int | None
    rows: NDArray[np.uint8] | None
    """Only a key frame has these two."""

    @classmethod
    def of(cls, seconds: float, grey: NDArray[np.uint8], is_key: bool) -> Glimpse:
        scene = between_captions(grey)
        if not is_key:
            return cls(seconds, _thumbnail(scene), None, None)
        return cls(seconds, _thumbnail(scene), _digest(scene), _some_rows(scene))

    def is_unlike(self, other: Glimpse) -> bool:
        """Whether no reference can be like both, so that the watch saw a movement between them."""
        return _differ(self.thumbnail, other.thumbnail, 2 * _NOISE)


def shows_movement(earlier: Glimpse, now: Glimpse) -> bool:
    """Whether a watch would be neither still nor frozen now, whatever the other frames are."""
    return now.seconds - earlier.seconds < PATIENCE - _REST and earlier.is_unlike(now)


def may_repeat(keys: Sequence[Glimpse]) -> bool:
    """Whether a watch could take the first of these key frames, the latest, for a repeat."""
    latest, *earlier = keys
    if any(after.seconds - before.seconds < _REST for after, before in pairwise(keys)):
        return True  # it passes over some of them, and may then remember older ones
    return bool(earlier) and (
        _nearly_equal(latest.rows, earlier[0].rows) or latest.digest in [k.digest for k in earlier]
    )


def _digest(scene: NDArray[np.uint8]) -> int:
    return zlib.crc32(np.ascontiguousarray(scene).data)


def _some_rows(scene: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return scene[::8].copy()


def _nearly_equal(one: NDArray[np.uint8] | None, other: NDArray[np.uint8] | None) -> bool:
    if one is None or other is None or one.shape != other.shape:
        return False
    contrast = min(float(cv2.meanStdDev(one)[1][0, 0]), _FULL_CONTRAST)
    return cv2.norm(one, other, cv2.NORM_L1) < _SETTLED * contrast * one.size


def _thumbnail(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Averages a sample of the pixels, so that a large frame costs no more than a small one."""
    sample = cv2.resize(grey, (4 * _THUMBNAIL[0], 4 * _THUMBNAIL[1]), None, 0, 0, cv2.INTER_NEAREST)
    return np.asarray(cv2.resize(sample, _THUMBNAIL, interpolation=cv2.INTER_AREA), np.uint8)


def _differ(one: NDArray[np.uint8], other: NDArray[np.uint8], by: int = _NOISE) -> bool:
    return cv2.norm(one, other, cv2.NORM_INF) > by
