"""Notice a source that repeats one picture."""

import math
import zlib
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdnet.media.blind import between_captions

PATIENCE = 15.0
"""Seconds without a change before it is believed."""
_LOOK_EVERY = 0.5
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
        self.key_frames: set[int] = set()
        self.last_key: NDArray[np.uint8] | None = None
        self.now = self.looked = self.looked_at_key = self.moved = self.fresh = -math.inf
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
        last = self.looked_at_key if is_key else self.looked
        if abs(seconds - last) < _LOOK_EVERY and not self.still:
            return
        self.looked, scene = seconds, between_captions(grey())
        thumbnail = _thumbnail(scene)
        if self.reference is None or seconds < self.moved or _differ(thumbnail, self.reference):
            self.reference, self.moved, self.repeats = thumbnail, seconds, False
            self.fresh, self.key_frames, self.last_key = seconds, set(), None
        if is_key:
            self.looked_at_key, digest = seconds, zlib.crc32(np.ascontiguousarray(scene).data)
            # Where every frame is a key frame, as in MJPEG, faint noise changes very few pixels.
            rows = None if was_key else scene[::8].copy()
            self.repeats = digest in self.key_frames or _nearly_equal(rows, self.last_key)
            self.key_frames, self.last_key = {*list(self.key_frames)[:63], digest}, rows
            if not self.repeats:
                self.fresh = seconds


def _nearly_equal(one: NDArray[np.uint8] | None, other: NDArray[np.uint8] | None) -> bool:
    if one is None or other is None or one.shape != other.shape:
        return False
    contrast = min(float(cv2.meanStdDev(one)[1][0, 0]), _FULL_CONTRAST)
    return cv2.norm(one, other, cv2.NORM_L1) < _SETTLED * contrast * one.size


def _thumbnail(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Averages a sample of the pixels, so that a large frame costs no more than a small one."""
    sample = cv2.resize(grey, (4 * _THUMBNAIL[0], 4 * _THUMBNAIL[1]), None, 0, 0, cv2.INTER_NEAREST)
    return np.asarray(cv2.resize(sample, _THUMBNAIL, interpolation=cv2.INTER_AREA), np.uint8)


def _differ(one: NDArray[np.uint8], other: NDArray[np.uint8]) -> bool:
    return cv2.norm(one, other, cv2.NORM_INF) > _NOISE
