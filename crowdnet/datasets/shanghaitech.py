"""ShanghaiTech, parts A and B (Zhang, Zhou, Chen, Gao and Ma, CVPR 2016)."""

from pathlib import Path

from crowdnet.datasets.matlab import read_variable
from crowdnet.errors import InputError
from crowdnet.labels.records import DataSet, LabelledFrame, as_shares
from crowdnet.media.files import is_image, walk
from crowdnet.media.images import image_size

HELD_OUT = slice(0, None, 10)
"""The training images of part B that the ready model has not trained on."""


def read(root: Path, part: str) -> DataSet:
    """Those images come last, where a run takes its validation frames."""
    train = read_split(root, part, "train")
    last = train[HELD_OUT]
    del train[HELD_OUT]
    return DataSet(train + last, read_split(root, part, "test"))


def read_split(root: Path, part: str, split: str) -> list[LabelledFrame]:
    # Copies spell the folders part_B or part_B_final, ground_truth or ground-truth.
    pattern = f"part_{part}*/{split}_data/ground[-_]truth"
    labels = next(root.glob(pattern), None) or next(root.glob(f"*/{pattern}"), None)
    if labels is None or not (labels.parent / "images").is_dir():
        raise InputError(
            f"{root} has no part_{part}/{split}_data with images and ground truth. Get it "
            "from https://github.com/desenzhou/ShanghaiTechDataset and unpack it there"
        )
    frames = []
    for path in filter(is_image, walk(labels.parent / "images")):
        heads = read_variable(labels / f"GT_{path.stem}.mat", "image_info")[0, 0][0, 0][0]
        points = as_shares(heads, image_size(path))
        frames.append(LabelledFrame.of_image(path, len(points), points))
    return frames
