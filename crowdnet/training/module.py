"""The LightningModule: the network, its losses and its optimiser."""

import math
from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torchmetrics import CatMetric

from crowdnet.errors import InputError
from crowdnet.inference.model_file import READY
from crowdnet.media.geometry import Picture, same_shape, size_of
from crowdnet.model.checkpoint import Model, read_checkpoint
from crowdnet.model.heads import Prediction
from crowdnet.model.losses import POINT_SPREAD, Batch, PointLoss, anchor_loss, loss_for
from crowdnet.report.metrics import score
from crowdnet.training.optimiser import Muon

AnyBatch = Batch | Sequence[Tensor]
"""A Batch, which is at the working size; or frames of any size, their counts and, if there are
any, their points: (batch, people, 2) in the frames' pixels, padded with anything past the count."""


class CrowdModule(LightningModule):
    """(batch, height, width, 3) uint8 RGB -> a Prediction, at the model's working size.

    `model` is the ready model by default, and `loss` is the usual one for its head.
    conf/solver/gradient.yaml explains the other hyperparameters.
    """

    def __init__(
        self,
        model: Model | None = None,
        loss: nn.Module | None = None,
        short_side: int | None = None,
        rate: float = 8e-5,
        later_rate: float = 3.0,
        weight_decay: float = 0.02,
        fix_norm_after: float = 0.0,
        count_weight: float = 1.0,
        phantom_weight: float = 0.0,
        anchor_weight: float = 0.0,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(ignore=["model", "loss"])
        self.model = replace(model or Model.load(READY / "model.ckpt"))
        if short_side and short_side != self.model.description.short_side:
            self.model.description = replace(self.model.description, short_side=short_side, area=0)
        self.network = self.model.network
        self.count_loss = loss or loss_for(self.network.head)
        self.point_loss = PointLoss(phantom_weight)
        # The starting network is kept in a list, which hides it from `state_dict` and from DDP.
        self.anchor = [deepcopy(self.network).eval()] if anchor_weight else []
        self.scored = CatMetric("disable")

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | Path,
        map_location: Any = None,
        *,
        allow: Collection[str] = (),
        weights_only: bool = True,
        **hyperparameters: Any,
    ) -> Self:
        """Lightning's own would import whatever a file names. This one imports only `allow`."""
        stored = read_checkpoint(Path(checkpoint_path)).get("hyper_parameters", {})
        module = cls(Model.load(Path(checkpoint_path), allow), **{**stored, **hyperparameters})
        return module.to(map_location).eval()

    def forward(self, frames: Tensor) -> Prediction:
        batch = self._framed(frames, torch.zeros(0))
        prediction: Prediction = self.network(batch.frames, batch.region)
        return prediction

    def training_step(self, batch: AnyBatch | list[Batch], index: int) -> Tensor:
        if isinstance(batch[0], Tensor):  # the user's frames need not show the model's view
            self.model.description = replace(self.model.description, landmarks="")
        parts = batch if isinstance(batch[0], Batch) else [self._as_batch(batch)]
        loss = torch.cat([self.losses(part) for part in parts]).mean()  # type: ignore[arg-type]
        if not loss.isfinite():
            raise InputError(
                f"the loss became NaN or infinite at step {self.global_step}; lower solver.rate "
                f"(now {self.hparams['rate']:g}), or set trainer.precision=32-true"
            )
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)
        self.log("lr", self.trainer.optimizers[0].param_groups[0]["lr"], batch_size=1)
        return loss

    def losses(self, batch: Batch) -> Tensor:
        prediction = self.network(batch.frames, batch.region)
        losses: Tensor = self.count_loss(self.network.head, prediction, batch.counts)
        if batch.points is not None:
            losses = self.hparams["count_weight"] * losses + self.point_loss(prediction, batch)
        elif self.anchor and batch.moving is not None:
            with torch.no_grad():
                start = self.anchor[0].to(self.device)(batch.frames, batch.region).rate
            anchored = anchor_loss(prediction.rate, start, batch.moving)
            losses = losses + self.hparams["anchor_weight"] * anchored
        return losses

    def validation_step(self, batch: AnyBatch, index: int) -> None:
        frames, truth, region, *_ = self._as_batch(batch)
        self.scored.update(torch.stack([self.network(frames, region).count, truth], dim=1))

    def on_validation_epoch_end(self) -> None:
        rows = self.scored.compute().cpu()  # from every rank
        self.scored.reset()
        metrics = score(*rows[~rows[:, 1].isnan()].T.tolist())
        stage = "test" if self.trainer.testing else "val"
        for name, value in metrics.items():
            self.log(f"{stage}/{name}", value, prog_bar=name == "mae", sync_dist=True)

    test_step, on_test_epoch_end = validation_step, on_validation_epoch_end

    def predict_step(self, batch: Tensor | AnyBatch, index: int) -> Prediction:
        return self.forward(batch if isinstance(batch, Tensor) else batch[0])

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """Warm up for a twentieth of the steps, an epoch at most, then decay linearly to zero."""
        pretrained, rate = set(self.network.backbone.pretrained_parameters()), self.hparams["rate"]
        trained = [weight for weight in self.network.parameters() if weight.requires_grad]
        later = [weight for weight in trained if weight not in pretrained]
        groups = [
            {"params": [weight for weight in trained if weight in pretrained], "lr": rate},
            {"params": later, "lr": rate * self.hparams["later_rate"]},
        ]
        optimiser = Muon(groups, self.hparams["weight_decay"])
        steps = self.trainer.estimated_stepping_batches
        self.steps = steps = steps if 0 < steps < math.inf else 10**9
        rise = max(1, min(steps // 20, self.trainer.num_training_batches, 1000))
        cycle = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / rise, 1 - step / steps)
        )
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": cycle, "interval": "step"}}

    def on_fit_start(self) -> None:
        torch.set_flush_denormal(True)  # a softmax gives denormals, which are slow on a CPU
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        self.model.int8 = None  # it holds a copy of the weights, which would go stale
        self.train()

    def on_train_batch_start(self, batch: Any, index: int) -> None:
        learns_norm = self.global_step < round(self.hparams["fix_norm_after"] * self.steps)
        if self.network.training != learns_norm:
            self.network.train(learns_norm)

    def teardown(self, stage: str) -> None:
        torch.set_flush_denormal(False)
        self.eval()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["crowdnet"] = self.model.header()

    def _as_batch(self, batch: Any) -> Batch:
        return batch if isinstance(batch, Batch) else self._framed(*batch)

    def _framed(self, frames: Tensor, counts: Tensor, points: Tensor | None = None) -> Batch:
        """Resize a user's frames as Counter does, and their points with them."""
        if frames.dtype != torch.uint8 or frames.ndim != 4 or frames.shape[3] != 3:
            shape = f"{frames.dtype} {tuple(frames.shape)}"
            raise InputError(f"frames are uint8 RGB, (batch, height, width, 3), not {shape}")
        description, size = self.model.description, (frames.shape[2], frames.shape[1])
        if description.view and not same_shape(size, description.view):
            raise InputError(f"the model is tied to a view of {description.view}, not {size}")
        pixels = [description.fit(Picture(f, size)) for f in frames.contiguous().cpu().numpy()]
        counts = counts.float().flatten()
        if points is not None:
            scale = points.new_tensor(np.divide(size_of(pixels[0]), size), dtype=torch.float32)
            real = torch.arange(points.shape[1], device=counts.device) < counts[:, None]
            points = F.pad(scale * points, (0, 1), value=POINT_SPREAD).where(real[..., None], 0)
        region = description.region and torch.tensor([description.region], device=self.device)
        return Batch(torch.from_numpy(np.stack(pixels)).to(self.device), counts, region, points)  # type: ignore[arg-type]
