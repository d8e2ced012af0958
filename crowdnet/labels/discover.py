"""Find the label files for a folder of frames, and read each in its own format."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from crowdnet.errors import InputError
from crowdnet.labels import cvat, json_tools, tables, yolo
from crowdnet.labels.entries import Found, NotLabels

log = logging.getLogger(__name__)

# What a run writes, notes that come with an export, and Excel's lock on an open workbook.
_NOT_LABELS = ("predictions.csv", "metrics.csv", "metrics.json", "classes.txt", "readme.", "~$")


def read_labels(
    files: Sequence[Path], image_stems: Collection[str], named: bool, classes: frozenset[str]
) -> Found:
    """Read `files`. One in no known format is a fault if the user `named` it, else passed over."""
    readers: dict[str, Callable[[Path], Found]] = {
        **dict.fromkeys((".csv", ".tsv", ".txt"), tables.read_csv),
        **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), tables.read_workbook),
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
