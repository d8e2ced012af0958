"""The records that every data set and label reader produces."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from crowdnet.errors import InputError, reachable
from crowdnet.media.geometry import CELL, Picture, Size
from crowdnet.media.images import read_image

Floats = NDArray[np.float32]


class Bodies(NamedTuple):
    """Where the people of a frame's points are, in the same order."""

    boxes: Floats
    """(people, 4): left, top, right and bottom, as shares of the frame."""
    guessed: NDArray[np.bool_]
    """Whose point was guessed from the box, and may be far from the head."""


@dataclass(frozen=True, eq=False)
class LabelledFrame:
    source: str
    """The file, as `crowdnet count` would name it."""
    read: Callable[[int | None], Picture]
    """Decodes the frame, given the short side that the caller needs, or None for all of it."""
    count: float
    points: Floats | None = None
    """(people, 2): x and y as shares of the frame's width and height."""
    frame: int | None = None
    """Its number in a video."""
    scene: str = ""
    """Which camera it is from, in a set that has several."""
    original: str = ""
    """Which picture it is a copy of, in a set with augmented copies. Copies are listed together."""
    bodies: Bodies | None = None
    zoom: float = 1.0
    """How much its crops are enlarged, in a set whose pictures show people at other sizes."""

    @classmethod
    def of_image(cls, path: Path, count: float, points: Floats | None = None) -> LabelledFrame:
        return cls(str(path), partial(read_image, path), count, points)

    @property
    def name(self) -> str:
        return self.source if self.frame is None else f"{self.source}, frame {self.frame}"


@dataclass(frozen=True)
class DataSet:
    """Frames in the order that they were filmed."""

    train: list[LabelledFrame]
    test: list[LabelledFrame] = field(default_factory=list)
    validation: list[LabelledFrame] = field(default_factory=list)
    """Empty unless the set brings its own; runs of training frames are held out then."""
    region: Floats | None = None
    """Where people are counted: a mask over the frame, at any resolution."""
    perspective: Floats | None = None
    """A pixel's weight: the inverse of a person's area there, at any resolution."""


def as_shares(points: NDArray[np.generic], size: Size) -> Floats:
    """Turn pixels into shares of the frame. A point just outside moves onto the edge."""
    shares = np.asarray(points, np.float32).reshape(-1, 2) / np.array(size, np.float32)
    return shares.clip(0, 1 - 1e-6)


def inside(region: Floats, points: Floats) -> NDArray[np.bool_]:
    columns, rows = (points * region.shape[::-1]).astype(int).T
    return np.asarray(region[rows, columns] >= 0.5)


def within(frame: LabelledFrame, region: Floats) -> LabelledFrame:
    """Drop the points outside a region. A bare count is taken to be the region's already."""
    if frame.points is None:
        return frame
    points = frame.points[inside(region, frame.points)]
    return replace(frame, points=points, count=len(points))


def region_cells(region: Floats, size: Size) -> Floats:
    """The share of each cell that lies in the region, for a frame of `size` pixels."""
    full = cv2.resize(region, size, interpolation=cv2.INTER_LINEAR)
    cells = cv2.resize(full, (size[0] // CELL, size[1] // CELL), interpolation=cv2.INTER_AREA)
    return np.asarray(cells, np.float32)


def require(path: Path) -> Path:
    if not reachable(path).is_file():
        raise InputError(f"{path} is missing; unpack the data set again, as docs/data.md shows")
    return path
