"""Mall (Chen, Loy, Gong and Xiang, BMVC 2012)."""

from pathlib import Path

import numpy as np

from crowdnet.datasets.download import ensure
from crowdnet.datasets.matlab import read_variable
from crowdnet.labels.records import DataSet, LabelledFrame, as_shares, require
from crowdnet.media.images import read_image

TRAIN_SHARE = 800 / 2000


def read(root: Path, url: str) -> DataSet:
    folder = root if (root / "mall_gt.mat").is_file() else ensure(root, "mall_dataset", url)
    counts = read_variable(folder / "mall_gt.mat", "count").ravel()
    heads = read_variable(folder / "mall_gt.mat", "frame").ravel()
    paths = [require(folder / f"frames/seq_{n + 1:06d}.jpg") for n in range(len(counts))]
    size = read_image(paths[0]).size
    frames = [
        LabelledFrame.of_image(path, float(count), as_shares(frame["loc"][0, 0] - 0.5, size))
        for path, count, frame in zip(paths, counts, heads, strict=True)
    ]
    perspective = read_variable(folder / "perspective_roi.mat", "pMapN").astype(np.float32)
    split = round(TRAIN_SHARE * len(frames))
    # The labels cover the whole frame, so the published region is not applied.
    return DataSet(frames[:split], frames[split:], perspective=perspective)
