"""Tell whether a frame shows the camera view that a model was trained on.

A view is known by its landmarks: the cells of a coarse grid in which an edge keeps its
orientation from frame to frame. Light changes an edge's contrast, and even its sign, but not its
orientation. A signature holds no brightness, no colour and nothing finer than a cell.
"""

import base64
import re
from collections.abc import Sequence
from enum import Enum, auto

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdnet.errors import InputError
from crowdnet.media.blind import is_blind
from crowdnet.media.geometry import Pixels, Size, resize, size_of

Field = NDArray[np.float32]
"""(rows, columns, 2): each cell's edge, as a vector at twice its angle."""

# Stored signatures depend on this block, and on `_tensor`, `_orientations` and `_detail`.
# A change to any of them needs a new version beside this one.
_SIGNATURE = re.compile(r"^1:([1-9]\d{0,5})x([1-9]\d{0,5}):([A-Za-z0-9+/=]+)$")
_COLUMNS, _ROWS = 40, 30
_NOISE = 100
"""The squared gradient below which a cell counts as flat."""
_SURROUND = 5, 5

_FEWEST_FRAMES = 4
_FEWEST_LANDMARKS, _MOST_LANDMARKS = 120, 400
_STEADY = 0.2
"""The least length of a landmark's mean vector. Passers-by average out to less."""
_MATCH = 0.15
"""A correlation with the landmarks that chance hardly ever reaches, at any shift or zoom."""
_WEAK_MATCH = 0.12
"""A correlation that chance seldom reaches in place."""
_CLEAR_MATCH = 0.3
"""A correlation so high that no search is needed."""
_PART_MATCH = 4.0
"""The standard score from which one part of the frame vouches for the whole."""
_STRUCTURE = 0.115
"""The share of cells on long edges: about 0.06 in a dense crowd, and over 0.15 in most scenes."""
_SOME_STRUCTURE = 0.015
"""The least share of cells on long edges that shows something besides people or noise."""
_HINT_OF_MATCH = 3.25
"""The standard score from which one part may be all that a crowd has left of the view."""
_CONTRAST = 4
"""Grey levels by which most cells of a lit, busy scene differ from the next."""
_SHARP = 1000
"""The mean squared gradient from which a frame's edges are too strong for a blind one."""
_STRIPS, _THIN_STRIPS = [5, 11, -1], [2, 3, 5, 11, -1]
"""The last row of each strip along the top or the bottom."""
_SHAKE = np.ix_([-1, 0, 1], [-1, 0, 1])
_ZOOMS = [1.1**step for step in (0, 1, -1, 2, -2)]
_PADDED = 48, 64
"""The grid with room for shifts, in sizes at which the Fourier transform is fast."""
_OTHER_SHAPE = 1.15
"""Streams of one camera differ in aspect ratio by less: 704x480 and 640x480, say."""


class Sight(Enum):
    KNOWN = auto()
    """The frame plainly shows the view, so it shows a scene."""
    MOVED = auto()
    UNSURE = auto()


