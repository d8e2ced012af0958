"""Scenes of every density that the ready model does not train on, in two halves.

The `choose` half picks its recipe and calibrates its intervals. The `report` half decides nothing.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from crowdnet.datasets import coco, mall, shanghaitech, ucsd
from crowdnet.datasets.boxes import read_set
from crowdnet.datasets.matlab import read_variable
from crowdnet.labels import folder
from crowdnet.labels.records import LabelledFrame, as_shares, require
from crowdnet.labels.splits import evenly_spaced
from crowdnet.labels.video_frames import extract
from crowdnet.media.geometry import head_in_body
from crowdnet.media.images import image_size

Frames = list[LabelledFrame]
_CLASSROOM = (
    "Eating_Drinking Focusing Lecturer Looking_at_Documents Not_Identify Turning_Head "
    "Unknown_Distraction Using_PC Using_mobile_phone"
).split()
"""Its people are labelled by what they are doing."""


@dataclass
class Scenes:
    """`root` holds the folders that the ready model's card lists."""

    root: Path
    scratch: Path
    mall_url: str
    ucsd_url: str

    @cached_property
    def coco(self) -> dict[str, Frames]:
        return coco.read_parts(self.root / "coco")

    def half(self, name: str, most: int, only: Collection[str] | None = None) -> dict[str, Frames]:
        """At most `most` frames of each scene of `choose` or `report`, or of `only` some."""
        scenes = {"choose": self._choose, "report": self._report}[name]()
        return {
            scene: [replace(frame, scene=scene) for frame in evenly_spaced(read(), most)]
            for scene, read in scenes.items()
            if only is None or scene in only
        }

    def _choose(self) -> dict[str, Callable[[], Frames]]:
        root = self.root
        return {
            "Photographs of nobody": lambda: [f for f in self.coco["choose"] if not f.count],
            "Animals, plants and things": lambda: self._things("02468"),
            "Empty rooms": lambda: read_set(root, "houses/*[02468]_[bk]*"),
            "Roads and gravel": lambda: read_set(root, "roads/*/images/*"),
            "COCO with people": lambda: [f for f in self.coco["choose"] if f.count],
            "A factory": lambda: read_set(root, "factory/*/images/*", [0]),
            "A cafe from above": lambda: self._folder("cafe", ["people"]),
            "A bus station from above": lambda: _bus_station(root / "bus_station/train"),
            "UCSD, clips 4 and 5": self._ucsd,
            "Mall, training frames": lambda: mall.read(root / "mall", self.mall_url).train,
            "ShanghaiTech B, held out": lambda: self._streets("train")[shanghaitech.HELD_OUT],
        }

    def _report(self) -> dict[str, Callable[[], Frames]]:
        root = self.root
        return {
            "Photographs of nobody": lambda: [f for f in self.coco["report"] if not f.count],
            "Animals, plants and things": lambda: self._things("13579"),
            "Empty rooms": lambda: read_set(root, "houses/*[13579]_[bk]*"),
            "Empty CCTV views": lambda: read_set(root, "cctv/0/*"),
            "COCO with people": lambda: [f for f in self.coco["report"] if f.count],
            "TUD-Stadtmitte": lambda: _tracks(root / "tracks/TUD-Stadtmitte.mp4", self.scratch),
            "A campus": lambda: self._folder("campus"),
            "A classroom": lambda: self._folder("classroom", _CLASSROOM),
            "Mall, test frames": lambda: mall.read(root / "mall", self.mall_url).test,
            "ShanghaiTech B, test images": lambda: self._streets("test"),
        }

    def _folder(self, name: str, classes: list[str] | None = None) -> Frames:
        return folder.read(self.root / name, self.scratch, classes=classes).train

    def _things(self, digits: str) -> Frames:
        """One photograph of each ImageNet class whose id ends so, if the teacher saw nobody."""
        frames = read_set(self.root, f"things/images/n???????[{digits}]_*", [0])
        return [frame for frame in frames if not frame.count]

    def _streets(self, split: str) -> Frames:
        return shanghaitech.read_split(self.root / "shanghaitech", "B", split)

    def _ucsd(self) -> Frames:
        return ucsd.read(self.root / "ucsd", self.ucsd_url, [4, 5], [], whole_frame=True).train


def _bus_station(root: Path) -> Frames:
    frames = []
    for frame in read_set(root, "frame/*"):
        path = Path(frame.source)
        heads = read_variable(root / f"ground_truth/{path.stem}.mat", "loc")
        points = as_shares(heads, image_size(path))
        frames.append(LabelledFrame.of_image(path, len(points), points))
    return frames


def _tracks(video: Path, scratch: Path) -> Frames:
    """A MOTChallenge sequence: rows of frame (from 1), identity and box."""
    rows = np.loadtxt(require(video.with_suffix(".txt")), delimiter=",")
    frames = []
    for index, read in extract(video, range(int(rows[:, 0].max())), scratch).items():
        heads = np.array([head_in_body(*row[2:6]) for row in rows[rows[:, 0] == index + 1]])
        points = as_shares(heads, read(None).size)
        frames.append(LabelledFrame(str(video), read, len(points), points, index))
    return frames
