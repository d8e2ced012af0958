"""CVAT's XML, version 1.1, for images and for video, of a job, a task or a project."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from lxml import etree

from crowdnet.errors import InputError
from crowdnet.labels.classes import class_key
from crowdnet.labels.entries import Entry, Found, Mark, NotLabels
from crowdnet.media.files import read_bytes
from crowdnet.media.geometry import Size

MAX_FRAMES = 5_000_000


@dataclass(frozen=True)
class _Task:
    """One video or one set of images."""

    video: str | None = None
    frames: range = range(0)
    size: Size | None = None
    offset: int = 0
    """A project numbers the frames of each subset straight through its tasks."""
    is_images: bool = False

    def entry(self, origin: str, number: int, subset: str | None, marks: list[Mark]) -> Entry:
        still = "/".join(filter(None, ("images", subset, f"frame_{number:06d}")))
        frame = number - self.offset
        return Entry(origin, self.video, frame, None, marks, self.size, still=still)


def read(path: Path, classes: frozenset[str]) -> Found:
    """`classes` are the ones that are people."""
    try:
        parser = etree.XMLParser(resolve_entities=False, no_network=True)
        root = etree.fromstring(read_bytes(path).lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid XML; export it again") from None
    if root.tag != "annotations":
        raise NotLabels("it is not a CVAT export")
    try:
        tasks = _tasks(root)
        if sum(len(task.frames) for task in tasks.values()) > MAX_FRAMES:
            raise InputError(f"{path}: over the limit of {MAX_FRAMES} frames; export a part")
        elements: dict[str | None, list[Any]] = defaultdict(list)
        for element in root.xpath("image | track"):
            key = element.get("task_id") if len(tasks) > 1 else next(iter(tasks))
            elements[key].append(element)
        found: Found = []
        for key, items in elements.items():
            is_video = items[0].tag == "track"
            task = tasks[key] if is_video else tasks.get(key, _Task())
            numbers = (n.removeprefix("frame_") for i in items for n in i.xpath("*/@frame | @name"))
            if any(int(n) < task.offset for n in numbers if n.isdecimal()):
                task = replace(task, offset=0)  # this export numbers each task on its own
            found += _tracks(items, task, path, classes) if is_video else _images(items, task, path)
        return found
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path}: a field is missing or wrong ({error}); export it again"
        ) from None


def _tasks(root: Any) -> dict[str | None, _Task]:
    """The tasks that an export describes, by their ids."""
    tasks: dict[str | None, _Task] = {}
    offsets: dict[str, int] = defaultdict(int)
    records = root.xpath("meta/task | meta/job | meta/project/tasks/task")
    for record in records:
        first, length = (int(record.findtext(key) or 0) for key in ("start_frame", "size"))
        step = int((record.findtext("frame_filter") or "step=1").removeprefix("step="))
        # Releases differ in whether a lone task's video is described in it or after it.
        scope = record if len(records) > 1 else root.find("meta")
        width, height = (scope.findtext(f".//original_size/{side}") for side in ("width", "height"))
        source, subset = scope.findtext(".//source"), record.findtext("subset") or "default"
        tasks[record.findtext("id")] = _Task(
            video=source or (record.findtext("name") if len(records) > 1 else None),
            frames=range(first, first + length * step, step),
            size=(int(width), int(height)) if width else None,
            offset=offsets[subset],
            is_images=record.findtext("mode") == "annotation" and not source,
        )
        offsets[subset] += first + length * step
    return tasks or {None: _Task(root.findtext("meta/source"))}


def _images(images: list[Any], task: _Task, path: Path) -> Iterator[Entry]:
    for image in images:
        if image.find("*") is None:  # listed, but never labelled; a tag marks an empty frame
            continue
        marks = [mark for shape in image for mark in _marks(shape, shape.get("label"))]
        size = int(image.get("width")), int(image.get("height"))
        origin, name = f"{path}, line {image.sourceline}", image.attrib["name"]
        subset = image.get("subset")
        if numbered := re.fullmatch(r"frame_(\d+)", name):  # an image's name has an ending
            yield replace(task.entry(origin, int(numbered[1]), subset, marks), size=size)
        else:
            yield Entry(origin, f"{subset}/{name}" if subset else name, marks=marks, size=size)


def _tracks(tracks: list[Any], task: _Task, path: Path, classes: frozenset[str]) -> list[Entry]:
    """Where people are tracked through a video, a frame that has no track is empty.

    A shape that was drawn on one frame is written as a track too, and says nothing of the others.
    """
    if task.is_images:
        raise InputError(f'{path}: it does not name its images; export it as "CVAT for images"')
    marks: dict[int, list[Mark]] = defaultdict(list)
    lines: dict[int, int] = {}
    drawn: set[int] = set()
    lengths: dict[bool, list[int]] = defaultdict(list)
    for track in tracks:
        seen = []
        for shape in track.iterfind("*[@frame]"):
            if found := _marks(shape, track.get("label")):
                seen.append(number := int(shape.get("frame")))
                marks[number] += found
                lines[number] = shape.sourceline
        lengths[class_key(track.get("label")) in classes].append(len(seen))
        drawn.update(seen if len(seen) == 1 else ())
    numbers = drawn
    if max(lengths[True] or lengths[False]) > 1:
        numbers = {task.offset + frame for frame in task.frames} - _deleted(tracks) | marks.keys()
    subset = tracks[0].get("subset")
    return [
        task.entry(f"{path}, line {lines.get(number, 1)}", number, subset, marks[number])
        for number in sorted(numbers)
    ]


def _deleted(tracks: list[Any]) -> set[int]:
    """A track is written on every frame until it is `outside`, but for frames that were deleted."""
    return {
        number
        for track in tracks
        for shape, following in pairwise(track.iterfind("*[@frame]"))
        if shape.get("outside") == "0"
        for number in range(
            int(shape.get("frame")) + 1, min(int(following.get("frame")), MAX_FRAMES)
        )
    }


def _marks(shape: Any, label: str) -> list[Mark]:
    if shape.get("outside") == "1":
        return []
    if shape.tag in ("box", "cuboid"):
        xs = [name for name in shape.attrib if re.fullmatch(r"x[tb][lr]\d?", name)] or ["xtl"]
        return [Mark.around(label, [[shape.attrib[x], shape.attrib["y" + x[1:]]] for x in xs])]
    if shape.tag == "mask":
        left, top, width, height = (
            float(shape.attrib[k]) for k in ("left", "top", "width", "height")
        )
        return [Mark(label, left, top, width, height)]
    if shape.tag == "ellipse":
        x, y, rx, ry = (float(shape.attrib[k]) for k in ("cx", "cy", "rx", "ry"))
        return [Mark.around(label, [(x - rx, y - ry), (x + rx, y + ry)])]
    # A skeleton keeps its points in its children.
    visible = "descendant-or-self::*[not(@outside='1')]/@points"
    texts = shape.xpath(visible) if isinstance(shape.tag, str) else []
    points = [pair.split(",") for text in texts for pair in text.split(";")]
    if shape.tag == "points":
        return [Mark.around(label, [point]) for point in points]
    return [Mark.around(label, points)] if points else []
