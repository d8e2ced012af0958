"""One camera's label folder while it is open: its frames, shapes, picking and training."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from filelock import FileLock, Timeout
from scipy.spatial import KDTree

from crowdnet.errors import InputError
from crowdnet.media.receipts import mark
from crowdnet.report.run_files import RunFiles
from crowdnet.web.labelling.collector import Collector
from crowdnet.web.labelling.drawing import Drawing
from crowdnet.web.labelling.folder import LabelFolder
from crowdnet.web.labelling.footage import Camera, Footage
from crowdnet.web.labelling.frames import Frame, Frames
from crowdnet.web.labelling.outcome import outcome
from crowdnet.web.labelling.proposals import Proposal, propose, removed_peaks
from crowdnet.web.labelling.trainer import Trainer


class Workspace:
    """Holds the folder against other processes until it is closed.

    Args:
        folder: where the frames, labels, zones and models are kept.
        footage: where more frames come from. Without it, the folder's own can still be labelled.
        overrides: settings for `crowdnet train`.
    """

    usage = "Run this in the folder where you ran crowdnet label. It prints a row for each frame."
    """What to do with `count_command`."""

    def __init__(
        self, folder: Path, footage: Footage | None, overrides: Sequence[str] = ()
    ) -> None:
        self.folder, self.footage = LabelFolder(folder), footage
        self.folder.drafts.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.folder.lock, timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            address = self.folder.address
            where = f", at {address.read_text('utf-8')}" if address.is_file() else ""
            raise InputError(f"{folder} is already open in another crowdnet{where}") from None
        self.frames = Frames(self.folder)
        self.drawing = Drawing(self.frames)
        self.trainer = Trainer(self.frames, overrides, lambda: self.collector.look_again())
        self.collector: Collector = Collector(self.drawing, footage, lambda: self.trainer.model)
        self._outcomes: dict[Path, dict[str, Any]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.trainer.stop()
        self.collector.stop()
        self.folder.address.unlink(missing_ok=True)
        self._lock.release()

    def state(self) -> dict[str, Any]:
        """All that the page shows, but for the points. It is asked for every second."""
        # Picking is asked first, so that it never seems to have ended without its last frame.
        picking, training = self.collector.status(), self.trainer.status()
        name = self.footage.name if self.footage else str(self.folder.path.absolute())
        frames = [_summary(frame) for frame in self.frames.all()]
        return {
            "folder_id": self.collector.picks.folder_id,
            "folder": str(self.folder.path),
            "title": name if isinstance(self.footage, Camera) else Path(name).name,
            "revision": mark(frames, len(self.collector.picks.heads)),
            "frames": frames,
            "picking": picking,
            "training": training,
            "drawing": self.drawing.status(),
        }

    def frame(self, key: str) -> dict[str, Any]:
        frame = self.frames[key]
        own = frame.points
        shown = propose(frame, self.frames.all()) if own is None else Proposal(own, [])
        return _summary(frame) | {
            **shown._asdict(),
            "proposed": own is None,
            "size": frame.draft.size,
            "counted": frame.draft.counted,
            "problem": frame.problem,
        }

    def heads(self) -> list[list[float]]:
        """Where heads were seen, in shares: by the user, and by the model but for its phantoms."""
        frames, nothing = self.frames.all(), np.zeros((0, 2))
        own = [np.reshape(f.points, (-1, 2)) / f.draft.size for f in frames if f.points]
        removed = np.vstack([nothing, *(removed_peaks(f) / f.draft.size for f in frames)])
        seen = np.reshape(self.collector.picks.heads, (-1, 2))
        seen = seen[KDTree(removed).query(seen)[0] > 0.015]
        heads = np.vstack([seen, *own])
        return list(heads[:: 1 + len(heads) // 20_000].round(3).tolist())

    def outcome(self) -> dict[str, Any]:
        if (model := self.trainer.model) is None:
            raise InputError("No model has been trained yet.")
        if model not in self._outcomes:
            self._outcomes = {model: outcome(model, self.frames)}
        return self._outcomes[model] | {
            "kept_start": self.trainer.runs.finished.kept_start,
            "command": self.count_command(model),
            "usage": self.usage,
            "needs_login": isinstance(self.footage, Camera) and self.footage.has_login,
            "report": str(RunFiles(model.parent).report),
        }

    def count_command(self, model: Path) -> str:
        footage, words = self.footage, ["crowdnet", "count"]
        if isinstance(footage, Camera):
            words.append(footage.name)
        else:
            words.append(_as_argument(footage.root) if footage else "FOOTAGE")
        words += ["--model", _as_argument(model)]
        if self.folder.zones.is_file():
            words += ["--zones", _as_argument(self.folder.zones)]
        if footage and footage.mounting.turns:
            words += ["--rotate", str(90 * footage.mounting.turns)]
        if footage and footage.mounting.aspect:
            words += ["--aspect", ":".join(map(str, footage.mounting.aspect))]
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _as_argument(path: Path) -> str:
    return os.curdir + os.sep + str(path) if str(path).startswith("-") else str(path)


def _summary(frame: Frame) -> dict[str, Any]:
    return {
        "id": frame.id,
        "title": frame.draft.title,
        "state": frame.state,
        "people": len(frame.points or ()),
        "revision": frame.revision,
    }
