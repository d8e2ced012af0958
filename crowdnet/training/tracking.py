"""Experiment tracking. Nothing leaves the machine unless the config asks."""

import os
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger

from crowdnet.errors import InputError
from crowdnet.report.page import Report


class Tracker:
    """Keeps the config, the curves and the test metrics with a Lightning logger."""

    logger: Logger

    def finish(self, report: Report) -> None:
        self.logger.log_metrics({f"test/{name}": value for name, value in report.metrics.items()})

    def close(self, failed: bool) -> None:
        self.logger.finalize("failed" if failed else "success")


class CsvTracker(Tracker):
    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        self.logger = CSVLogger(folder, name="logs")  # config.yaml is beside it already


class WandbTracker(Tracker):
    """Adds the report's figures, and with `upload_frames` its worst frames."""

    logger: WandbLogger

    def __init__(
        self,
        folder: Path,
        config: dict[str, Any],
        mode: str,
        project: str,
        entity: str | None,
        upload_frames: bool,
    ) -> None:
        if mode not in ("offline", "online"):
            raise InputError(f"logger.mode is offline or online, not {mode}")
        os.environ["WANDB_MODE"] = mode  # Lightning and the W&B service read it too
        import wandb

        try:
            if mode == "online" and not wandb.login(prompt=False):
                raise InputError("logger.mode=online needs `wandb login`, or WANDB_API_KEY")
            # The console shows file names, and the metadata the host, the user and the command.
            settings = wandb.Settings(
                silent=mode == "offline", console="off", x_disable_meta=True, disable_git=True
            )
            self.run = wandb.init(
                entity, project, folder, name=folder.name, config=config, settings=settings
            )
        except wandb.Error as error:
            raise InputError(f"W&B: {error}; logger.mode=offline needs no account") from None
        self.run.define_metric("*", step_metric="trainer/global_step")
        self.logger = WandbLogger(save_dir=folder, experiment=self.run)
        self.upload_frames = upload_frames

    def finish(self, report: Report) -> None:
        super().finish(report)
        for name, figure in report.figures.items():
            self.logger.log_image(f"figures/{name}", [figure])
        if self.upload_frames:
            self.logger.log_image("worst_frames", report.worst_pictures)

    def close(self, failed: bool) -> None:
        self.run.finish(exit_code=int(failed))
