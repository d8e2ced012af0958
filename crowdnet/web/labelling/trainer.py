"""Run `crowdnet train` on a label folder, in a process of its own, and follow its progress."""

import itertools
import os
import re
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from shutil import rmtree
from typing import Any

from crowdnet.errors import InputError
from crowdnet.media.receipts import mark
from crowdnet.report.run_files import RunFiles
from crowdnet.web.labelling.folder import load_record, save_record
from crowdnet.web.labelling.frames import Frames

MIN_FRAMES = 4
"""Each of two trial fits needs frames to learn from and frames to be judged on."""
_NICEST = 19
_STEP = re.compile(r"(?:Trial fit (\d+) of (\d+)|Training): step (\d+)/(\d+)")
# The shares of a run's time, by which its progress is told.
_PREPARING, _TRIALS, _FINISHING = 0.17, 0.27, 0.18


@dataclass(frozen=True)
class Run:
    number: int = 0
    """Its folder under `models/`. 0 stands for none."""
    labels: str = ""
    """A mark of the labels, the region and the settings that it was given."""
    kept_start: bool = False
    """Whether training did not help, so that the model has the ready model's weights."""


@dataclass(frozen=True)
class Runs:
    finished: Run = Run()
    unfinished: Run = Run()


@dataclass(frozen=True)
class Progress:
    stage: str = "prepare"
    share: float = 0.0
    ahead: float = _PREPARING
    """The share that the next report will give."""
    seconds: float = 0.0
    """How long it took to get here."""


def progress_after(line: str, before: Progress, seconds: float) -> Progress:
    """What a line of `crowdnet train` says about how far it is."""
    final = _PREPARING + _TRIALS
    if line.startswith("Training on"):
        return Progress("trials", _PREPARING, _PREPARING + _TRIALS / 2, seconds)
    if not (found := _STEP.match(line)):
        return before
    if found[1]:
        each = _TRIALS / int(found[2])
        share = _PREPARING + each * int(found[1])
        if found[1] == found[2]:
            return Progress("train", share, share + each / 2, seconds)
        return Progress("trials", share, share + each, seconds)
    share = final + (1 - _FINISHING - final) * int(found[3]) / int(found[4])
    if found[3] == found[4]:
        return Progress("finish", share, 1, seconds)
    return Progress("train", share, min(1, 2 * share - max(before.share, final)), seconds)


