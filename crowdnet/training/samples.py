"""Cut labelled frames into the batches that a network trains on."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch.nn.utils.rnn import pad_sequence

from crowdnet.labels.records import Floats, LabelledFrame, region_cells
from crowdnet.media.cores import cores
from crowdnet.media.geometry import CELL, Picture, Pixels, resize, size_of, working_size
from crowdnet.model.losses import Batch
from crowdnet.training.augment import RGB, Augmentation, Channels, empty_scene, with_heap, with_text
from crowdnet.training.crop_labels import label_crop
from crowdnet.training.motion import Background

MOSAIC_ZOOM = 0.6
"""The zoom of a mosaic's tile if its frame has boxes. In other sets people are small already."""


class Sample(NamedTuple):
    pixels: Pixels
    people: float
    region: Floats | None = None
    points: Floats | None = None
    """(people, 3): x, y and the standard deviation of each, in pixels."""
    bodies: Floats | None = None
    """The share of each cell that shows someone, or -1 where that is not known."""
    moving: Floats | None = None
    """How much of each cell differs from the camera's background, in a frame with only a count."""

    def flipped(self) -> Sample:
        points = self.points
        if points is not None:
            points = points.copy()
            points[:, 0] = self.pixels.shape[1] - points[:, 0]
        return self._moved(cv2.flip(self.pixels, 1), points, np.fliplr)

    def transposed(self) -> Sample:
        points = None if self.points is None else self.points[:, [1, 0, 2]]
        return self._moved(cv2.transpose(self.pixels), points, np.transpose)

    def _moved(self, pixels: Any, points: Floats | None, move: Callable[..., Any]) -> Sample:
        maps = self.region, self.bodies, self.moving
        region, bodies, moving = (None if cells is None else move(cells) for cells in maps)
        return Sample(pixels, self.people, region, points, bodies, moving)


def collate(samples: Sequence[Sample]) -> Batch:
    pixels, counts, regions, points, *others = zip(*samples, strict=True)
    region, bodies, moving = (
        None if maps[0] is None else torch.from_numpy(np.stack(maps)) for maps in (regions, *others)
    )
    frames = torch.from_numpy(np.stack([np.atleast_3d(each) for each in pixels]))
    padded = None
    if points[0] is not None:
        padded = pad_sequence([torch.tensor(each) for each in points], batch_first=True)
    return Batch(frames, torch.tensor(counts, dtype=torch.float32), region, padded, bodies, moving)


