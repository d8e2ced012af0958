"""What every way of fitting a network has in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lightning.pytorch.loggers import Logger
from torch import nn

from crowdnet.data.records import LabelledFrame
from crowdnet.data.samples import Framing
from crowdnet.data.splits import Split
from crowdnet.model.network import CrowdNet
from crowdnet.training.checkpoint import Model
from crowdnet.training.config import Config
from crowdnet.training.module import History
from crowdnet.training.precision import Estimate, predict
from crowdnet.training.start import Start


@dataclass(frozen=True)
class Task:
    """What stays the same over a run's fits."""

    config: Config
    framing: Framing
    loss: nn.Module
    start: Start
    progress: Path
    """Where a fit keeps what it needs to resume."""
    logger: Logger | None = None


class Solver:
    fixed_vectors = False
    """Whether it fits only the head, on vectors that are computed once."""
    cross_fit_below: float
    """With fewer frames, none are kept out of the final model; `folds` trial fits calibrate it."""
    folds: int

    def check(self, network: CrowdNet) -> None:
        """Refuse, with the reason, a network that it cannot fit."""

    def fit(self, model: Model, split: Split, task: Task, fold: int | None = None) -> History:
        """Train `model` in place. `fold` numbers a trial fit."""
        raise NotImplementedError

    def predict(self, model: Model, frames: Sequence[LabelledFrame], task: Task) -> list[Estimate]:
        return predict(model.network, task.framing, frames)
