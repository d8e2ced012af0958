"""Lightning's Trainer as a run uses it: on the right devices, and saved after each round."""

import logging
import os
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.strategies import DDPStrategy
from torch.multiprocessing.spawn import ProcessRaisedException
from tqdm import tqdm

from crowdnet.errors import InputError
from crowdnet.model.checkpoint import read_checkpoint, write_checkpoint
from crowdnet.solvers.solver import History
from crowdnet.training.prediction import precision_for

# Lightning's notes ask nothing of a user. Muting them on import covers spawned ranks too.
for _name in ("lightning", "lightning.pytorch", "lightning.fabric"):
    logging.getLogger(_name).setLevel(logging.WARNING)
warnings.filterwarnings("ignore", module=r"lightning\.")


class RunTrainer(Trainer):
    """Keeps its checkpoint at `saved`, and passes on the InputError of a spawned rank."""

    def __init__(self, saved: Path, strategy: str, accelerator: str, **arguments: Any) -> None:
        if strategy not in ("auto", "ddp"):
            raise InputError(f"trainer.strategy is auto or ddp, not {strategy}")
        if accelerator == "auto":
            # Lightning would pick MPS, whose gradients can be wrong for channels-last weights.
            accelerator = "cuda" if torch.cuda.is_available() else "cpu"
        arguments["precision"] = arguments["precision"] or precision_for(accelerator)
        under_torchrun = "LOCAL_RANK" in os.environ
        # Within a Slurm job, Lightning would take every spawned rank for the job's own task.
        cluster = [] if under_torchrun else [LightningEnvironment()]
        arguments["plugins"] = [_SafeCheckpoints(saved), *cluster, *arguments.get("plugins", ())]
        if strategy == "ddp" or arguments["devices"] != 1 or arguments["num_nodes"] > 1:
            # Lightning's default starts the whole program again on each rank. Spawned ranks run
            # only the fit, so sweeps work and a run has one folder.
            arguments["strategy"] = DDPStrategy(start_method="popen" if under_torchrun else "spawn")
        try:
            super().__init__(accelerator=accelerator, **arguments)
        except (MisconfigurationException, TypeError, ValueError) as error:
            raise InputError(f"Lightning refuses the trainer settings: {error}") from None
        self.fault = saved.with_suffix(".fault")

    def fit(self, *arguments: Any, **options: Any) -> None:
        self.fault.unlink(missing_ok=True)
        try:
            super().fit(*arguments, **options)
        except ProcessRaisedException:
            if self.fault.exists():
                raise InputError(self.fault.read_text("utf-8")) from None
            raise

    def _fit_impl(self, *arguments: Any, **options: Any) -> None:  # what each rank runs
        try:
            super()._fit_impl(*arguments, **options)
        except InputError as error:
            self.fault.write_text(str(error), "utf-8")
            raise


class Rounds(ModelCheckpoint):
    """Also prints each round's metrics, and keeps them in the checkpoint for the report."""

    def __init__(self, saved: Path, title: str) -> None:
        options: Any = {"save_on_train_epoch_end": True, "enable_version_counter": False}
        super().__init__(saved.parent, saved.stem, **options)
        self.title = title
        self.history: History = []

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        values = {name: float(value) for name, value in trainer.callback_metrics.items()}
        self.history.append({"step": trainer.global_step, **values})
        line = f"step {trainer.global_step}/{module.steps}, loss {values['train/loss']:.3f}"
        if "val/mae" in values:
            line += f", validation MAE {values['val/mae']:.2f}, bias {values['val/bias']:+.2f}"
        if trainer.is_global_zero:
            tqdm.write(f"{self.title}: {line}", file=sys.stderr)
        super().on_train_epoch_end(trainer, module)

    def on_save_checkpoint(self, trainer: Trainer, module: Any, checkpoint: Any) -> None:
        checkpoint["history"] = self.history

    def on_load_checkpoint(self, trainer: Trainer, module: Any, checkpoint: Any) -> None:
        self.history = checkpoint["history"]


class _SafeCheckpoints(TorchCheckpointIO):
    """Writes atomically, and reads `saved` with crowdnet's checks and migrations."""

    def __init__(self, saved: Path) -> None:
        super().__init__()
        self.saved = saved

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        if Path(path) == self.saved:
            return read_checkpoint(self.saved)
        return super().load_checkpoint(path, *args, **kwargs)  # weights from a spawned rank

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *args: Any, **kw: Any) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_checkpoint(checkpoint, Path(path))
