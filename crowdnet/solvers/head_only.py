"""Solvers that fit the head alone, to the vectors of a fixed backbone and encoder."""

from collections.abc import Sequence

import torch
from torch import Tensor
from tqdm import tqdm

from crowdnet.errors import InputError
from crowdnet.labels.records import LabelledFrame
from crowdnet.labels.splits import Split
from crowdnet.model.checkpoint import Model
from crowdnet.model.encoders import Encoding
from crowdnet.model.heads import Head
from crowdnet.model.network import CrowdNet
from crowdnet.solvers.solver import History, Solver, Task
from crowdnet.training.prediction import Estimate, encode


class HeadSolver(Solver):
    fixed_vectors = True
    cross_fit_below = float("inf")  # trial fits cost next to nothing, so every frame trains
    head: type[Head]
    head_name: str

    def __init__(self, folds: int) -> None:
        self.folds = folds
        self.vectors: dict[LabelledFrame, Tensor] = {}

    def check(self, network: CrowdNet) -> None:
        name = type(self).__name__
        if type(network.head) is not self.head:
            raise InputError(f"the {name} solver fits head={self.head_name}, and no other head")
        if network.encoder.additive:
            raise InputError(
                f"the {name} solver needs one vector a frame, but this encoder's cells each pass "
                "a softplus; use solver=gradient, or encoder=wvlad with encoder.normalise=true"
            )

    def solve(self, head: Head, vectors: Tensor, counts: Tensor, task: Task) -> History:
        """Set `head.linear` from standardised vectors, in the order that they were filmed."""
        raise NotImplementedError

    @torch.no_grad()
    def fit(self, model: Model, split: Split, task: Task, fold: int | None = None) -> History:
        head, vectors = model.network.head, self._of(model, split.train, task)
        counts = torch.tensor([frame.count for frame in split.train], dtype=torch.float32)
        head.start(vectors, counts)
        history = self.solve(head, head.standardise(vectors), counts, task)
        for row in history if task.logger and fold is None else ():
            task.logger.log_metrics({"train/loss": row["train/loss"]}, int(row["step"]))  # type: ignore[union-attr]
        return history

    @torch.no_grad()
    def predict(self, model: Model, frames: Sequence[LabelledFrame], task: Task) -> list[Estimate]:
        counts = model.network.head(Encoding(self._of(model, frames, task))).count
        return list(map(Estimate, counts.tolist()))

    def _of(self, model: Model, frames: Sequence[LabelledFrame], task: Task) -> Tensor:
        new = [frame for frame in frames if frame not in self.vectors]
        for frame in tqdm(new, "Encoding", leave=False, disable=None if new else True):
            self.vectors[frame] = encode(model.network, task.framing, frame)
        return torch.stack([self.vectors[frame] for frame in frames])
