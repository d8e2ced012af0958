"""Cut labelled frames into the batches that a network trains on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from crowdnet.data.augment import RGB, Augmentation, Channels, empty_scene
from crowdnet.data.records import Floats, LabelledFrame, region_cells
from crowdnet.media.geometry import CELL, Picture, Pixels, resize, size_of, working_size

POINT_SPREAD = 7.5
"""The standard deviation, in pixels, by which a point is shared among cells."""


class Sample(NamedTuple):
    pixels: Pixels
    people: float
    region: Floats | None = None
    density: Floats | None = None


class Batch(NamedTuple):
    """Samples of one size. `region` and `density` are (batch, rows, columns)."""

    frames: Tensor
    counts: Tensor
    region: Tensor | None
    density: Tensor | None

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> "Batch":
        pixels, counts, regions, densities = zip(*samples, strict=True)
        region, density = (
            None if maps[0] is None else torch.from_numpy(np.stack(maps))
            for maps in (regions, densities)
        )
        frames = torch.from_numpy(np.stack([np.atleast_3d(each) for each in pixels]))
        return cls(frames, torch.tensor(counts, dtype=torch.float32), region, density)


def spread_points(points: Floats, region: Floats) -> Floats:
    """Share each point, in pixels, among the region's nearby cells. Each adds up to one."""
    across, down = (
        np.exp(-0.5 * ((points[:, [axis]] - (np.arange(n) + 0.5) * CELL) / POINT_SPREAD) ** 2)
        for axis, n in enumerate(region.shape[::-1])
    )
    mass = ((down @ region) * across).sum(axis=1, keepdims=True)
    return np.asarray(region * (down.T @ (across / np.maximum(mass, 1e-12))), np.float32)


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

    def whole(self, picture: Picture, count: float) -> Sample:
        pixels = picture.at(self.short_side)
        region = None if self.region is None else region_cells(self.region, size_of(pixels))
        return Sample(pixels, count, region)

    def batch(self, frame: LabelledFrame) -> Batch:
        return Batch.of([self.whole(frame.read(self.short_side), frame.count)])


@dataclass(frozen=True)
class Sampler:
    """Draws augmented crops from frames with points, and augmented whole frames from any."""

    framing: Framing
    augmentation: Augmentation
    cache: FrameCache
    channels: Channels = field(default_factory=lambda: RGB)

    def whole(self, frame: LabelledFrame, rng: Generator) -> Sample:
        sample = self.framing.whole(self.cache.get(frame, self.framing.short_side), frame.count)
        if rng.random() < self.augmentation.empty:
            sample = Sample(resize(empty_scene(256, rng), size_of(sample.pixels)), 0, sample.region)
        # One number a frame is too little to learn the scene and its variations both.
        if rng.random() < self.augmentation.whole:
            return self._restyled(sample, rng)
        return sample._replace(pixels=np.asarray(cv2.transform(sample.pixels, self.channels)))

    def crop(self, frame: LabelledFrame, rng: Generator, side: int) -> Sample:
        """A crop is labelled as if it were a frame: a point counts in full if it lies inside."""
        assert frame.points is not None
        short_side = self.framing.short_side
        side = min(side, short_side // CELL * CELL)
        # Only a wide zoom is worth keeping more pixels than the working size for.
        enlarges = self.augmentation.zoom[1] >= 2
        picture = self.cache.get(frame, 2 * short_side if enlarges else short_side)
        size = np.array(size_of(picture.pixels))
        zoom = np.array(self.augmentation.scales(rng))
        extent = side / zoom * size / working_size(picture.size, short_side)
        extent = (extent / max(1, *extent / size)).round().astype(int).clip(1)
        points = frame.points * size
        if len(points) and rng.random() < 0.3:  # or a sparse scene would teach only background
            centre = rng.choice(points) + rng.uniform(-0.4, 0.4, 2) * extent
        else:
            centre = rng.random(2) * size
        corner = (centre - extent / 2).clip(0, size - extent).astype(int)
        window = tuple(slice(corner[axis], corner[axis] + extent[axis]) for axis in (1, 0))
        pixels = picture.pixels[window]
        points = (points - corner) * side / extent
        points = points[((points >= 0) & (points < side)).all(axis=1)]
        if rng.random() < self.augmentation.empty:
            pixels, points = empty_scene(side, rng), points[:0]
        # Colour first: a grey picture, not yet enlarged, is the least work.
        pixels = resize(self.augmentation.recolour(pixels, rng, self.channels), (side, side))
        pixels = self.augmentation.recapture(pixels, rng, zoom[0])

        region = None
        if self.framing.region is not None:
            mask = cv2.resize(self.framing.region, size_of(picture.pixels))[window]
            region = region_cells(np.asarray(mask), (side, side))
        everywhere = np.ones((side // CELL, side // CELL), np.float32)
        density = spread_points(points, everywhere if region is None else region)
        return self._flipped(Sample(pixels, float(density.sum()), region, density), rng)

    def _restyled(self, sample: Sample, rng: Generator) -> Sample:
        sample = self._flipped(sample, rng)
        pixels = self.augmentation.recolour(sample.pixels, rng, self.channels)
        return sample._replace(pixels=self.augmentation.recapture(pixels, rng))

    def _flipped(self, sample: Sample, rng: Generator) -> Sample:
        if rng.random() >= self.augmentation.flip:
            return sample
        pixels, count, *maps = sample
        maps = [None if cells is None else cells[:, ::-1] for cells in maps]
        return Sample(np.asarray(cv2.flip(pixels, 1)), count, *maps)
