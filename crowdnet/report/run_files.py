"""The names of the files in a run's folder, for whoever writes or reads one."""

from pathlib import Path


class RunFiles:
    def __init__(self, path: str | Path) -> None:
        self.path = path = Path(str(path)).expanduser()
        self.config, self.metrics = path / "config.yaml", path / "metrics.json"
        self.checkpoint, self.export = path / "model.ckpt", path / "model.onnx"
        self.predictions, self.report = path / "predictions.csv", path / "report.html"
        self.frames, self.progress = path / "frames", path / "progress"
        self.start = self.progress / "start.ckpt"

    def __str__(self) -> str:
        return str(self.path)
