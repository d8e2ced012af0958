"""What a label file says about a frame, before that is matched with the frame itself."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crowdnet.labels.classes import HEADS, class_key
from crowdnet.media.geometry import Size, head_in_body


class Mark(NamedTuple):
    """A point or a box. A point is a box with no size."""

    name: str
    left: float
    top: float
    width: float = 0
    height: float = 0
    is_group: bool = False

    @classmethod
    def around(cls, name: object, corners: Iterable[Sequence[float]]) -> Mark:
        points = np.array(list(corners), float).reshape(-1, 2)
        return cls(str(name), *points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist())

    @property
    def kind(self) -> str:
        return class_key(self.name)

    @property
    def head(self) -> tuple[float, float]:
        if self.kind in HEADS or self.kind.endswith("head"):
            return self.left + self.width / 2, self.top + self.height / 2
        return head_in_body(self.left, self.top, self.width, self.height)


@dataclass(frozen=True)
class Entry:
    origin: str
    """Where it stands, such as `labels.csv, line 14`."""
    name: str | None = None
    """The image or video as the label file spells it. None if it gives only a frame's number."""
    frame: int | None = None
    count: int | None = None
    marks: list[Mark] = field(default_factory=list)
    size: Size | None = None
    """The frame that the marks were drawn on; (1, 1) for shares. None means the image's own."""
    file: Path = Path()
    """The label file."""
    uploaded: bool = False
    """Whether `name` is that of a tool's own copy of the file."""
    still: str | None = None
    """What a video's frame is called in an export that was saved with its images."""
    typed: bool = False
    """Whether each mark's class was typed by hand, and not picked from a list."""


Found = list[Entry | str]
"""Entries, and a message for each fault."""


class NotLabels(Exception):
    """The file is in no format that we read. That is a fault only if the user named it."""
