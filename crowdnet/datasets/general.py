"""The ready model's data: a mix of many sets to train on, and other scenes to judge it by."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crowdnet.datasets import shanghaitech
from crowdnet.datasets.boxes import read_set
from crowdnet.datasets.scenes import Frames, Scenes
from crowdnet.inference.counter import Counter
from crowdnet.labels.records import DataSet

LENGTH = 200_000
"""The mix is a list of this length, in which each frame recurs as often as it is to be drawn."""


def read(
    root: Path,
    scratch: Path,
    mall_url: str,
    ucsd_url: str,
    sets: Mapping[str, dict[str, Any]],
    mined_by: str | None,
    scene_frames: int,
    judged_on: list[str] | None = None,
) -> DataSet:
    """conf/dataset/general.yaml explains the settings."""
    scenes, miner = Scenes(root, scratch, mall_url, ucsd_url), mined_by and Counter(mined_by)
    train: Frames = []
    for name, settings in sets.items():
        frames = _read(name, settings, scenes)[:: settings.get("every", 1)]
        frames = [replace(frame, zoom=settings["zoom"]) for frame in frames]
        people, nobody = ([f for f in frames if bool(f.count) is kind] for kind in (True, False))
        # Most photographs have one person, who teaches less than several do.
        train += drawn(people, settings.get("people", 0), [frame.count**0.3 for frame in people])
        share = settings.get("nobody", 0)
        phantoms = _phantoms(miner, nobody) if miner and share else np.zeros(len(nobody))
        train += drawn(nobody, share, 0.3 + np.minimum(phantoms, 1.5))
    judges = scenes.half("choose", scene_frames, judged_on).values()
    return DataSet(train, validation=[frame for frames in judges for frame in frames])


def _read(name: str, settings: dict[str, Any], scenes: Scenes) -> Frames:
    if name == "coco":
        return scenes.coco["train"]
    if part := settings.get("part"):
        frames = shanghaitech.read_split(scenes.root / "shanghaitech", part, "train")
        if part == "B":
            del frames[shanghaitech.HELD_OUT]
        return frames
    classes, heads = settings.get("classes", ()), settings.get("heads", False)
    return read_set(scenes.root, settings["pictures"], classes, heads)


def _phantoms(counter: Counter, frames: Frames) -> ArrayLike:
    results = counter.map_readers(frame.read for frame in frames)
    return np.nan_to_num([result.count for result in results])


def drawn(frames: Frames, share: float, weights: ArrayLike) -> Frames:
    """Repeat the frames in proportion to their weights, until they fill their share."""
    ends = np.cumsum(weights)
    places = (np.arange(round(share * LENGTH) if frames else 0) + 0.5) / (share * LENGTH or 1)
    return [frames[n] for n in np.searchsorted(ends, places * ends[-1:].sum())]
