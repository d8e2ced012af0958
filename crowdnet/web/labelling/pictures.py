"""Frames as JPEG, to be stored and to be shown."""

from functools import lru_cache
from pathlib import Path

import cv2

from crowdnet.media.geometry import Picture, resize
from crowdnet.media.images import read_image

THUMBNAIL, CARD, FULL = 144, 540, 4320
"""Short sides, in pixels."""


def as_jpeg(picture: Picture, short_side: int | None = None) -> bytes:
    """With square pixels, and no larger than the frame itself."""
    scale = min(1, short_side / min(picture.size)) if short_side else 1
    width, height = (max(1, round(side * scale)) for side in picture.size)
    pixels = cv2.cvtColor(resize(picture.pixels, (width, height)), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes()


@lru_cache(maxsize=64)
def for_browser(image: Path, short_side: int) -> bytes:
    """Decoded here, so that any format shows, and is turned just as training will turn it."""
    return as_jpeg(read_image(image, short_side), short_side)
