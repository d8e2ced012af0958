"""UCSD pedestrians (Chan, Liang and Vasconcelos, CVPR 2008)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from crowdnet.datasets.download import ensure
from crowdnet.datasets.matlab import read_variable
from crowdnet.errors import InputError
from crowdnet.labels.records import DataSet, Floats, LabelledFrame, as_shares, inside, require


def read(
    root: Path,
    url: str,
    train_clips: Sequence[int],
    test_clips: Sequence[int],
    whole_frame: bool = False,
) -> DataSet:
    """`whole_frame` counts everyone in view, not only those on the benchmark's walkway."""
    for clips in (train_clips, test_clips):
        if not isinstance(clips, Sequence) or not set(clips) <= set(range(10)):
            raise InputError(f"UCSD's clips are a list of 0 to 9, such as [4,5], not {clips}")
    if shared := sorted(set(train_clips) & set(test_clips)):
        raise InputError(f"clips {shared} are in dataset.train_clips and dataset.test_clips both")
    labels = ensure(root, "vidf-cvpr", f"{url}/vidf-cvpr.zip")
    video = root / "video/vidf"
    if not video.is_dir():
        video = ensure(root, "ucsdpeds", f"{url}/ucsdpeds.zip") / "vidf"
    _check_present(video, train_clips, test_clips)

    mask = read_variable(labels / "vidf1_33_roi_mainwalkway.mat", "roi")[0, 0]["mask"]
    region = (np.ones_like(mask) if whole_frame else mask).astype(np.float32)
    train, test = (
        [frame for clip in clips for frame in _clip(video, labels, clip, region, whole_frame)]
        for clips in (train_clips, test_clips)
    )
    perspective = read_variable(labels / "vidf1_33_dmap3.mat", "dmap")[0, 0]["pmapxy"]
    return DataSet(train, test, region=region, perspective=perspective.astype(np.float32))


def _name(clip: int) -> str:
    return f"vidf1_33_{clip:03d}"


def _check_present(video: Path, train_clips: Sequence[int], test_clips: Sequence[int]) -> None:
    wanted = sorted({*train_clips, *test_clips})
    missing = [clip for clip in wanted if not (video / f"{_name(clip)}.y").is_dir()]
    if not missing:
        return
    message = f"{video} lacks clips {', '.join(map(str, missing))}. Unpack all of ucsdpeds.zip"
    train, test = (
        ",".join(str(clip) for clip in clips if clip not in missing)
        for clips in (train_clips, test_clips)
    )
    if train and test:
        message += (
            f', or use the others: "dataset.train_clips=[{train}]" "dataset.test_clips=[{test}]"'
        )
    raise InputError(message)


def _clip(
    video: Path, labels: Path, clip: int, region: Floats, whole_frame: bool
) -> list[LabelledFrame]:
    name, size = _name(clip), (region.shape[1], region.shape[0])
    directions = read_variable(labels / f"{name}_count_roi_mainwalkway.mat", "count").ravel()
    counts = np.sum([direction.ravel() for direction in directions], axis=0, dtype=float)
    people = read_variable(labels / f"{name}_frame_full.mat", "frame").ravel()
    frames = []
    for index, count in enumerate(counts):
        centres = people[index]["loc"][0, 0].reshape(-1, 3)[:, :2] - 0.5
        points = as_shares(centres[((centres >= 0) & (centres < size)).all(axis=1)], size)
        points = points[inside(region, points)]
        path = require(video / f"{name}.y/{name}_f{index + 1:03d}.png")
        frames.append(LabelledFrame.of_image(path, len(points) if whole_frame else count, points))
    return frames
