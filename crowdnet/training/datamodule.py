"""Hand batches to Lightning, the same ones for a seed however a run is split or resumed."""

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from crowdnet.labels.records import LabelledFrame
from crowdnet.labels.splits import Split
from crowdnet.model.losses import Batch
from crowdnet.training.samples import Sample, Sampler, collate


class Crops(NamedTuple):
    number: int
    side: int


@dataclass(frozen=True)
class Schedule:
    """`crops` and `frames` are a step's samples, over all devices together.

    Before step `fix_norm_at`, batch norm learns, from `early_crops`.
    """

    rounds: int
    steps_per_round: int
    crops: Crops
    early_crops: Crops
    fix_norm_at: int
    frames: int
    seed: int
    shares: tuple[float, float] = (1, 1)
    """The share of the steps that have crops, and that have whole frames."""


class Batches:
    """Makes any step's batches. It holds no Trainer, so it can be sent to loader processes."""

    def __init__(self, split: Split, sampler: Sampler, schedule: Schedule) -> None:
        self.held_out, self.sampler, self.schedule = split.held_out, sampler, schedule
        self.with_points = [frame for frame in split.train if frame.points is not None]
        self.with_counts = [frame for frame in split.train if frame.points is None]

    def step(self, step: int, rank: int = 0, ranks: int = 1) -> list[Batch]:
        """One rank's share of a step, as a batch for each size of sample."""
        groups: dict[object, list[Sample]] = defaultdict(list)
        crops = (
            self.schedule.early_crops if step < self.schedule.fix_norm_at else self.schedule.crops
        )
        kinds: tuple[tuple[list[LabelledFrame], int, Callable[..., Sample]], ...] = (
            (self.with_points, crops.number, partial(self._crop, side=crops.side)),
            (self.with_counts, self.schedule.frames, self.sampler.whole),
        )
        for kind, (frames, total, draw) in enumerate(kinds):
            turn, next_turn = (int(n * self.schedule.shares[kind]) for n in (step, step + 1))
            each = -(-total // ranks) if frames and next_turn > turn else 0
            for slot in range(rank * each, (rank + 1) * each):
                number = turn * each * ranks + slot
                frame = _shuffled(frames, number, self.schedule.seed)
                sample = draw(frame, np.random.default_rng([self.schedule.seed, kind, number]))
                groups[kind, sample.pixels.shape].append(sample)
        return [collate(samples) for samples in groups.values()]

    def _crop(self, frame: LabelledFrame, rng: np.random.Generator, side: int) -> Sample:
        if rng.random() >= self.sampler.augmentation.mosaic:
            return self.sampler.crop(frame, rng, side)
        others = [self.with_points[n] for n in rng.integers(len(self.with_points), size=3)]
        return self.sampler.mosaic([frame, *others], rng, side)

    def validation_frame(self, index: int) -> Batch:
        """An index past the end pads a rank's share. Its count is NaN, so it is not scored."""
        batch = self.sampler.framing.batch(self.held_out[index % len(self.held_out)])
        return batch if index < len(self.held_out) else batch._replace(counts=batch.counts * np.nan)


class CrowdData(LightningDataModule):
    """Each epoch is one round of steps. The trainer must reload its loaders every epoch."""

    def __init__(self, batches: Batches, workers: int) -> None:
        super().__init__()
        self.batches, self.workers = batches, workers
        # Forked workers share one frame cache. Others each fill their own again in every round.
        self.forks = workers > 0 and sys.platform == "linux"

    def setup(self, stage: str) -> None:
        cv2.setNumThreads(0)  # its threads would fight torch's for the same cores
        if self.forks:
            self.batches.sampler.fill_cache(self.batches.with_points + self.batches.with_counts)

    def train_dataloader(self) -> DataLoader[Any]:
        assert self.trainer
        length, done = self.batches.schedule.steps_per_round, self.trainer.current_epoch
        rank, ranks = self.trainer.global_rank, self.trainer.world_size
        make = partial(self.batches.step, rank=rank, ranks=ranks)
        return self._loader(make, range(done * length, (done + 1) * length))

    def val_dataloader(self) -> DataLoader[Any]:
        assert self.trainer
        rank, ranks = self.trainer.global_rank, self.trainer.world_size
        indices = range(rank, len(self.batches.held_out) + rank, ranks)
        return self._loader(self.batches.validation_frame, indices)

    def _loader(self, make: Callable[..., Any], numbers: Any) -> DataLoader[Any]:
        assert self.trainer
        return DataLoader(
            numbers,
            batch_size=None,
            collate_fn=make,
            num_workers=self.workers,
            multiprocessing_context="fork" if self.forks else None,
            pin_memory=self.workers > 0 and self.trainer.strategy.root_device.type == "cuda",
        )


def _shuffled(frames: Sequence[LabelledFrame], number: int, seed: int) -> LabelledFrame:
    """Item `number` of an endless series of shuffles."""
    lap, place = divmod(number, len(frames))
    return frames[int(_permutation(len(frames), seed, lap)[place])]


@lru_cache(maxsize=4)
def _permutation(length: int, seed: int, lap: int) -> np.ndarray:
    return np.random.default_rng([seed, lap]).permutation(length)
