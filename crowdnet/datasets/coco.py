"""COCO's people (Lin et al., ECCV 2014), from its labels in YOLO's text form.

`images/` holds any of its photographs, each with a name that ends in its id. `labels/` holds the
boxes and `pose/` the keypoints, each in `train2017/` and `val2017/`.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from crowdnet.datasets.boxes import of_bodies, yolo_rows
from crowdnet.errors import InputError
from crowdnet.labels.records import Floats, LabelledFrame
from crowdnet.media.files import is_image
from crowdnet.media.geometry import Picture
from crowdnet.media.images import read_image

MOST_BOXES = 12
"""COCO's annotators stopped at about 13 people, and marked the rest as one crowd."""
_PERSON = 0
_SIDES = np.arange(200, 641)
_FACE, _EARS, _SHOULDERS = slice(0, 5), slice(3, 5), slice(5, 7)


def read_parts(root: Path) -> dict[str, list[LabelledFrame]]:
    """The photographs in which everyone is labelled, as `train`, `choose` and `report`."""
    if not all((root / part).is_dir() for part in ("images", "labels/val2017", "pose/val2017")):
        raise InputError(f"{root} needs images, labels and pose; the ready model's card says how")
    parts = defaultdict(list)
    for path in sorted(filter(is_image, (root / "images").iterdir())):
        number = path.stem[-12:]
        split = "val2017" if (root / f"labels/val2017/{number}.txt").is_file() else "train2017"
        objects = yolo_rows(root / f"labels/{split}/{number}.txt")
        people = objects[objects[:, 0] == _PERSON, 1:]
        if len(objects) and len(people) <= MOST_BOXES:
            poses = yolo_rows(root / f"pose/{split}/{number}.txt", 56)[:, 1:]
            frame = of_bodies(path, people, _heads(people, poses))
            frame = replace(frame, read=partial(_unsqueezed, path, _aspect(poses)))
            parts[_part(split, int(number), len(people))].append(frame)
    return parts


def _part(split: str, number: int, people: int) -> str:
    """Hold out only val2017, which peers have not trained on: all empty ones, 2 in 7 others."""
    turn = number % (7 if people else 2)
    return ("choose", "report")[turn] if split == "val2017" and turn < 2 else "train"


def _aspect(poses: Floats) -> float:
    """Recover the original aspect ratio, from the size at which keypoints are whole pixels."""
    shares = poses[:, 4:].reshape(-1, 3)[:, :2].astype(float)
    pixels = _SIDES[:, None, None] * shares
    fits = (np.abs(pixels - pixels.round()) < 2e-3).all(axis=1)
    if np.count_nonzero(shares) < 8 or not fits.any(axis=0).all():
        return 4 / 3
    width, height = _SIDES[fits.argmax(axis=0)]
    return float(width / height)


def _unsqueezed(path: Path, aspect: float, short_side: int | None) -> Picture:
    """Many copies of COCO are stretched to squares of at most 416 pixels."""
    picture = read_image(path, short_side)
    width, height = picture.size
    if not width == height <= 416:
        return picture
    return replace(picture, size=(round(width * max(aspect, 1)), round(height / min(aspect, 1))))


def _heads(boxes: Floats, poses: Floats) -> Floats:
    """Some of the people have a row in `poses`: the same box, and 17 keypoints."""
    heads = np.full((len(boxes), 2), np.nan, np.float32)
    for pose in poses:
        person = np.abs(boxes - pose[:4]).sum(axis=1).argmin()
        keypoints = pose[4:].reshape(17, 3)
        places, labelled = keypoints[:, :2], keypoints[:, 2] > 0
        if labelled[_EARS].all():
            heads[person] = places[_EARS].mean(axis=0)
        elif labelled[_FACE].any():
            face = places[_FACE][labelled[_FACE]]
            heads[person] = (face.min(axis=0) + face.max(axis=0)) / 2
        elif labelled[_SHOULDERS].all():  # seen from behind
            (x, y), top = places[_SHOULDERS].mean(axis=0), pose[1] - pose[3] / 2
            heads[person] = x, top + 0.4 * (y - top)
    return heads
