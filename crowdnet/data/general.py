"""The ready model's data: ShanghaiTech to train on, and three other scenes to judge it by."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crowdnet.data import mall, shanghaitech, ucsd
from crowdnet.data.records import DataSet, LabelledFrame
from crowdnet.data.video_frames import extract
from crowdnet.errors import InputError

ROOM = "video/one-by-one-person-detection.mp4"


def read(
    root: Path,
    scratch: Path,
    mall_url: str,
    ucsd_url: str,
    street_repeats: int,
    room_step: int,
    room_empty: Sequence[int],
) -> DataSet:
    """`root` holds the shanghaitech, mall, ucsd and video folders."""
    dense, street = (shanghaitech.read_split(root / "shanghaitech", p, "train") for p in "AB")
    if not (root / ROOM).is_file():
        raise InputError(f"{root / ROOM} is missing; it is in intel-iot-devkit/sample-videos")
    room = extract(root / ROOM, range(0, max(room_empty) + 1, room_step), scratch)
    scenes = {
        "mall": mall.read(root / "mall", mall_url).train[::8],
        "ucsd": ucsd.read(root / "ucsd", ucsd_url, [4, 5], [], whole_frame=True).train[::10],
        "room": [
            LabelledFrame(str(root / ROOM), read, float(index not in room_empty), frame=index)
            for index, read in room.items()
        ],
    }
    validation = [replace(f, scene=scene) for scene, frames in scenes.items() for f in frames]
    return DataSet(dense + street * street_repeats, validation=validation)
