"""CVAT's XML, version 1.1, for images and for video."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from lxml import etree

from crowdnet.data.labels.entries import Entry, Found, Mark, NotLabels
from crowdnet.errors import InputError
from crowdnet.media.files import read_bytes

MAX_FRAMES = 5_000_000


def read(path: Path) -> Found:
    try:
        parser = etree.XMLParser(resolve_entities=False, no_network=True)
        root = etree.fromstring(read_bytes(path).lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid XML; export it again") from None
    if root.tag != "annotations":
        raise NotLabels("it is not a CVAT export")
    try:
        return _tracks(root, path) if root.find("track") is not None else _images(root, path)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: a field is missing or wrong ({error}); export it again"
        ) from None


def _images(root: Any, path: Path) -> Found:
    found: Found = []
    for image in root.iterfind("image"):
        if image.find("*") is None:  # listed, but never labelled; a tag marks an empty frame
            continue
        marks = [mark for shape in image for mark in _marks(shape, shape.get("label"))]
        size = int(image.get("width")), int(image.get("height"))
        origin, name = f"{path}, line {image.sourceline}", image.attrib["name"]
        if (
            name.startswith("frame_")
            and name[6:].isdecimal()
            and root.find(".//source") is not None
        ):
            found.append(Entry(origin, frame=int(name[6:]), marks=marks, size=size))
        else:
            found.append(Entry(origin, name, marks=marks, size=size))
    return found


def _tracks(root: Any, path: Path) -> Found:
    """Tracks follow people through a whole video, so a frame that has none is empty."""
    marks: dict[int, list[Mark]] = defaultdict(list)
    lines = {}
    for track in root.iterfind("track"):
        for shape in track.iterfind("*[@frame]"):
            lines[frame := int(shape.get("frame"))] = shape.sourceline
            if shape.get("outside") != "1":
                marks[frame] += _marks(shape, track.get("label"))
    first = int(root.findtext("meta/*/start_frame") or 0)
    step = int((root.findtext("meta/*/frame_filter") or "step=1").removeprefix("step="))
    length = int(root.findtext("meta/*/size") or 0)
    if length > MAX_FRAMES:
        raise InputError(f"{path}: over the limit of {MAX_FRAMES} frames; export a part")
    width, height = (root.findtext(f".//original_size/{side}") for side in ("width", "height"))
    size = (int(width), int(height)) if width else None
    source = root.findtext("meta//source")
    return [
        Entry(f"{path}, line {lines.get(frame, 1)}", source, frame, marks=marks[frame], size=size)
        for frame in sorted({*range(first, first + length * step, step), *marks})
    ]


def _marks(shape: Any, label: str) -> list[Mark]:
    if shape.tag == "box":
        corners = [[shape.attrib[axis + corner] for axis in "xy"] for corner in ("tl", "br")]
        return [Mark.around(label, corners)]
    if shape.tag == "mask":
        left, top, width, height = (
            float(shape.attrib[k]) for k in ("left", "top", "width", "height")
        )
        return [Mark(label, left, top, width, height)]
    if shape.tag == "ellipse":
        return [Mark(label, float(shape.attrib["cx"]), float(shape.attrib["cy"]))]
    # A skeleton keeps its points in its children.
    texts = shape.xpath("descendant-or-self::*/@points") if isinstance(shape.tag, str) else []
    points = [pair.split(",") for text in texts for pair in text.split(";")]
    if shape.tag == "points":
        return [Mark.around(label, [point]) for point in points]
    return [Mark.around(label, points)] if points else []
