"""Time each command and the Python interface, on small and large inputs, beside the bare network.

python -m benchmarks.speed [RUN_FOLDER] [--quick]
"""

import argparse
import subprocess
import tempfile
import time
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from benchmarks.harness import DATA, hardware, table
from benchmarks.own_camera import write_folder
from benchmarks.timing import CROWDNET, Run, command, looped, openvino_runner, program, seconds
from crowdnet import Counter
from crowdnet.datasets import mall
from crowdnet.inference.model_file import READY
from crowdnet.media.geometry import Picture
from crowdnet.media.images import read_image

SIZES = {"1080p": (1920, 1080), "4K": (3840, 2160)}
BARE_FRAMES = 100


def first_row_seconds(*arguments):
    began = time.perf_counter()
    with subprocess.Popen([CROWDNET, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        list(islice(process.stdout, 2))
        process.kill()
        return time.perf_counter() - began


def clocked(work):
    began = time.process_time()
    return Run(seconds(work), time.process_time() - began, 0, [])


def bare(counter, size):
    """A function that times the network alone, on frames of `size` at their working size."""
    import openvino as ov

    picture = Picture(np.zeros((size[1], size[0], 3), np.uint8), size)
    batch = counter.model.description.fit(picture)[None]
    run = openvino_runner(ov.Core().read_model(counter.model.content), batch)
    run(8)
    return partial(clocked, partial(run, BARE_FRAMES))


def write_video(path, images, size):
    with av.open(path, "w") as file:
        stream = file.add_stream("h264", rate=25, options={"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = size
        for image in images:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(read_image(image).pixels)))
        file.mux(stream.encode())
    return path


def commands(frames, scratch):
    """For each: its name, its arguments, its number of frames, and their size."""
    stills, size = [Path(frame.source) for frame in frames], (640, 480)
    short = write_video(scratch / "short.mp4", stills[:300], size)
    yield "`count`, JPEGs", ["count", *stills], len(stills), size
    yield "`count`, video", ["count", looped(short, scratch / "mall.mp4", times=4)], 1200, size

    zones = scratch / "zones.yaml"
    corners = np.array([[0, 0], [0.1, 0], [0.1, 0.1], [0, 0.1]])
    tiles = ((corners + np.divide(divmod(n, 10), 10)).tolist() for n in range(100))
    zones.write_text("\n".join(f"z{number}: {tile}" for number, tile in enumerate(tiles)))
    yield "`count`, one JPEG", ["count", stills[0]], 1, size
    yield "`count`, short video", ["count", short], 300, size
    yield "`count`, video, 100 zones", ["count", short, "--zones", zones], 300, size
    yield "`count`, video, MP4 overlay", ["count", short, "--overlay", scratch / "o.mp4"], 300, size
    for name, large in SIZES.items():
        clip = write_video(scratch / "clip.mp4", stills[:10], large)
        clip = looped(clip, scratch / f"{name}.mp4", times=20)
        yield f"`count`, {name} video", ["count", clip], 200, large
        files = [scratch / f"{name}{number}.jpg" for number in range(10)]
        for still, path in zip(stills, files, strict=False):
            Image.fromarray(read_image(still).pixels).resize(large).save(path, quality=90)
        yield f"`count`, {name} JPEGs", ["count", *islice(cycle(files), 200)], 200, large
    overlay = ["count", scratch / "1080p.mp4", "--overlay", scratch / "large.mp4"]
    yield "`count`, 1080p video, MP4 overlay", overlay, 200, SIZES["1080p"]
    for labelled in (20, len(frames)):
        folder = write_folder(scratch / f"labelled{labelled}", frames[:labelled], False, None)
        yield "`eval`", ["eval", folder, "--out", scratch / f"eval{labelled}"], labelled, size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, nargs="?", default=READY, help="default: the ready model")
    parser.add_argument("--quick", action="store_true", help="only `count` on 1,200 frames")
    options = parser.parse_args()
    model, frames = options.run / "model.onnx", mall.read(DATA / "mall", "").test
    counter, stills = Counter(model), [frame.source for frame in frames]
    picture, network, rows = read_image(Path(stills[0])), cache(partial(bare, counter)), []

    def add(name, count, work, size=picture.size):
        """The machine's speed drifts, so the network is timed just before and just after."""
        before, run, after = network(size)(), work(), network(size)()
        alone = np.add(before[:2], after[:2]) / (2 * BARE_FRAMES)
        each = np.divide(run[:2], count)
        rates = (1000 * each[0], 1000 * alone[0], *each / alone) if count > 20 else ("",) * 4
        rows.append((name, count, run.seconds, *rates, run.megabytes or ""))

    with tempfile.TemporaryDirectory() as scratch:
        listed = islice(commands(frames, Path(scratch)), 2 if options.quick else None)
        for name, arguments, count, size in listed:
            add(name, count, partial(program, CROWDNET, *arguments, "--model", model), size)
        first = first_row_seconds("count", Path(scratch, "mall.mp4"), "--model", model)
    if not options.quick:
        counter(picture.pixels), list(counter.map(stills[:4]))  # each compiles the network
        calls = partial(clocked, lambda: [counter(picture.pixels) for _ in range(200)])
        add("`Counter`, an array a call", 200, calls)
        add("`Counter.map`, JPEGs", 300, partial(clocked, lambda: list(counter.map(stills[:300]))))

    print(f"{hardware()}; short side {counter.model.description.short_side}\n")
    header = ["", "Frames", "Seconds", "ms a frame", "The network's", "Times the network"]
    print(table([*header, "In processor time", "Peak MB"], rows))
    print(
        f"\nA video's first row: {first:.2f} s. `--help`: {command('--help', repeats=5)[0]:.2f} s."
    )
    if not options.quick:
        with tempfile.TemporaryDirectory() as scratch:
            exporting, _ = command(
                "export", options.run / "model.ckpt", "--out", f"{scratch}/a.onnx"
            )
        print(f"`export`: {exporting:.1f} s.")


if __name__ == "__main__":
    main()
