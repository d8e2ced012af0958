"""Lightning's W&B logger, set up so that nothing leaves the machine unless the user asks."""

import os
from pathlib import Path

from lightning.pytorch.loggers import WandbLogger

from crowdnet.errors import InputError
from crowdnet.report.page import Report


class PrivateWandbLogger(WandbLogger):
    def __init__(
        self, save_dir: str, mode: str, project: str, entity: str | None, upload_frames: bool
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
            run = wandb.init(entity, project, save_dir, name=Path(save_dir).name, settings=settings)
        except wandb.Error as error:
            raise InputError(f"W&B: {error}; logger.mode=offline needs no account") from None
        run.define_metric("*", step_metric="trainer/global_step")
        super().__init__(save_dir=save_dir, experiment=run)
        self.upload_frames = upload_frames

    def log_pictures(self, report: Report) -> None:
        for name, figure in report.figures.items():
            self.log_image(f"figures/{name}", [figure])
        if self.upload_frames:
            self.log_image("worst_frames", report.worst_pictures)
