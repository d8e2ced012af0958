"""Points and boxes in JSON, as LabelMe, COCO and Label Studio write it."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from crowdnet.errors import InputError
from crowdnet.labels.entries import Entry, Found, Mark, NotLabels
from crowdnet.media.files import is_image, read_json
from crowdnet.media.geometry import Size
from crowdnet.scene.labelme import read_shapes


def read(path: Path) -> Found:
    document = read_json(path)
    first = document[0] if isinstance(document, list) and document else document
    keys = first.keys() if isinstance(first, dict) else set()
    try:
        if "shapes" in keys:
            return _labelme(document, path)
        if {"images", "annotations", "categories"} <= keys:
            return _coco(document, path)
        if {"data", "annotations"} <= keys:
            return _label_studio(document if isinstance(document, list) else [document], path)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: a field is missing or wrong ({error}); export it again"
        ) from None
    raise NotLabels("it is not from LabelMe, COCO or Label Studio (its full JSON export)")


def _labelme(document: dict[str, Any], path: Path) -> Found:
    # The parts of one person share a label and a group.
    parts: dict[tuple[str, object], list[Any]] = defaultdict(list)
    shapes, size = read_shapes(document)
    for number, (label, kind, points, group) in enumerate(shapes):
        if kind in ("point", "points", "circle"):
            for index, point in enumerate(points[:1] if kind == "circle" else points):
                parts[label, (number, index)].append(point)
        else:
            whole = group is None or kind == "rectangle"
            parts[label, (number,) if whole else group].extend(points)
    marks = [Mark.around(label, corners) for (label, _), corners in parts.items()]
    # An image is often renamed together with its file, which then still holds the old name.
    named = path.with_suffix(Path(document.get("imagePath") or ".jpg").suffix)
    name = str(named.absolute()) if named.is_file() else document.get("imagePath") or path.stem
    return [Entry(str(path), name, marks=marks, size=size, typed=True)]


def _coco(document: dict[str, Any], path: Path) -> Found:
    names = {category["id"]: category["name"] for category in document["categories"]}
    images = {image["id"]: image for image in document["images"]}
    marks: dict[object, list[Mark]] = defaultdict(list)
    faults: Found = []
    all_crowds = all(item.get("iscrowd") for item in document["annotations"])
    for number, item in enumerate(document["annotations"], 1):
        if item["image_id"] not in images or item["category_id"] not in names:
            faults.append(f"{path}, annotation {number}: its image or category is not listed")
            continue
        name = names[item["category_id"]]
        if item.get("bbox"):
            left, top, width, height = map(float, item["bbox"])
            mark = Mark(name, left, top, width, height)
        else:
            mark = Mark.around(
                name, item.get("keypoints", [])[:2] or np.hstack(item["segmentation"])
            )
        marks[item["image_id"]].append(mark._replace(is_group=_is_crowd(item, all_crowds)))
    # An export lists every image, labelled or not, so one with no annotation is not an empty one.
    return faults + [
        Entry(f"{path}, image {key}", image["file_name"], marks=marks[key], size=_size(image))
        for key, image in images.items()
        if key in marks
    ]


def _is_crowd(item: dict[str, Any], all_crowds: bool) -> bool:
    """CVAT sets `iscrowd` on every mask, to say how it is encoded. It also adds `attributes`."""
    is_mask = isinstance(item.get("segmentation"), dict)
    return bool(item.get("iscrowd")) and not (is_mask and (all_crowds or "attributes" in item))


def _label_studio(tasks: list[dict[str, Any]], path: Path) -> Found:
    found: Found = []
    for task in tasks:
        origin = f"{path}, task {task.get('id', len(found) + 1)}"
        done = [item for item in task["annotations"] if not item.get("was_cancelled")]
        if not done:
            continue
        texts = (unquote(str(value)) for value in task["data"].values())
        addresses = (re.sub(r".*\?d=|\?.*", "", text) for text in texts)
        name = next((address for address in addresses if is_image(Path(address))), None)
        if name is None:
            found.append(f"{origin}: it names no image")
            continue
        # An upload's folder is the project's number, which says nothing of the user's folders.
        name, uploaded = re.subn(r".*\bupload/(\d+/)?(?=[^/]*$)", "", name)
        entry = Entry(origin, name, uploaded=bool(uploaded))
        chosen = max(done, key=lambda a: (bool(a.get("ground_truth")), a.get("updated_at") or ""))
        values = [result["value"] for result in chosen["result"] if "value" in result]
        marks = _studio_marks(chosen["result"])
        numbers = [value["number"] for value in values if "number" in value]
        if marks or not values:
            found.append(replace(entry, marks=marks, size=(1, 1)))
        elif len(numbers) == 1 and numbers[0] == abs(int(numbers[0])):
            found.append(replace(entry, count=int(numbers[0])))
        else:
            found.append(f"{origin}: it has no points, boxes, polygons or whole count")
    return found


def _studio_marks(results: list[dict[str, Any]]) -> list[Mark]:
    # A shape and its label can be two results with one id.
    regions: dict[object, dict[str, Any]] = defaultdict(dict)
    for number, result in enumerate(results):
        regions[result.get("id", number)].update(result.get("value", {}))
    marks = []
    for value in regions.values():
        labels = next((v for key, v in value.items() if key.endswith("labels") and v), ["person"])
        if "points" in value:
            marks.append(Mark.around(labels[0], np.array(value["points"]) / 100))
        elif "x" in value:  # a key point's `width` is that of its marker
            extent = (value["width"], value["height"]) if "height" in value else (0, 0)
            left, top, width, height = (n / 100 for n in (value["x"], value["y"], *extent))
            marks.append(Mark(labels[0], left, top, width, height))
    return marks


def _size(image: dict[str, Any]) -> Size | None:
    return (int(image["width"]), int(image["height"])) if image.get("width") else None
