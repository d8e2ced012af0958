"""What a label file says about a frame, before that is matched with the frame itself."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crowdnet.media.geometry import Size, head_in_body

HEADS = frozenset("head heads face faces".split())
BODIES = frozenset(
    "person persons people pedestrian pedestrians ped human humans man woman child".split()
)


@lru_cache(maxsize=1000)
def class_key(name: str) -> str:
    """One spelling of a class: `Person.` and `person_12` are `person`."""
    key = re.sub(r"[\W_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()
    unnumbered = key.rstrip("0123456789 ")
    return unnumbered if unnumbered in HEADS | BODIES else key


class Mark(NamedTuple):
    """A point or a box. A point is a box with no size."""

    name: str
    left: float
    top: float
    width: float = 0
    height: float = 0
    is_group: bool = False

    @classmethod
    def around(cls, name: object, corners: Iterable[Sequence[float]]) -> "Mark":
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
    """The image or video as the file spells it. None means the only video."""
    frame: int | None = None
    count: int | None = None
    marks: list[Mark] = field(default_factory=list)
    size: Size | None = None
    """The frame that the marks were drawn on; (1, 1) for shares. None means the image's own."""
    folder: Path = Path()
    """The label file's own folder, where the image is looked for first."""


Found = list[Entry | str]
"""Entries, and a message for each fault."""


class NotLabels(Exception):
    """The file is in no format that we read. That is a fault only if the user named it."""
