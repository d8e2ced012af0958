"""Find the label files for a folder of frames, and read each in its own format."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from crowdnet.errors import InputError, reachable
from crowdnet.labels import cvat, json_tools, tables, yolo
from crowdnet.labels.entries import Found, NotLabels
from crowdnet.media.files import is_image, walk

log = logging.getLogger(__name__)

REGION_FILES = ("region.yaml", "region.yml", "region.json")
# What a run writes, notes that come with an export, and Excel's lock on an open workbook.
_NOT_LABELS = ("predictions.csv", "metrics.csv", "metrics.json", "classes.txt", "readme.", "~$")


def read_labels(
    files: Sequence[Path],
    labels: str | Path | None,
    region: str | Path | None,
    classes: frozenset[str],
) -> Found:
    """Read the label files among a folder's `files`, or else the file or the folder `labels`.

    A file in no known format is a fault if the user named it, and is passed over otherwise.
    """
    image_stems = {file.stem.casefold() for file in files if is_image(file)}
    named = labels is not None and reachable(Path(labels)).is_file()
    if labels is not None:
        if not Path(labels).exists():
            raise InputError(f"{labels}: no such label file or folder")
        files = [Path(labels)] if named else list(walk(Path(labels)))
    if not named:  # zones drawn in LabelMe look like the labels of a frame with nobody in it
        files = [f for f in files if f.name.lower() not in (*REGION_FILES, "zones.json")]
        files = [f for f in files if not (region and f.resolve() == Path(region).resolve())]
    readers: dict[str, Callable[[Path], Found]] = {
        **dict.fromkeys((".csv", ".tsv", ".txt"), tables.read_csv),
        **dict.fromkeys(tables.WORKBOOKS, tables.read_workbook),
        ".json": json_tools.read,
        ".xml": partial(cvat.read, classes=classes),
    }
    yolo_settings = cache(yolo.settings)
    found: Found = []
    for path in files:
        reader = readers.get(path.suffix.lower())
        is_other = path.name.lower().startswith(_NOT_LABELS) or "wandb" in path.parts
        if not named and (not reader or is_other):
            continue
        try:
            if reader is None:
                raise NotLabels(f"its ending is none of {', '.join(readers)}")
            is_text = path.suffix.lower() == ".txt"
            if is_text and (path.stem.casefold() in image_stems or yolo.looks_like(path)):
                items = yolo.read(path, yolo_settings(path.parent))
            else:
                items = reader(path)
            found += [i if isinstance(i, str) else replace(i, file=path) for i in items]
        except NotLabels as reason:
            if named:
                found.append(f"{path}: not a label file: {reason}")
            else:
                log.warning("Passing over %s: %s", path, reason)
        except InputError as fault:
            found.append(str(fault))
    return found
