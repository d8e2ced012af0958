"""Time a ShanghaiTech B model beside other counters' networks, and plot error against time.

python -m benchmarks.peers RUN_FOLDER [--peer NAME TORCHSCRIPT_FILE MAE]...

A peer's file holds its network in fp32, traced on a (1, 3, 768, 1024) input. Random weights will
do, since they do not change the time. MAE is its published error. NNCF (`pip install nncf`) rounds
it to int8.
"""

import argparse
import json
import os
import statistics
import warnings
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchmarks.harness import DOCS, dataset, hardware, table
from benchmarks.timing import openvino_runner, seconds
from crowdnet import Counter
from crowdnet.export.graph import Graph
from crowdnet.media.cores import cores
from crowdnet.model.checkpoint import Model
from crowdnet.report.figures import MODEL, TRUTH, canvas

HEIGHT, WIDTH = 768, 1024
CSRNET_MAE = 10.6  # Li, Zhang and Chen, CVPR 2018
LAPS, LAP_SECONDS = 5, 0.6


def csrnet():
    layers, inputs = [], 3
    widths = [64, 64, 0, 128, 128, 0, *[256] * 3, 0, *[512] * 6, 256, 128, 64]
    for place, width in enumerate(widths):
        dilation = 1 if place < 13 else 2
        convolve = width and [nn.Conv2d(inputs, width, 3, 1, dilation, dilation), nn.ReLU(True)]
        layers += convolve or [nn.MaxPool2d(2)]
        inputs = width or inputs
    network = nn.Sequential(*layers, nn.Conv2d(64, 1, 1)).eval()
    return torch.jit.trace(network, torch.zeros(1, 3, 32, 32))


def torch_runner(network, frame, streams):
    """The cores share each frame, or with several `streams` each takes a frame of its own."""
    pool = ThreadPoolExecutor(streams)

    def count(_):
        torch.set_num_threads(cores() // streams)
        with torch.inference_mode():
            network(frame)

    return lambda frames: list(pool.map(count, range(frames)))


def byte_runner(graph):
    """Like crowdnet's, the graph reads a frame's bytes as they lie, which is the fastest."""
    import openvino as ov

    steps = ov.preprocess.PrePostProcessor(graph.clone())
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    frame = np.random.default_rng(0).integers(256, size=(1, HEIGHT, WIDTH, 3), dtype=np.uint8)
    return openvino_runner(steps.build(), frame)


def peer_runners(network):
    os.environ["NNCF_CI"] = "1"  # no usage reports
    import nncf
    import openvino as ov

    frame = torch.rand(1, 3, HEIGHT, WIDTH)
    graph = ov.convert_model(network, example_input=frame)
    graph.reshape(list(frame.shape))
    rounded = nncf.quantize(graph.clone(), nncf.Dataset([frame.numpy()]), subset_size=1)
    fast = {"dtype": torch.bfloat16, "memory_format": torch.channels_last}
    network, small = deepcopy(network).eval().to(**fast), frame.to(**fast)
    return {
        "PyTorch, bf16": torch_runner(network, small, 1),
        "PyTorch, bf16, frozen, a frame a core": torch_runner(
            torch.jit.freeze(network), small, cores()
        ),
        "OpenVINO, bf16": byte_runner(graph),
        "OpenVINO, int8": byte_runner(rounded),
    }


def own_runners(run):
    import openvino as ov

    frame = dataset(("dataset=shanghaitech_b",)).train[0].read(None).pixels[None]
    counter = Counter(run / "model.onnx")
    floats = Graph(replace(Model.load(run / "model.ckpt"), int8=None)).to_onnx()
    return {
        "`Counter.map` on arrays": lambda frames: list(counter.map([frame[0]] * frames)),
        "OpenVINO, as exported": openvino_runner(ov.Core().read_model(run / "model.onnx"), frame),
        "OpenVINO, bf16": openvino_runner(ov.Core().read_model(floats), frame),
    }


def milliseconds(runners):
    """The median of several laps. All take turns, so that a slow spell falls on each alike."""
    least, frames = 2 * cores(), {}
    for key, run in runners.items():
        run(least)
        each = seconds(lambda run=run: run(least)) / least
        frames[key] = cores() * max(1, round(LAP_SECONDS / each / cores()))
    laps = {key: [] for key in runners}
    for _ in range(LAPS):
        for key, run in runners.items():
            laps[key].append(seconds(lambda run=run, n=frames[key]: run(n)) / frames[key])
    return {key: 1000 * statistics.median(times) for key, times in laps.items()}


def plot(times, errors):
    figure, axes = canvas("ms a 1024x768 frame, on a log scale", "MAE on ShanghaiTech B", width=7)
    for name, error in errors.items():
        own = {way: ms for (model, way), ms in times.items() if model == name}
        openvino = own.get("OpenVINO, as exported", own["OpenVINO, bf16"])
        pytorch = [ms for way, ms in own.items() if way.startswith("PyTorch")]
        colour = MODEL if name == "crowdnet" else TRUTH
        axes.plot([openvino, min(pytorch, default=openvino)], [error] * 2, color=colour, lw=0.8)
        axes.plot(min(pytorch, default=np.nan), error, "o", color=colour, mfc="white")
        axes.plot(openvino, error, "o", color=colour)
        beside = (-22, -15) if name == "crowdnet" else (0, 6)
        axes.annotate(name, (openvino, error), beside, textcoords="offset points", color=colour)
    axes.plot([], [], "o", color=TRUTH, label="OpenVINO (peers in bf16)")
    axes.plot([], [], "o", color=TRUTH, mfc="white", label="PyTorch, at its fastest")
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.12)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(DOCS / "peers.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--peer", nargs=3, action="append", default=[])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    peers = [(name, torch.jit.load(file), float(mae)) for name, file, mae in options.peer]
    errors = {"crowdnet": json.loads((options.run / "metrics.json").read_text())["test"]["mae"]}
    runners = {("crowdnet", way): run for way, run in own_runners(options.run).items()}
    for name, network, error in [*peers, ("CSRNet", csrnet(), CSRNET_MAE)]:
        errors[name] = error
        runners |= {(name, way): run for way, run in peer_runners(network).items()}

    times = milliseconds(runners)
    own = times["crowdnet", "OpenVINO, as exported"]
    rows = [(*key, ms, round(1000 / ms), ms / own) for key, ms in times.items()]
    header = ["Network", "Run by", "ms a frame", "Frames a second", "Times crowdnet's"]
    print(hardware(), table(header, rows), sep="\n\n")
    plot(times, errors)


if __name__ == "__main__":
    main()
