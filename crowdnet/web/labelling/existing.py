"""Bring in the labels that the footage already has. Their own files are only ever read."""

import logging
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crowdnet.errors import InputError
from crowdnet.labels import folder
from crowdnet.labels.records import Floats
from crowdnet.labels.splits import evenly_spaced
from crowdnet.web.labelling.footage import Recordings, Shot

log = logging.getLogger(__name__)

MOST_LABELS, MOST_COUNTS = 200, 40


class Labelled(NamedTuple):
    shot: Shot
    points: Floats | None
    """As shares of the upright frame. None where the label is only a count."""
    people: int


def labelled_in(footage: Recordings) -> Iterator[Labelled]:
    """What `crowdnet train` would read there, in any of its formats."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            frames = folder.read(footage.root, Path(scratch)).train
        except InputError as error:
            if str(error).startswith("no labels found") or "no images or videos" in str(error):
                return
            raise InputError(f"Your earlier labels are not shown: {error}") from None
        own = set(footage.files)
        frames = [frame for frame in frames if Path(frame.source) in own]
        shown = [
            *evenly_spaced([f for f in frames if f.points is not None], MOST_LABELS),
            *evenly_spaced([f for f in frames if f.points is None], MOST_COUNTS),
        ]
        if len(shown) < len(frames):
            log.warning("Taking %d of the %d frames that have labels", len(shown), len(frames))
        for frame in shown:
            file, points = Path(frame.source), frame.points
            shot = footage.image(file)
            if frame.frame is not None:
                shot = footage.numbered(file, frame.frame, partial(frame.read, None))
            for _ in range(footage.mounting.turns):
                points = None if points is None else np.c_[1 - points[:, 1], points[:, 0]]
            yield Labelled(shot.mounted(footage.mounting), points, round(frame.count))


def zone_file_in(footage: Recordings, stem: str) -> Path | None:
    """The `zones` or `region` file of the footage.

    Training takes the region beside a video too. Zones there could be another camera's.
    """
    beside = footage.root if footage.root.is_dir() or stem == "zones" else footage.root.parent
    files = (beside / f"{stem}{ending}" for ending in (".yaml", ".yml", ".json"))
    return next(filter(Path.is_file, files), None)
