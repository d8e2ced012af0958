"""Sets of pictures with a box round each person or head, in YOLO's or PASCAL VOC's layout."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
from lxml import etree

from crowdnet.errors import InputError, reachable
from crowdnet.labels.records import Bodies, Floats, LabelledFrame, as_shares
from crowdnet.media.files import is_image


def read_set(
    root: Path, pictures: str, classes: Collection[int | str] = (), heads: bool = False
) -> list[LabelledFrame]:
    """`pictures` is a pattern under `root`, and `classes` are the people's numbers or names.

    Numbers are read from the `labels` folder beside `images`, and names from `[Aa]nnotations`.
    With no classes, the pictures are of nobody. With `heads`, each box marks a head.
    """
    paths = sorted(filter(is_image, root.glob(pictures)))
    if not paths:
        raise InputError(
            f"{root / pictures} has no pictures; the ready model's card lists its data"
        )
    frames = []
    for path in paths:
        boxes = _boxes(root, path, classes)
        if heads:
            frames.append(LabelledFrame.of_image(path, len(boxes), as_shares(boxes[:, :2], (1, 1))))
        else:
            frames.append(of_bodies(path, boxes))
    return frames


def of_bodies(path: Path, boxes: Floats, heads: Floats | None = None) -> LabelledFrame:
    """`boxes` are YOLO's: centre and size. `heads` has NaN where a head's place is not known."""
    centres, sizes = boxes[:, :2], boxes[:, 2:]
    heads = np.full_like(centres, np.nan) if heads is None else heads
    guessed = np.isnan(heads[:, 0])
    points = np.where(guessed[:, None], centres - sizes * (0, 0.35), heads)
    points = as_shares(points, (1, 1))
    bodies = Bodies(np.hstack([centres - sizes / 2, centres + sizes / 2]), guessed)
    return replace(LabelledFrame.of_image(path, len(points), points), bodies=bodies)


def yolo_rows(path: Path, columns: int = 5) -> Floats:
    """A picture with nothing in it has no file."""
    numbers = path.read_bytes().split() if reachable(path).is_file() else []
    return np.array(numbers, np.float32).reshape(-1, columns)


def _boxes(root: Path, path: Path, classes: Collection[int | str]) -> Floats:
    if not classes:
        return np.zeros((0, 4), np.float32)
    if all(isinstance(number, int) for number in classes):
        parts = ["labels" if part == "images" else part for part in path.relative_to(root).parts]
        rows = yolo_rows(root.joinpath(*parts).with_suffix(".txt"))
        return rows[np.isin(rows[:, 0], list(classes)), 1:]
    folder = root / path.relative_to(root).parts[0]
    tree = etree.parse(next(folder.glob("[Aa]nnotations")) / f"{path.stem}.xml")
    size = [float(tree.findtext(f"size/{side}")) for side in ("width", "height")]
    edges = [
        [float(thing.findtext(f"bndbox/{edge}")) for edge in ("xmin", "ymin", "xmax", "ymax")]
        for thing in tree.findall("object")
        if thing.findtext("name") in classes
    ]
    corners = np.reshape(edges, (-1, 2, 2)) / size
    return np.hstack([corners.mean(axis=1), corners[:, 1] - corners[:, 0]]).astype(np.float32)