class Trainer:
    """Every run starts from the ready model, so that its held-out frames are new to it."""

    def __init__(
        self, frames: Frames, overrides: Sequence[str], on_model: Callable[[], None]
    ) -> None:
        self.frames, self.folder = frames, frames.folder
        self.overrides, self.on_model = list(overrides), on_model
        stored = self.folder.training
        self.runs = load_record(stored, Runs) if stored.exists() else Runs()
        self.gives_way = False
        """Whether training takes only the processor time that others leave."""
        self.lock = threading.Lock()
        self.process: subprocess.Popen[str] | None = None
        self.follower: threading.Thread | None = None
        self.progress, self.began, self.error, self.stopping = Progress(), 0.0, "", False
        self._note_if_finished()  # it may have outlived a server that was killed

    @property
    def model(self) -> Path | None:
        """The newest model that this folder has trained."""
        model = self._files_of(self.runs.finished).export
        return model if self.runs.finished.number and model.is_file() else None

    def status(self) -> dict[str, Any]:
        labels = self._labels()
        return {
            "running": self.process is not None,
            "progress": vars(self.progress) | {"elapsed": time.monotonic() - self.began},
            "error": self.error,
            "obstacle": self._obstacle(),
            "resumable": self._resumable(labels),
            "model": self.runs.finished.number if self.model else None,
            "outdated": self.runs.finished.labels != labels,
        }

    def start(self) -> None:
        """Go on with a stopped run if its labels are unchanged, or else begin a new one."""
        with self.lock:
            if self.process:
                return
            if obstacle := self._obstacle():
                raise InputError(obstacle)
            labels = self._labels()
            if self._resumable(labels):
                arguments = [f"resume=models/{self.runs.unfinished.number}"]
            else:
                arguments = [".", "--out", f"models/{self._new_run(labels)}", *self.overrides]
            logger = [] if any(a.startswith("logger") for a in self.overrides) else ["logger=csv"]
            # -P keeps the label folder off the module search path.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "crowdnet", "train", *arguments, *logger],
                cwd=self.folder.path,
                env=os.environ | {"PYTHONIOENCODING": "utf-8"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            )
            if self.gives_way and sys.platform != "win32":
                os.setpriority(os.PRIO_PROCESS, self.process.pid, _NICEST)
            self.progress, self.began = Progress(), time.monotonic()
            self.error, self.stopping = "", False
            self.follower = threading.Thread(target=self._follow, args=[self.process], daemon=True)
            self.follower.start()

    def stop(self) -> None:
        """A run saves after each round, so nothing is gained by asking it to stop."""
        with self.lock:
            process, follower, self.stopping = self.process, self.follower, True
        if process and follower:
            process.kill()
            follower.join(10)

    def _follow(self, process: subprocess.Popen[str]) -> None:
        last: deque[str] = deque(maxlen=20)
        try:
            with process:
                for line in process.stderr or ():
                    last.append(line)
                    seconds = time.monotonic() - self.began
                    self.progress = progress_after(line, self.progress, seconds)
                    if line.startswith("Training did not help"):
                        self._store(unfinished=replace(self.runs.unfinished, kept_start=True))
            if self._note_if_finished():
                self.on_model()
            elif not self.stopping:
                text = "".join(last).strip()
                self.error = text.partition("error: ")[2] or (
                    f"{text}\n\nIt ended with the status {process.returncode}.".strip()
                )
        except (InputError, OSError) as error:
            self.error = str(error)
        finally:
            self.process = None

    def _note_if_finished(self) -> bool:
        run = self.runs.unfinished
        finished = run.number > 0 and self._files_of(run).metrics.is_file()
        if finished:
            self._store(finished=run, unfinished=Run())
        return finished

    def _new_run(self, labels: str) -> int:
        abandoned = self.runs.unfinished
        if abandoned.number and not self._files_of(abandoned).checkpoint.exists():
            rmtree(self._files_of(abandoned).path, ignore_errors=True)
        runs = (Run(number, labels) for number in itertools.count(self.runs.finished.number + 1))
        self._store(unfinished=next(run for run in runs if not self._files_of(run).path.exists()))
        return self.runs.unfinished.number

    def _resumable(self, labels: str) -> bool:
        run = self.runs.unfinished
        return run.labels == labels and self._files_of(run).start.is_file()

    def _obstacle(self) -> str:
        if not _can_train():
            return (
                "Training needs PyTorch, which an install for counting alone lacks. Run "
                "`pip install .` in crowdnet's checkout, then this command again. "
                "Your labels are kept."
            )
        labels = [frame.label for frame in self.frames.all() if frame.label is not None]
        if len(labels) < MIN_FRAMES:
            return f"Confirm at least {MIN_FRAMES} frames first. You have {len(labels)}."
        return "" if any(labels) else "Confirm a frame with people in it first."

    def _labels(self) -> str:
        labels = [(f.image.name, f.label_mark) for f in self.frames.all() if f.label is not None]
        region = self.folder.region.is_file() and self.folder.region.read_bytes()
        return mark(labels, region, self.overrides)

    def _files_of(self, run: Run) -> RunFiles:
        return RunFiles(self.folder.models / str(run.number))

    def _store(self, **runs: Run) -> None:
        self.runs = replace(self.runs, **runs)
        save_record(self.folder.training, self.runs)


def _can_train() -> bool:
    return all(map(find_spec, ("torch", "lightning", "hydra")))
