"""The zones, lines and region of a label folder. Their files are the only copy of them."""

import itertools
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from crowdnet.errors import InputError
from crowdnet.media.geometry import Size
from crowdnet.scene.zone_writer import Corners, Outline, read_outlines, untangled, zone_file
from crowdnet.web.labelling.folder import save
from crowdnet.web.labelling.frames import Frame, Frames


@dataclass(frozen=True)
class Shape:
    kind: Literal["zone", "line", "region"]
    name: str
    points: Corners

    @property
    def outline(self) -> Outline:
        return Outline(self.name, self.points, self.kind == "line")


class Drawing:
    def __init__(self, frames: Frames) -> None:
        self.frames, self.folder = frames, frames.folder
        self._parsed: dict[Path, tuple[tuple[bytes, Size], list[Shape]]] = {}

    def backdrop(self) -> Frame | None:
        """The emptiest frame of the first one's size, since it shows most of the scene."""
        frames = self.frames.all()
        alike = [frame for frame in frames if frame.draft.size == frames[0].draft.size]
        return min(alike, key=_crowding, default=None)

    def status(self) -> dict[str, Any]:
        frame, shapes, problem = self.backdrop(), [], ""
        for file in (self.folder.zones, self.folder.region) if frame else ():
            try:
                shapes += self._read(file, frame.draft.size) if frame else []
            except InputError as error:
                problem = f"{error}. Mend that file or delete it, and you can draw here again."
        size = frame and frame.draft.size
        return {"frame": frame and frame.id, "size": size, "shapes": shapes, "problem": problem}

    def swap(self, old: Shape | None, new: Shape | None) -> Shape | None:
        """Add, replace or delete one shape, and leave the others as their file has them now.

        Returns the new shape as it was saved, with its polygon mended.
        """
        with self.frames.lock:
            frame, subject = self.backdrop(), new or old
            if frame is None or subject is None:
                raise InputError("There is nothing to draw on yet.")
            size = frame.draft.size
            file = self.folder.region if subject.kind == "region" else self.folder.zones
            before = self._read(file, size)
            names = [shape.name for shape in before]
            place = names.index(old.name) if old and old.name in names else len(names)
            if new and new.kind != "line":
                new = replace(new, points=untangled(new.points))
            if new and place == len(names):  # another tab may have taken the name meanwhile
                numbered = (f"{new.name}_{n}" for n in itertools.count(2))
                free = (name for name in itertools.chain([new.name], numbered) if name not in names)
                new = replace(new, name=next(free))
            after = [*before[:place], *([new] if new else []), *before[place + 1 :]]
            content = _content(after, size)
            if file.exists() and not _is_as_written(file, before, size):
                self.folder.back_up(file)
            if content:
                save(file, content)
            else:  # `count` and `train` refuse a file with no shapes
                file.unlink(missing_ok=True)
            return new

    def adopt(self, theirs: Path, ours: Path) -> None:
        """Start from a zone file of the user's, which stays as it is."""
        if (frame := self.backdrop()) and not ours.exists():
            save(ours, zone_file(read_outlines(theirs, frame.draft.size), frame.draft.size))

    def _read(self, file: Path, size: Size) -> list[Shape]:
        """The page asks every second, so a file is parsed only when it has changed."""
        if not file.is_file():
            return []
        version = file.read_bytes(), size
        if file not in self._parsed or self._parsed[file][0] != version:
            area: Literal["region", "zone"] = "region" if file == self.folder.region else "zone"
            outlines = read_outlines(file, size)
            shapes = [Shape("line" if o.is_line else area, o.name, o.points) for o in outlines]
            self._parsed[file] = version, shapes
        return self._parsed[file][1]


def _crowding(frame: Frame) -> float:
    return frame.draft.traits.people if frame.draft.traits else float("inf")


def _content(shapes: list[Shape], size: Size) -> bytes:
    return zone_file([shape.outline for shape in shapes], size) if shapes else b""


def _is_as_written(file: Path, shapes: list[Shape], size: Size) -> bool:
    """If not, the user has typed in it, and their comments would be lost."""
    with suppress(InputError):
        return file.read_bytes() == _content(shapes, size)
    return False
