"""Time `crowdnet count` and `Counter` beside the bare network and CSRNet's layers.

python -m benchmarks.speed MODEL.onnx [--peer TORCHSCRIPT_FILE]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from benchmarks.harness import hardware, table
from crowdnet import Counter
from crowdnet.media.images import read_image

CROWDNET = str(Path(sys.executable).with_name("crowdnet"))
FRAMES = Path(os.environ.get("CROWDNET_DATA", "data"), "mall/mall_dataset/frames")
# A child inherits its parent's peak memory, so a small process starts the command.
PEAK = (
    "import resource, subprocess, sys, time; began = time.perf_counter();"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def median_seconds(work, repeats):
    work()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def command(*arguments, repeats=1):
    """The whole command's median seconds, and its peak memory in MB."""
    line = [sys.executable, "-c", PEAK, CROWDNET, *map(str, arguments)]
    runs = [tuple(map(float, subprocess.check_output(line).split())) for _ in range(repeats)]
    return statistics.median(run[0] for run in runs), round(max(run[1] for run in runs) * 1.024e-3)


def first_row_seconds(*arguments):
    began = time.perf_counter()
    with subprocess.Popen([CROWDNET, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        list(islice(process.stdout, 2))
        process.kill()
        return time.perf_counter() - began


def bare_seconds(model, pixels, frames=400):
    """The network alone at OpenVINO's best: a fixed size, every core busy, one frame reused."""
    import openvino as ov

    graph = ov.Core().read_model(model)
    graph.reshape([1, *pixels.shape])
    queue = ov.AsyncInferQueue(ov.compile_model(graph, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"}))

    def work():
        for _ in range(frames):
            queue.start_async([pixels[None]], share_inputs=True)
        queue.wait_all()

    return median_seconds(work, 3) / frames


def torch_peers(peer):
    """Seconds a 640x480 frame, network alone. Weights do not change the time."""
    import torch
    from torch import nn

    layers, inputs = [], 3
    for place, width in enumerate(
        [64, 64, 0, 128, 128, 0, *[256] * 3, 0, *[512] * 6, 256, 128, 64]
    ):
        dilation = 1 if place < 13 else 2
        convolve = width and [nn.Conv2d(inputs, width, 3, 1, dilation, dilation), nn.ReLU(True)]
        layers += convolve or [nn.MaxPool2d(2)]
        inputs = width or inputs
    csrnet, frame = nn.Sequential(*layers, nn.Conv2d(64, 1, 1)), torch.rand(1, 3, 480, 640)
    with torch.inference_mode():
        times = {"CSRNet's layers, fp32": median_seconds(lambda: csrnet(frame), 5)}
        if peer:
            network = torch.jit.load(peer)
            frame = frame.to(next(network.parameters()).dtype, memory_format=torch.channels_last)
            times[peer.stem] = median_seconds(lambda: network(frame), 200)
    return times


def write_video(path, images, size):
    with av.open(path, "w") as file:
        stream = file.add_stream("h264", rate=25, options={"preset": "veryfast"})
        stream.width, stream.height = size
        for image in images:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(read_image(image).pixels)))
        file.mux(stream.encode())
    return path


def repeat_video(source, path, times):
    with av.open(path, "w") as file:
        for lap in range(times):
            with av.open(source) as part:
                if not lap:
                    stream = file.add_stream_from_template(part.streams.video[0])
                shift = lap * part.streams.video[0].duration
                for packet in (packet for packet in part.demux() if packet.size):
                    packet.pts, packet.dts, packet.stream = (
                        packet.pts + shift,
                        packet.dts + shift,
                        stream,
                    )
                    file.mux(packet)
    return path


def inputs(stills, scratch):
    """For each input: its paths, its number of frames, and how often to time it."""
    video = write_video(scratch / "mall.mp4", stills, (640, 480))
    yield "1,200 JPEGs", stills, len(stills), 3
    yield "1,200-frame video", [video], len(stills), 3
    yield "12,000-frame video", [repeat_video(video, scratch / "long.mp4", 10)], 10 * len(stills), 1
    for name, size in (("1080p", (1920, 1080)), ("4K", (3840, 2160))):
        short = write_video(scratch / "short.mp4", stills[:10], size)
        yield f"{name} video", [repeat_video(short, scratch / "large.mp4", 30)], 300, 1
        large = [scratch / f"{name}{number}.jpg" for number in range(10)]
        for still, path in zip(stills, large, strict=False):
            Image.fromarray(read_image(still).pixels).resize(size).save(path, quality=90)
        yield f"{name} JPEGs", list(islice(cycle(large), 300)), 300, 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--peer", type=Path, help="another counter's network, in TorchScript")
    options = parser.parse_args()
    stills, counter = sorted(FRAMES.glob("*.jpg"))[800:], Counter(options.model)
    picture = read_image(stills[0])
    working = picture.at(counter.model.description.short_side)

    bare = bare_seconds(options.model, working)
    seconds = {"crowdnet's network alone": bare, **torch_peers(options.peer)}
    seconds["`Counter` on one array"] = median_seconds(lambda: counter(picture.pixels), 300)
    seconds["`Counter.map` on JPEGs"] = (
        median_seconds(lambda: list(counter.map(stills[:300])), 3) / 300
    )
    memory, first = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, paths, frames, repeats in inputs(stills, Path(scratch)):
            arguments, row = ("count", *paths, "--model", options.model), f"`count`, {name}"
            total, memory[row] = command(*arguments, repeats=repeats)
            seconds[row], first[row] = total / frames, first_row_seconds(*arguments)

    print(f"{hardware()}; working size {working.shape[1]}x{working.shape[0]}\n")
    header = ["", "ms a frame", "Frames a second", "Times the network", "First row, s", "Peak MB"]
    rows = [
        (
            name,
            1000 * each,
            float(np.round(1 / each, 1)),
            each / bare,
            first.get(name, ""),
            memory.get(name, ""),
        )
        for name, each in seconds.items()
    ]
    print(table(header, rows))
    print(f"\n`crowdnet --help`: {command('--help', repeats=5)[0]:.2f} s")


if __name__ == "__main__":
    main()
