"""What every way of fitting a network has in common."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning import Callback
from lightning.pytorch.loggers import Logger
from torch import nn

from crowdnet.labels.records import LabelledFrame
from crowdnet.labels.splits import Split, cross_splits
from crowdnet.model.checkpoint import Model
from crowdnet.model.network import CrowdNet
from crowdnet.training.augment import Augmentation
from crowdnet.training.first_weights import Start
from crowdnet.training.prediction import Estimate, HeldOut, predict
from crowdnet.training.samples import Framing

History = list[dict[str, float]]
"""One entry a round: `step`, `train/loss`, and the `val/` metrics."""


@dataclass(frozen=True)
class Task:
    """What stays the same over a run's fits."""

    framing: Framing
    loss: nn.Module
    start: Start
    progress: Path
    """Where a fit keeps what it needs to resume."""
    seed: int
    frozen_backbone: bool
    augmentation: Augmentation
    trainer: Mapping[str, Any]
    """Arguments of Lightning's Trainer."""
    callbacks: Sequence[Callback]
    logger: Logger | None = None


class Solver:
    fixed_vectors = False
    """Whether it fits only the head, on vectors that are computed once."""
    cross_fit_below: float
    """Below this many frames all of them train, and `folds` trial fits calibrate the model."""
    folds: int

    def check(self, network: CrowdNet) -> None:
        """Refuse, with the reason, a network that it cannot fit."""

    def fit(self, model: Model, split: Split, task: Task, fold: int | None = None) -> History:
        """Train `model` in place. `fold` numbers a trial fit."""
        raise NotImplementedError

    def predict(self, model: Model, frames: Sequence[LabelledFrame], task: Task) -> list[Estimate]:
        return predict(model.network, task.framing, frames)

    def cross_fit(self, model: Model, frames: Sequence[LabelledFrame], task: Task) -> HeldOut:
        """Estimate each frame by a copy of the model that trains on other frames."""
        estimates: dict[LabelledFrame, Estimate] = {}
        for fold, part in enumerate(cross_splits(frames, self.folds, runs=2)):
            self.fit(trial := deepcopy(model), part, task, fold)
            found = self.predict(trial, part.held_out, task)
            estimates.update(zip(part.held_out, found, strict=True))
        return HeldOut(frames, [estimates[frame] for frame in frames])
