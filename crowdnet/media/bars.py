"""Find the picture inside black bars, and put what was found in it back on the whole frame."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdnet.media.geometry import Picture, Pixels, size_of

_BLACK = 24
"""Above the 16 that video's black has when it is taken for full range."""
_BLACKS = bytes(range(_BLACK + 1))
_THINNEST, _THINNEST_ALONE, _SMALLEST_PICTURE = 0.025, 0.05, 0.2
"""Shares of the frame's side. Thinner bars hardly change the scale of what is inside them."""
_SAMPLES = 48


class Window(NamedTuple):
    """A part of a frame, in shares of its width and height."""

    left: float = 0
    top: float = 0
    right: float = 1
    bottom: float = 1

    def cut(self, picture: Picture) -> Picture:
        if self == WHOLE:
            return picture
        left, top, right, bottom = map(round, np.multiply(self, size_of(picture.pixels) * 2))
        width, height = picture.size
        size = round(width * (self.right - self.left)), round(height * (self.bottom - self.top))
        return Picture(picture.pixels[top:bottom, left:right], size)

    def on_frame(self, density: NDArray[np.float32]) -> NDArray[np.float32]:
        """Turn a map of the window into a map of the frame, with the same sum."""
        if self == WHOLE:
            return density
        down = _overlaps(self.top, self.bottom, density.shape[0])
        across = _overlaps(self.left, self.right, density.shape[1])
        return np.asarray(down @ density @ across.T, np.float32)


WHOLE = Window()


def inside_bars(pixels: Pixels) -> Window:
    width, height = size_of(pixels)
    top, bottom = _between_bars(pixels)
    left, right = _between_bars(pixels[top:bottom].swapaxes(0, 1))
    return Window(left / width, top / height, right / width, bottom / height)


def _between_bars(pixels: Pixels) -> tuple[int, int]:
    """The first row of the picture, and the one after its last."""
    lines, rows = pixels[:, :: max(1, pixels.shape[1] // _SAMPLES), 1], len(pixels)
    thin, thick = int(0.8 * _THINNEST * rows), int(0.9 * _THINNEST_ALONE * rows)

    def is_dark(row: int) -> bool:
        # On so few pixels, a call to NumPy costs more than the work.
        levels: bytes = lines[row].tobytes()
        return 2 * len(levels.translate(None, _BLACKS)) < len(levels)

    if not (is_dark(thick) or is_dark(-1 - thick) or (is_dark(thin) and is_dark(-1 - thin))):
        return 0, rows
    lit = np.count_nonzero(lines > _BLACK, axis=1) / lines.shape[1]
    (first, first_step), (last, last_step) = _bar(lit), _bar(lit[::-1])
    # A night sky is black too. A bar ends along one straight line, or has its like opposite it.
    both = min(first, last) if max(first_step, last_step) > 0.25 else 0
    first, last = (
        bar if step > 0.7 and bar - both >= _THINNEST_ALONE * rows else both
        for bar, step in ((first, first_step), (last, last_step))
    )
    return (first, rows - last) if rows - first - last >= _SMALLEST_PICTURE * rows else (0, rows)


def _bar(lit: NDArray[np.float64]) -> tuple[int, float]:
    """How many black rows come first, and by how much the share of lit pixels then steps up."""
    rows = int(np.argmax(lit > 0.6 * lit.max()))
    if rows < max(3, _THINNEST * len(lit)) or lit[:rows].mean() > 0.05:  # a clock may be in it
        return 0, 0.0
    return rows, float(lit[rows : rows + 2].max() - lit[rows - 2])


def _overlaps(start: float, end: float, cells: int) -> NDArray[np.float64]:
    """The share of each of a window's cells (columns) in each of the frame's cells (rows)."""
    edges = np.linspace(0, 1, round(cells / (end - start)) + 1)
    passed = (edges[:, None] - start) / (end - start) * cells - np.arange(cells)
    return np.asarray(np.diff(passed.clip(0, 1), axis=0))
