"""Score models, and YOLO11n, on scenes of every density: by totals and by parts of the frame.

python -m benchmarks.scenes [MODEL.onnx...] [--yolo FOLDER] [--half choose] [--frames N]

With no model it scores the ready one. FOLDER holds YOLO11n's OpenVINO export. Choose on
`--half choose`; the other half is for reporting. The ready model's card lists the data.
"""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import hardware, table
from benchmarks.timing import openvino_runner, seconds
from benchmarks.yolo import SIDE, Yolo, read_graph
from crowdnet import Counter
from crowdnet.datasets.scenes import Scenes
from crowdnet.media.geometry import working_size
from crowdnet.model.pooling import area_resize
from crowdnet.pipeline.config import compose

GRID = 4


def grid_of_points(points):
    return np.histogram2d(*points.T[::-1], GRID, [(0, 1), (0, 1)])[0]


def grid_of_map(density):
    return area_resize(torch.from_numpy(density), GRID, GRID).numpy() * density.size / GRID**2


def crowdnet_rows(counter, frames):
    """Each frame's grid of counts and its interval. A frame that gets no count scores as 0."""
    for result in counter.map_readers(frame.read for frame in frames):
        yield np.nan_to_num(grid_of_map(result.density)), result.low, result.high


def yolo_rows(yolo, frames):
    for frame in frames:
        yield grid_of_points(yolo.heads(frame.read(None).pixels)), np.nan, np.nan


def scores(frames, rows):
    grids, low, high = map(np.array, zip(*rows, strict=True))
    truth = np.array([frame.count for frame in frames])
    errors = grids.sum(axis=(1, 2)) - truth
    by_parts = np.abs(grids - [grid_of_points(frame.points) for frame in frames]).sum(axis=(1, 2))
    interval = "", ""
    if not np.isnan(low).all():
        interval = f"{np.mean((low <= truth) & (truth <= high)):.0%}", np.nanmean(high - low)
    return np.abs(errors).mean(), f"{errors.mean():+.2f}", by_parts.mean(), *interval


def network_times(counters, yolo_folder, laps=9, frames=30):
    """The networks take turns, each on a 16:9 frame at its own working size."""
    import openvino as ov

    runners = {}
    for name, counter in counters.items():
        width, height = working_size((1920, 1080), counter.model.description.short_side)
        graph = ov.Core().read_model(counter.model.content)
        runners[name] = openvino_runner(graph, np.zeros((1, height, width, 3), np.uint8))
    square = np.zeros((1, 3, SIDE, SIDE), np.float32)
    runners["YOLO11n"] = openvino_runner(read_graph(yolo_folder), square)
    times = [[seconds(partial(run, frames)) for run in runners.values()] for _ in range(laps)]
    medians = [1000 * statistics.median(column) / frames for column in zip(*times, strict=True)]
    rows = [(name, ms, ms / medians[-1]) for name, ms in zip(runners, medians, strict=True)]
    return table(["Network", "ms a frame", "Over YOLO11n's"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["ready"])
    parser.add_argument("--yolo", type=Path)
    parser.add_argument("--half", choices=["report", "choose"], default="report")
    parser.add_argument("--frames", type=int, default=1200, help="at most, of each scene")
    options = parser.parse_args()
    counters = {name: Counter(None if name == "ready" else name) for name in options.models}
    models = {name: partial(crowdnet_rows, counter) for name, counter in counters.items()}
    if options.yolo:
        models["YOLO11n"] = partial(yolo_rows, Yolo(options.yolo))

    data, rows = compose(["dataset=general"])["dataset"], []
    with tempfile.TemporaryDirectory() as scratch:
        scenes = Scenes(Path(data["root"]), Path(scratch), data["mall_url"], data["ucsd_url"])
        for scene, frames in scenes.half(options.half, options.frames).items():
            about = scene, len(frames), f"{np.mean([frame.count for frame in frames]):.1f}"
            rows += [(*about, name, *scores(frames, run(frames))) for name, run in models.items()]
    header = ["Scene", "Frames", "People", "Model", "MAE", "Bias", "4x4", "Coverage", "Width"]
    print(hardware(), table(header, rows), sep="\n\n")
    if options.yolo:
        print("\n" + network_times(counters, options.yolo))


if __name__ == "__main__":
    main()