class FrameCache:
    """Keeps decoded frames until its budget is spent, and decodes the rest each time."""

    def __init__(self, megabytes: int) -> None:
        self.budget = self.free = megabytes * 10**6
        self.pictures: dict[tuple[LabelledFrame, int], Picture] = {}

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return FrameCache, (self.budget // 10**6,)

    def get(self, frame: LabelledFrame, short_side: int) -> Picture:
        """The frame, shrunk to `short_side` if it is larger."""
        if picture := self.pictures.get((frame, short_side)):
            return picture
        picture = frame.read(short_side)
        if min(picture.size) > short_side:
            picture = replace(picture, pixels=picture.at(short_side))
        if picture.pixels.nbytes <= self.free:
            self.free -= picture.pixels.nbytes
            self.pictures[frame, short_side] = picture
        return picture


@dataclass(frozen=True)
class Framing:
    """How a run's frames are shown to its network."""

    short_side: int
    region: Floats | None
    area: int = 0

    def whole(self, picture: Picture, count: float) -> Sample:
        pixels = picture.at(self.short_side, self.area)
        region = None if self.region is None else region_cells(self.region, size_of(pixels))
        return Sample(pixels, count, region)

    def batch(self, frame: LabelledFrame) -> Batch:
        return collate([self.whole(frame.read(self.short_side), frame.count)])


@dataclass(frozen=True)
class Sampler:
    """Draws augmented crops from frames with points, and augmented whole frames from any."""

    framing: Framing
    augmentation: Augmentation
    cache: FrameCache
    channels: Channels = field(default_factory=lambda: RGB)
    background: Background | None = None

    def picture(self, frame: LabelledFrame) -> Picture:
        """At twice the working size only if its crops may be much enlarged."""
        enlarges = frame.points is not None and frame.zoom * self.augmentation.zoom[1] >= 1.5
        return self.cache.get(frame, self.framing.short_side * (2 if enlarges else 1))

    def fill_cache(self, frames: Sequence[LabelledFrame]) -> None:
        """Decode the frames that are drawn most often, on every core, until the cache is full."""

        def is_kept(frame: LabelledFrame) -> bool:
            return self.picture(frame).pixels.nbytes <= self.cache.free

        with ThreadPoolExecutor(cores()) as pool:
            wanted = (frame for frame, _ in Counter(frames).most_common())
            all(pool.map(is_kept, wanted, buffersize=2 * cores()))

    def whole(self, frame: LabelledFrame, rng: Generator) -> Sample:
        sample = self.framing.whole(self.picture(frame), frame.count)
        if rng.random() < self.augmentation.empty:
            sample = Sample(resize(empty_scene(256, rng), size_of(sample.pixels)), 0, sample.region)
        if self.background:
            sample = sample._replace(moving=self.background.moving(sample.pixels))
        # A count is weak supervision, which heavy augmentation would drown.
        if rng.random() >= self.augmentation.whole:
            return sample._replace(pixels=np.asarray(cv2.transform(sample.pixels, self.channels)))
        sample = self._flipped(sample, rng)
        pixels = self.augmentation.recolour(sample.pixels, rng, self.channels)
        return sample._replace(pixels=self.augmentation.recapture(pixels, rng))

    def crop(self, frame: LabelledFrame, rng: Generator, side: int, scale: float = 1) -> Sample:
        """A square of `side` pixels, labelled as if it were a frame."""
        assert frame.points is not None
        short_side = self.framing.short_side
        side = min(side, short_side // CELL * CELL)
        picture = self.picture(frame)
        size = np.array(size_of(picture.pixels))
        zoom = scale * frame.zoom * np.array(self.augmentation.scales(rng))
        extent = side / zoom * size / working_size(picture.size, short_side)
        extent = (extent / max(1, *extent / size)).round().astype(int).clip(1)
        if len(frame.points) and rng.random() < 0.4:  # or a sparse scene teaches only background
            centre = rng.choice(frame.points) * size + rng.uniform(-0.4, 0.4, 2) * extent
        else:
            centre = rng.random(2) * size
        corner = (centre - extent / 2).clip(0, size - extent).astype(int)
        window = tuple(slice(corner[axis], corner[axis] + extent[axis]) for axis in (1, 0))
        pixels = picture.pixels[window]
        points, bodies = label_crop(frame, corner / size, extent / size, side)
        if rng.random() < self.augmentation.empty:
            pixels, points, bodies = empty_scene(side, rng), points[:0], np.zeros_like(bodies)
        if self.augmentation.heap and not frame.count and rng.random() < self.augmentation.heap:
            pixels = with_heap(resize(pixels, (side, side)), rng)
        # Recolour before enlarging, while there are fewer pixels.
        pixels = resize(self.augmentation.recolour(pixels, rng, self.channels), (side, side))
        if rng.random() < self.augmentation.text:
            pixels = with_text(pixels, rng)
        pixels = self.augmentation.recapture(pixels, rng, side / extent[0])

        region = None
        if self.framing.region is not None:
            mask = cv2.resize(self.framing.region, size_of(picture.pixels))[window]
            region = region_cells(np.asarray(mask), (side, side))
        sample = Sample(pixels, len(points), region, points, bodies)
        if rng.random() < self.augmentation.turn:  # overhead cameras see people at any angle
            for _ in range(rng.integers(1, 4)):
                sample = sample.transposed().flipped()
        return self._flipped(sample, rng)

    def mosaic(self, frames: Sequence[LabelledFrame], rng: Generator, side: int) -> Sample:
        """Tile four crops in a square. Shrunk photographs imitate far people and fine clutter."""
        half = min(side, self.framing.short_side) // (2 * CELL) * CELL
        tiles = [self.crop(f, rng, half, MOSAIC_ZOOM if f.bodies else 1) for f in frames]
        pixels, counts, regions, points, bodies, _ = zip(*tiles, strict=True)
        corners = half * np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)], np.float32)
        moved = np.concatenate(
            [each + corner for each, corner in zip(points, corners, strict=True)]
        )
        region = None if regions[0] is None else _tiled(regions)
        return Sample(_tiled(pixels), sum(counts), region, moved, _tiled(bodies))

    def _flipped(self, sample: Sample, rng: Generator) -> Sample:
        return sample.flipped() if rng.random() < self.augmentation.flip else sample


def _tiled(tiles: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])