def learn_view(frames: Sequence[Pixels]) -> str:
    """The signature of the one view in `frames`, or "" if they show many or nothing fixed."""
    frames = [frame for frame in frames if not is_blind(frame)]
    if len(frames) < _FEWEST_FRAMES:
        return ""
    size = size_of(frames[0])
    fields = np.stack([_without_bars(_detail(_orientations(_tensor(frame)))) for frame in frames])
    units = np.stack([_unit(field).ravel() for field in fields])

    # A mean of all the frames would match each a little, whatever they show. So the frames most
    # like the most typical one are put to the test of predicting the others.
    likeness = units @ units.T
    typical = np.median(likeness, axis=1).argmax()
    core = np.argsort(-likeness[typical])[: max(2, len(frames) // 4)]
    trial = View(_signature(size, fields[core]))
    if np.min(units @ trial.landmarks.ravel()) < _MATCH or any(map(trial.is_moved, frames)):
        return ""
    return _signature(size, fields)


class View:
    """A view, read from its signature. With the signature "", no frame is ever moved."""

    def __init__(self, signature: str) -> None:
        self.size: Size | None = None
        self.landmarks: Field = np.zeros((_ROWS, _COLUMNS, 2), np.float32)
        if signature:
            self.size, self.landmarks = _read(signature)
        self._spectra = [_spectrum(_zoomed(self.landmarks, zoom)) for zoom in _ZOOMS]

    def is_moved(self, pixels: Pixels) -> bool:
        return self.sight(pixels) is Sight.MOVED

    def sight(self, pixels: Pixels) -> Sight:
        if self.size is None:
            return Sight.UNSURE
        stretch = pixels.shape[1] * self.size[1] / (pixels.shape[0] * self.size[0])
        if max(stretch, 1 / stretch) > _OTHER_SHAPE:
            return Sight.MOVED
        tensor = _tensor(pixels)
        orientations = _orientations(tensor)
        field = _unit(_detail(orientations))
        if np.vdot(field, self.landmarks) > _CLEAR_MATCH:
            is_sharp = cv2.mean(tensor[0])[0] + cv2.mean(tensor[1])[0] > _SHARP
            return Sight.KNOWN if is_sharp else Sight.UNSURE
        return Sight.MOVED if self._is_elsewhere(pixels, orientations, field) else Sight.UNSURE

    def _is_elsewhere(self, pixels: Pixels, orientations: Field, field: Field) -> bool:
        """A poor match is not enough, since darkness and crowds give one too."""
        in_place, anywhere = self._search(field)
        if anywhere > max(_MATCH, 1.5 * in_place):
            return True
        if in_place > _WEAK_MATCH or self._best_part(field, _STRIPS) > _PART_MATCH:
            return False
        tiles = _long_edges(orientations)
        # The richest quarter is left out, so that one lit corner of a dark scene is not enough.
        if tiles[: tiles.size * 3 // 4].mean() > _STRUCTURE:
            return True
        # A crowd in this view leaves a strip of it, or hides all else. Another's leaves its own.
        return (
            bool(tiles.mean() > _SOME_STRUCTURE)
            and self._best_part(field, _THIN_STRIPS) < _HINT_OF_MATCH
            and _is_busy(pixels)
        )

    def _search(self, field: Field) -> tuple[float, float]:
        """The best correlation within a cell of shake, and the best at any shift and zoom."""
        spectrum = _spectrum(field)
        products = (cv2.mulSpectrums(spectrum, zoomed, 0, conjB=True) for zoomed in self._spectra)
        by_shift = [cv2.idft(product, flags=cv2.DFT_SCALE)[..., 0] for product in products]
        return float(by_shift[0][_SHAKE].max()), float(max(shifts.max() for shifts in by_shift))

    def _best_part(self, field: Field, strips: list[int]) -> float:
        """How far the best part's match is above that of random edges, in standard deviations."""
        agreement = _parts(_dot(field, self.landmarks), strips)
        variance = _parts(_dot(field, field) * _dot(self.landmarks, self.landmarks), strips) / 2
        return float(np.max(agreement / np.sqrt(variance + 1e-12)))


def _tensor(pixels: Pixels) -> NDArray[np.float32]:
    """(3, rows, columns): each cell's structure tensor, the means of dx dx, dy dy and dx dy."""
    grey = cv2.cvtColor(cv2.resize(pixels, (4 * _COLUMNS, 4 * _ROWS)), cv2.COLOR_RGB2GRAY)
    dx, dy = (slope.astype(np.float32) for slope in cv2.spatialGradient(grey))
    products = np.empty((3, *grey.shape), np.float32)
    for product, factors in zip(products, ((dx, dx), (dy, dy), (dx, dy)), strict=True):
        np.multiply(*factors, out=product)
    # OpenCV has a fast path for halving, and none for shrinking by four.
    half = cv2.resize(products.reshape(-1, 4 * _COLUMNS), (2 * _COLUMNS, 3 * 2 * _ROWS))
    cells = cv2.resize(half, (_COLUMNS, 3 * _ROWS))
    return np.asarray(cells, np.float32).reshape(3, _ROWS, _COLUMNS)


def _orientations(tensor: NDArray[np.float32]) -> Field:
    """A vector is 1 long if its cell holds one clean edge."""
    xx, yy, xy = tensor
    energy = xx + yy + _NOISE
    return np.asarray(cv2.merge([(xx - yy) / energy, 2 * xy / energy]), np.float32)


def _detail(orientations: Field) -> Field:
    """Take out what neighbouring cells share: most views have upright walls above a floor."""
    return np.asarray(orientations - cv2.blur(orientations, _SURROUND), np.float32)


def _without_bars(field: Field) -> Field:
    """Take out edges that span the frame. Unrelated pictures may have the same black bars."""
    field = field - field.mean(axis=0, keepdims=True)
    return np.asarray(field - field.mean(axis=1, keepdims=True), np.float32)


def _long_edges(orientations: Field) -> NDArray[np.float64]:
    """Each tile's share of cells on edges longer than a cell, least first. Crowds have few."""
    smooth = np.asarray(cv2.blur(orientations, (3, 3)), np.float32)
    tiles = (_dot(smooth, smooth) > 0.25).reshape(3, _ROWS // 3, 4, _COLUMNS // 4).mean(axis=(1, 3))
    return np.sort(tiles, axis=None)


def _is_busy(pixels: Pixels) -> bool:
    """Whether most of the frame has detail. Averaging a cell wipes out the noise of a night."""
    cells = cv2.cvtColor(resize(pixels, (_COLUMNS, _ROWS)), cv2.COLOR_RGB2GRAY)
    return bool(np.median(cv2.absdiff(cells[:, 1:], cells[:, :-1])) > _CONTRAST)


def _parts(values: NDArray[np.float32], strips: list[int]) -> NDArray[np.float32]:
    """Sums over the frame and over strips along its sides, which people are the last to hide."""
    rows, columns = values.sum(axis=1), values.sum(axis=0)
    down = [rows[::way].cumsum()[strips] for way in (1, -1)]
    across = [columns[::way].cumsum()[[3, 7, 15]] for way in (1, -1)]
    return np.concatenate(down + across)


def _dot(one: Field, other: Field) -> NDArray[np.float32]:
    return one[..., 0] * other[..., 0] + one[..., 1] * other[..., 1]


def _unit(field: Field) -> Field:
    return field / np.float32(cv2.norm(field) + 1e-6)


def _zoomed(field: Field, zoom: float) -> Field:
    matrix = cv2.getRotationMatrix2D(((_COLUMNS - 1) / 2, (_ROWS - 1) / 2), 0, zoom)
    return _unit(np.asarray(cv2.warpAffine(field, matrix, (_COLUMNS, _ROWS)), np.float32))


def _spectrum(field: Field) -> NDArray[np.float32]:
    padded = np.zeros((*_PADDED, 2), np.float32)
    padded[:_ROWS, :_COLUMNS] = field
    return np.asarray(cv2.dft(padded), np.float32)


def _signature(size: Size, fields: NDArray[np.float32]) -> str:
    """The version, the frame's size, a bit for each cell and two bytes for each landmark."""
    mean = fields.mean(axis=0).reshape(-1, 2)
    length = np.linalg.norm(mean, axis=1)
    chosen = length > _STEADY
    chosen[np.argsort(-length)[_MOST_LANDMARKS:]] = False
    if chosen.sum() < _FEWEST_LANDMARKS:
        return ""
    vectors = np.rint(mean[chosen] * 7 / length.max()).astype(np.int8)
    packed = base64.b64encode(np.packbits(chosen).tobytes() + vectors.tobytes())
    return f"1:{size[0]}x{size[1]}:{packed.decode()}"


def _read(signature: str) -> tuple[Size, Field]:
    landmarks = np.zeros((_ROWS, _COLUMNS, 2), np.float32)
    try:
        ((width, height, text),) = _SIGNATURE.findall(signature)
        packed = np.frombuffer(base64.b64decode(text), np.uint8)
        bits, vectors = np.split(packed, [_ROWS * _COLUMNS // 8])
        chosen = np.unpackbits(bits).reshape(_ROWS, _COLUMNS) > 0
        landmarks[chosen] = vectors.view(np.int8).reshape(chosen.sum(), 2)
    except ValueError:
        raise InputError(
            "the model's view signature cannot be read: upgrade crowdnet, or export the model again"
        ) from None
    return (int(width), int(height)), _unit(landmarks)
