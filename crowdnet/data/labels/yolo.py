"""YOLO: a text file an image, with `class x y width height` in shares on each line."""

import re
from pathlib import Path

import yaml

from crowdnet.data.labels.entries import Entry, Found, Mark
from crowdnet.errors import InputError
from crowdnet.media.files import read_text

_LISTS = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml", "data.yml")


def class_names(folder: Path) -> dict[int, str]:
    """The list that is kept beside the label files or above them. Without one, 0 is a person."""
    folder = folder.absolute()
    for file in (place / name for place in (folder, *folder.parents[:2]) for name in _LISTS):
        if not file.is_file():
            continue
        if file.suffix in (".txt", ".names"):
            return dict(enumerate(read_text(file).strip().splitlines()))
        try:
            names = yaml.safe_load(read_text(file))["names"]
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(number): str(name) for number, name in pairs}
        except (yaml.YAMLError, KeyError, TypeError, ValueError):
            raise InputError(f"{file}: expected a list of classes under `names`") from None
    return {0: "person"}


def read(path: Path, names: dict[int, str]) -> Found:
    marks, faults = [], []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip():
            try:
                marks.append(_mark(line, names))
            except ValueError:
                faults.append(
                    f"{path}, line {number}: expected `class x y width height`, in shares"
                )
    # labels/train/1.txt goes with images/train/1.jpg.
    parts = ["images" if part == "labels" else part for part in path.absolute().parts[:-1]]
    return [*faults] or [Entry(str(path), "/".join([*parts, path.stem]), marks=marks, size=(1, 1))]


def _mark(line: str, names: dict[int, str]) -> Mark:
    kind, *values = map(float, line.split())
    name = names.get(int(kind), f"class {kind:g}")
    if len(values) >= 6 and len(values) % 2 == 0:  # an outline
        return Mark.around(name, zip(values[::2], values[1::2], strict=True))
    x, y, width, height = values[:4]
    return Mark(name, x - width / 2, y - height / 2, width, height)


def looks_like(path: Path) -> bool:
    return bool(re.match(r"\s*\d+( +[\d.]+){4}", read_text(path)))
