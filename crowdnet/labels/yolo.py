"""YOLO: a text file an image, with a class and a box, an outline or a pose on each line."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from crowdnet.errors import InputError, reachable
from crowdnet.labels.entries import Entry, Found, Mark
from crowdnet.media.files import read_text

_USUAL_LISTS = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml", "data.yml")
_YAML = (".yaml", ".yml")
_TRAILING = (0, 1, 2)
"""How many numbers may end a line: a confidence, a track's id, or both."""


class Settings(NamedTuple):
    names: dict[int, str]
    keypoint_values: int = 0
    """How many numbers follow the box in a pose. 0 if the data set does not say."""


def settings(folder: Path) -> Settings:
    """Read the nearest class list, in `folder` or above it. With none, class 0 is a person."""
    folder = folder.absolute()
    for level, place in enumerate((folder, *folder.parents[:3])):
        files = sorted(filter(_may_list_classes, place.glob("*")))
        if level == 3:  # above the data set, a file is its own only if it mentions it
            mention = rf"\b{re.escape(folder.parents[1].name)}\b"
            files = [file for file in files if re.search(mention, read_text(file))]
        lists = {file: found for file in files if (found := _read_list(file))}
        if not lists:
            continue
        usual = [file for name in _USUAL_LISTS for file in lists if file.name.lower() == name]
        first, *others = usual[:1] or lists
        for other in others:
            if lists[other].names != lists[first].names:
                raise InputError(
                    f"{first} and {other} list different classes; call the right one data.yaml"
                )
        return Settings(lists[first].names, max(found.keypoint_values for found in lists.values()))
    return Settings({0: "person"})


def _may_list_classes(file: Path) -> bool:
    name = file.name.lower()
    fits = name == "classes.txt" or name.endswith((*_YAML, ".names", ".labels"))
    return fits and not name.startswith(".") and reachable(file).is_file()


def _read_list(file: Path) -> Settings | None:
    """None for a file that is about something else."""
    text = read_text(file)
    if file.suffix.lower() not in _YAML:
        return Settings(dict(enumerate(text.strip().splitlines())))
    has_names = re.search(r"""(^|[{,] *)["']?names["']? *:""", text, re.MULTILINE)
    if not has_names and file.name not in _USUAL_LISTS:
        return None
    try:
        document = yaml.safe_load(text.expandtabs(2))
        names = document["names"]
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        keypoints, values = document.get("kpt_shape") or (0, 0)
        return Settings({int(n): str(name) for n, name in pairs}, int(keypoints) * int(values))
    except yaml.YAMLError, KeyError, TypeError, ValueError:
        raise InputError(f"{file}: expected a list of classes under `names`") from None


def read(path: Path, settings: Settings) -> Found:
    lines: list[tuple[str, list[float]]] = []
    faults: Found = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip():
            try:
                kind, x, y, width, height, *rest = map(float, line.split())
                name = settings.names.get(int(kind), f"class {kind:g}")
                lines.append((name, [x, y, width, height, *rest]))
            except ValueError, OverflowError:
                faults.append(
                    f"{path}, line {number}: expected `class x y width height`, in shares"
                )
    poses = _are_poses([values for _, values in lines], settings.keypoint_values)
    marks = [_mark(name, values, poses) for name, values in lines]
    # labels/train/1.txt goes with images/train/1.jpg.
    image = re.sub(r"(.*)/labels/", r"\1/images/", path.absolute().with_suffix("").as_posix())
    return faults or [Entry(str(path), image, marks=marks, size=(1, 1))]


def _mark(name: str, values: list[float], is_pose: bool) -> Mark:
    corners = [] if is_pose else _outline(values)
    if len(corners) >= 3:
        return Mark.around(name, corners)
    x, y, width, height = values[:4]
    return Mark(name, x - width / 2, y - height / 2, width, height)


def _outline(values: list[float]) -> list[tuple[float, float]]:
    """The line's numbers in pairs, without a confidence or a track's id. A box has two pairs."""
    *corners, (x, y) = zip(values[::2], values[1::2], strict=False)
    if len(values) == 6:  # nobody outlines a person with a triangle that ends on the frame's edge
        has_id = x.is_integer() or y.is_integer()
    else:  # an id of 1 is also the lower edge, but then other corners are near it
        has_id = len(values) % 2 == 0 and y.is_integer() and y > max(c[1] for c in corners) + 0.1
    return corners if has_id else [*corners, (x, y)]


def _are_poses(lines: Sequence[list[float]], keypoint_values: int) -> bool:
    """A pose is a box and then key points, so all of a file's lines are equally long."""
    lengths = {len(values) - 4 for values in lines}
    if keypoint_values:
        return all(length - keypoint_values in _TRAILING for length in lengths if length)
    return len(lengths) == 1 and any(
        _is_pose(values[: len(values) - trailing], dimensions)
        for values in lines
        for trailing in _TRAILING
        for dimensions in (2, 3)
    )


def _is_pose(values: list[float], dimensions: int) -> bool:
    """Tell a pose from an outline where there is no `kpt_shape`."""
    if len(values) < 4 + 5 * dimensions or (len(values) - 4) % dimensions:
        return False
    keypoints = np.reshape(values[4:], (-1, dimensions))
    if dimensions == 3 and np.isin(keypoints[:, 2], (0, 1, 2)).all():  # flags of visibility
        return True
    if np.count_nonzero(~keypoints.any(axis=1)) > 2:  # hidden key points are all zeros
        return True
    # Key points lie in their box. In an outline the box's size would be one more corner, near them.
    centre, size = np.reshape(values[:4], (2, 2))
    points = np.vstack([size, keypoints[(keypoints[:, :2] > 0).all(axis=1), :2]])
    inside = (np.abs(points - centre) <= 0.7 * size).all(axis=1)
    return bool(inside[1:].all() and not inside[0] and len(points) > 3)


def looks_like(path: Path) -> bool:
    return bool(re.match(r"\s*\d+( +[\d.]+){4}", read_text(path)))
