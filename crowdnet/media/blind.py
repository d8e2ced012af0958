"""Tell a picture of a scene from a covered lens, a blank frame or a "no signal" screen."""

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdnet.media.geometry import Pixels

_SAMPLE = 128, 96
_CAPTIONS = 1 / 6
"""The share of the height, at the top and at the bottom, where cameras write a name or a clock."""
_FAINT = 20
"""A roughness under which compression turns noise into blotches, which look like texture."""
_FLAT = 2
"""Grey levels by which compression makes a drawn colour vary."""
_ABSENT = 12
"""The level under which a colour has none of red, of green or of blue."""


def between_captions(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    margin = int(len(picture) * _CAPTIONS)
    return picture[margin : len(picture) - margin]


def is_blind(pixels: Pixels) -> bool:
    """Brightness plays no part: a dim room has edges, and a lens under white cloth has none."""
    sample = np.asarray(cv2.resize(pixels, _SAMPLE), np.uint8)
    grey = np.asarray(cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY), np.uint8)
    return not _has_edges(grey, pixels) or _is_drawn(sample, grey)


def _has_edges(grey: NDArray[np.uint8], pixels: Pixels) -> bool:
    """Averaging blocks of pixels wipes out noise and keeps edges. A glow has none at any scale."""
    fine = between_captions(grey).astype(np.float32)
    coarse = cv2.resize(fine, None, fx=1 / 4, fy=1 / 4, interpolation=cv2.INTER_AREA)
    edges, noise = np.abs(cv2.Laplacian(coarse, -1)[1:-1, 1:-1]), _roughness(fine)
    if np.count_nonzero(edges > max(1.5 * noise, 3 + 0.02 * cv2.mean(coarse)[0])) > 1:
        return True
    if noise < _FAINT:
        return False
    # Asphalt, grass and a dense crowd are rough all over. Noise keeps only a quarter of that.
    if edges.mean() > 0.3 * noise:
        return True
    # A pattern can pass for noise from afar, but not close up. A tiny frame has no close-up.
    row, column = len(pixels) // 2, pixels.shape[1] // 2
    close = pixels[row : row + _SAMPLE[1], column : column + _SAMPLE[0], 1]
    return (
        min(pixels.shape[:2]) < 2 * _SAMPLE[1] or _roughness(close.astype(np.float32)) < noise / 2
    )


def _roughness(grey: NDArray[np.float32]) -> float:
    return cv2.norm(cv2.Laplacian(grey, -1), cv2.NORM_L1) / grey.size


def _is_drawn(sample: Pixels, grey: NDArray[np.uint8]) -> bool:
    """Whether this is a test card, or a message on one flat colour."""
    steps = cv2.absdiff(grey[1:], grey[:-1])
    if np.count_nonzero(steps > _FLAT) > 0.2 * steps.size:
        return False
    if _is_test_card(sample):
        return True
    middle = between_captions(grey)
    levels = cv2.calcHist([middle], [0], None, [256], [0, 256]).ravel().tolist()
    background = levels.index(max(levels))
    plain = sum(levels[max(0, background - _FLAT) : background + _FLAT + 1])
    if middle.size - plain > 0.2 * middle.size:
        return False
    ink = np.abs(middle.astype(np.int16) - background)
    # A lit doorway at night is surrounded by flat black too, but has many tones, and is no line.
    rows, columns = np.nonzero(ink > max(ink.max() / 4, 4 * _FLAT))
    if not len(rows):
        return False
    one_tone = np.mean(ink[rows, columns] > 0.85 * ink.max()) > 0.5
    return bool(np.ptp(columns) > (1 if one_tone else 3) * np.ptp(rows))


def _is_test_card(sample: Pixels) -> bool:
    """Whether most of it is in pure, strong colours."""
    half = sample.size / 3 / 2
    if np.count_nonzero(sample < _ABSENT) <= half:  # the quick answer for any scene but a dark one
        return False
    red, green, blue = cv2.split(sample)
    weakest, strongest = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    between = red.astype(np.int16) + green + blue - weakest - strongest
    pure = (between < 24) | (strongest - between < 24)  # unlike the blue of a sky
    return bool(np.count_nonzero((weakest < _ABSENT) & (strongest > 120) & pure) > half)
