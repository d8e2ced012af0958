"""Read and write the LabelMe file beside one image."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from crowdnet.errors import InputError
from crowdnet.labels import json_tools, people
from crowdnet.labels.classes import class_key, person_classes
from crowdnet.labels.entries import Entry, NotLabels
from crowdnet.labels.records import Floats
from crowdnet.media.files import read_json
from crowdnet.media.geometry import Size

_LABELME_VERSION = "5.5.0"


def read_heads(path: Path, size: Size) -> Floats:
    """The heads that training would take from a file, in the pixels of a frame of `size`."""
    classes = person_classes(None)
    try:
        entries = [entry for entry in json_tools.read(path) if isinstance(entry, Entry)]
    except NotLabels:
        entries = []
    if len(entries) != 1:
        raise InputError(f"{path}: not a LabelMe file")
    if faults := people.class_faults(entries, classes, chosen=False):
        raise InputError(faults[0])
    if people.has_group(entries[0], classes, singles=False):
        raise InputError(f"{path}: a box round a group gives no count")
    return people.heads(entries[0], size, classes) * size


def with_heads(
    image: Path, size: Size, heads: Iterable[Sequence[float]], earlier: Path | None = None
) -> bytes:
    """A file with a point for each head. It keeps all of an `earlier` one but its people."""
    document: dict[str, Any] = {
        "version": _LABELME_VERSION,
        "flags": {},
        "shapes": [],
        "imageData": None,
    }
    document |= read_json(earlier) if earlier else {}
    scale = size[0] / (document.get("imageWidth") or size[0])
    others = [
        shape | {"points": [[x * scale, y * scale] for x, y in shape["points"]]}
        for shape in document["shapes"]
        if class_key(str(shape["label"])) not in person_classes(None)
    ]
    points: list[dict[str, Any]] = [
        {"label": "head", "points": [[x, y]], "group_id": None, "shape_type": "point", "flags": {}}
        for x, y in heads
    ]
    document |= {"imagePath": image.name, "imageWidth": size[0], "imageHeight": size[1]}
    if scale != 1:  # the picture inside the file has the earlier size
        document["imageData"] = None
    # Without people beside them, a door and a queue would be taken for a misplaced zone file.
    document["shapes"] = [*points, *others] if points else []
    return json.dumps(document, indent=1).encode() + b"\n"
