"""A fixed camera's view with nobody in it.

Counts alone cannot tell a plant that is counted from a person who is missed, since the two
cancel. One picture of the empty view, labelled zero, can.
"""

from collections.abc import Sequence

import numpy as np

from crowdnet.data.records import LabelledFrame
from crowdnet.data.samples import FrameCache, Framing
from crowdnet.data.splits import evenly_spaced
from crowdnet.media.geometry import Picture
from crowdnet.model.network import CrowdNet
from crowdnet.training.precision import predict

FRAMES = 31
MAX_STILL = 1 / 3
"""If this share of what a network counts is in the median too, those are people who keep still."""


def find_background(
    frames: Sequence[LabelledFrame], framing: Framing, cache: FrameCache, network: CrowdNet
) -> Picture | None:
    """The frames' median, if they have one size and `network` finds few people in it."""
    frames = evenly_spaced(frames, FRAMES)
    pictures = [cache.get(frame, framing.short_side) for frame in frames]
    if len({picture.pixels.shape for picture in pictures}) != 1:
        return None
    stack, middle = np.stack([picture.pixels for picture in pictures], axis=-1), len(frames) // 2
    median = Picture(np.partition(stack, middle)[..., middle].copy(), pictures[0].size)
    shown = [LabelledFrame("", lambda _: median, 0), *evenly_spaced(frames, 8)]
    still, *counts = (count for count, _ in predict(network, framing, shown))
    return median if still < MAX_STILL * np.mean(counts) else None
