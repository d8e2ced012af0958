"""A run's folder: who may write to it, and when."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from shutil import rmtree
from typing import Any

import yaml
from filelock import FileLock, Timeout

from crowdnet.errors import InputError
from crowdnet.media.files import write_atomically
from crowdnet.report.page import Report, write_page
from crowdnet.report.rows import CsvRows
from crowdnet.report.run_files import RunFiles


def is_first_rank() -> bool:
    """torchrun starts the whole program on every rank. Only the first one writes results."""
    return int(os.environ.get("RANK", os.environ.get("NODE_RANK", "0"))) == 0


class RunFolder(RunFiles):
    @classmethod
    def claim(cls, wanted: str | Path | None, prefix: str = "") -> RunFolder:
        """Make a folder that nothing else has written to."""
        if not wanted:
            name = f"runs/{prefix}{datetime.now():%Y-%m-%d_%H-%M-%S}"
            for attempt in count(1):
                path = Path(name if attempt == 1 else f"{name}_{attempt}")
                with suppress(FileExistsError):
                    path.mkdir(parents=True)
                    return cls(path)
        folder = cls(str(wanted))
        folder.path.mkdir(parents=True, exist_ok=True)
        if any(folder.path.iterdir()):
            hint = f", or go on with resume={folder}" if folder.progress.is_dir() else ""
            raise InputError(f"{folder} is not empty; choose a new folder{hint}")
        return folder

    @contextmanager
    def working(self, stored_config: dict[str, Any]) -> Iterator[Path]:
        """Hold the folder while a run trains, and yield a scratch folder."""
        with ExitStack() as stack:
            inside = self.progress / "frames" if is_first_rank() else None
            if inside:
                self.progress.mkdir(exist_ok=True)
                try:
                    stack.enter_context(FileLock(self.progress / "lock", timeout=0))
                except Timeout:
                    raise InputError(f"{self} is in use by a run that is still going") from None
                text = yaml.safe_dump(stored_config, sort_keys=False, allow_unicode=True)
                write_atomically(self.config, text.encode())
                rmtree(inside, ignore_errors=True)  # left by a kill
                inside.mkdir()
            yield Path(stack.enter_context(tempfile.TemporaryDirectory(dir=inside)))
        if inside:
            rmtree(self.progress)

    def write_results(self, report: Report, extra: dict[str, Any]) -> dict[str, Any]:
        """The metrics come last, since they mark a run as finished."""
        with self.predictions.open("w", newline="", encoding="utf-8") as file:
            table = CsvRows(file)
            for frame, people, low, high in report.rows:
                row = {"source": frame.source, "frame": frame.frame, "truth": float(frame.count)}
                table.write({**row, "count": people, "low": low, "high": high})
        write_page(self.report, report)
        metrics = {"test": report.metrics, **extra}
        write_atomically(self.metrics, (json.dumps(metrics, indent=2) + "\n").encode())
        return metrics

    def clear_if_untrained(self) -> None:
        """A run that fails before it has learned anything leaves its folder free."""
        if self.checkpoint.exists() or set(self.progress.glob("*.ckpt")) - {self.start}:
            return
        for ours in (self.progress, self.frames, self.path / "logs", self.path / "wandb"):
            rmtree(ours, ignore_errors=True)
        with suppress(OSError):
            self.config.unlink()
            self.path.rmdir()
