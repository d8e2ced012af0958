"""Follow docs/own-camera.md with a few labels from Mall and UCSD, through the command line.

python -m benchmarks.own_camera [NAME...]
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import MALL, UCSD, dataset, hardware, table
from crowdnet.labels.splits import evenly_spaced

# The data set, how many of its training frames are labelled, and whether with points.
CASES = {
    "mall-none": (MALL, 0, False),
    "mall-20-counts": (MALL, 20, False),
    "mall-20-points": (MALL, 20, True),
    "ucsd-none": (UCSD, 0, False),
    "ucsd-50-counts": (UCSD, 50, False),
}


def write_folder(folder, frames, points, region):
    """Lay frames out as a user would: LabelMe files for points, one CSV file for counts."""
    folder.mkdir()
    width, height = frames[0].read(None).size
    for frame in frames:
        image = Path(shutil.copy(frame.source, folder))
        if points:
            heads = (frame.points * (width, height)).tolist()
            shapes = [{"label": "head", "shape_type": "point", "points": [head]} for head in heads]
            image.with_suffix(".json").write_text(
                json.dumps({"imagePath": image.name, "shapes": shapes})
            )
    if not points:
        lines = [f"{Path(frame.source).name},{frame.count:.0f}" for frame in frames]
        (folder / "counts.csv").write_text("\n".join(["image,count", *lines]))
    if region is not None:
        (outline,), _ = cv2.findContours(
            np.uint8(region), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        (folder / "region.yaml").write_text(f"walkway: {(outline[:, 0] + 0.5).tolist()}")
    return folder


def crowdnet(*arguments):
    return subprocess.check_output([sys.executable, "-m", "crowdnet", *map(str, arguments)])


def measure(name, scratch):
    overrides, labelled, points = CASES[name]
    data, model, seconds = dataset(overrides), (), ""
    if labelled:
        folder = write_folder(
            scratch / "train", evenly_spaced(data.train, labelled), points, data.region
        )
        began = time.perf_counter()
        crowdnet("train", folder, "--out", scratch / "run")
        model, seconds = ("--model", scratch / "run/model.onnx"), round(time.perf_counter() - began)
    test = write_folder(scratch / "test", data.test, False, data.region)
    found = json.loads(crowdnet("eval", test, *model, "--out", scratch / "report"))
    share = found["mae"] / np.mean([frame.count for frame in data.test])
    coverage = f"{found['coverage']:.0%}"
    return (
        name,
        found["mae"],
        f"{share:.0%}",
        found["bias"],
        coverage,
        found["interval_width"],
        seconds,
    )


def main():
    rows = []
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measure(name, Path(scratch)))
    header = ["Labels", "Test MAE", "Of the mean count", "Bias", "Coverage", "Width", "Training, s"]
    print(hardware(), table(header, rows), sep="\n\n")


if __name__ == "__main__":
    main()
