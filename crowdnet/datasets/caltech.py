"""Caltech Pedestrians (Dollar, Wojek, Schiele and Perona, CVPR 2009), as Sheng et al. use it."""

import io
import struct
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from crowdnet.datasets.matlab import read_variable
from crowdnet.errors import InputError
from crowdnet.labels.records import DataSet, Floats, LabelledFrame, as_shares
from crowdnet.media.geometry import Picture, Size, head_in_body
from crowdnet.media.images import read_image

_HEADER_BYTES = 1024


def read(root: Path, every: int, min_people: int, frames: int, train_frames: int) -> DataSet:
    """The first `frames` crowded frames of sets 00 to 05. The first `train_frames` train."""
    chosen = list(islice(_crowded(root, every, min_people), frames))
    if len(chosen) < frames:
        raise InputError(
            f"{root} gives {len(chosen)} of the {frames} frames with {min_people} or more people. "
            "Unpack sets 00-05 and the annotations from "
            "https://data.caltech.edu/records/f6rph-90m20 there, or lower dataset.frames"
        )
    return DataSet(chosen[:train_frames], chosen[train_frames:])


def _crowded(root: Path, every: int, min_people: int) -> Iterator[LabelledFrame]:
    labels, videos = (
        {(path.parent.name, path.stem): path for path in root.rglob(f"set0[0-5]/V*.{ending}")}
        for ending in ("vbb", "seq")
    )
    for key in sorted(labels | videos):
        if key not in labels or key not in videos:
            raise InputError(f"{root} lacks the .seq or the .vbb file of {'/'.join(key)}")
        size, spans = index_seq(videos[key])
        boxes = read_vbb(labels[key])
        # The authors' extraction takes frames 3, 6, 9, ..., counted from 1.
        for index in range(every - 1, len(boxes), every):
            if len(boxes[index]) < min_people:
                continue
            if index >= len(spans):
                raise InputError(f"{videos[key]}: cut off at frame {len(spans)}; unpack it again")
            points = as_shares(np.array([head_in_body(*box) for box in boxes[index]]), size)
            read = partial(read_seq_frame, videos[key], spans[index])
            yield LabelledFrame(str(videos[key]), read, len(points), points, index)


def read_vbb(path: Path) -> list[Floats]:
    """Each frame's `person` boxes as (left, top, width, height), not `people` or `person?`."""
    record = read_variable(path, "A")[0, 0]
    names = [str(label[0]) if label.size else "" for label in record["objLbl"].ravel()]
    frames = []
    for objects in record["objLists"].ravel():
        boxes = [o["pos"].ravel() for o in objects.ravel() if names[o["id"].item() - 1] == "person"]
        frames.append(
            np.array(boxes, np.float32).reshape(-1, 4) - np.array([1, 1, 0, 0], np.float32)
        )
    return frames


def index_seq(path: Path) -> tuple[Size, list[tuple[int, int]]]:
    """A .seq file's frame size, and each image's offset and length.

    The header's frame count can be wrong, so the frames are walked.
    """
    end, spans = path.stat().st_size, []
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        if len(header) < _HEADER_BYTES or not header.startswith(b"\xed\xfe"):
            raise InputError(f"{path}: not a Norpix .seq file; unpack the data set again")
        offset = _HEADER_BYTES
        while offset < end:
            file.seek(offset)
            start = file.read(7)
            length = int.from_bytes(start[:4], "little")
            if start[4:] in (b"\xff\xd8\xff", b"\x89PN") and 7 < length <= end - offset:
                spans.append((offset + 4, length - 4))
                offset += length + 8
            elif spans and offset == sum(spans[-1]) + 8:  # some files pad by 16 bytes, not 8
                offset += 8
            else:
                break
    width, height = struct.unpack_from("<2I", header, 548)
    return (width, height), spans


def read_seq_frame(path: Path, span: tuple[int, int], short_side: int | None) -> Picture:
    with path.open("rb") as file:
        file.seek(span[0])
        return read_image(io.BytesIO(file.read(span[1])), short_side, name=str(path))
