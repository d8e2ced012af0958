"""Shortcuts that several test files use."""

import csv
import io
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import av
import numpy as np
from PIL import Image

from crowdnet.training import entry
from crowdnet.training.config import compose

ROOT = Path(__file__).parents[1]
TINY = [
    "dataset.train_frames=24",
    "dataset.test_frames=4",
    "short_side=96",
    "start=random",
    "int8=false",
    "logger=csv",
    "trainer.accelerator=cpu",
    "validation.runs=1",
]
QUICK = ["solver.steps=4", "solver.rounds=2", "solver.crop_size=64", "solver.cross_fit_below=0"]
CROWDNET = [sys.executable, "-m", "crowdnet"]


def merged(*overrides):
    """Later overrides replace earlier ones with the same key."""
    return list({item.partition("=")[0]: item for item in overrides}.values())


def train(folder, *overrides, base=(*TINY, *QUICK)):
    config = compose(merged(*base, *overrides))
    config["run_dir"] = str(folder)
    return entry.train(config)


def command(*arguments, program=CROWDNET, **options):
    arguments = [*program, *map(str, arguments)]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=300, **options)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def pixels_of(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


def save_noise(path, size=(64, 48)):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
    Image.fromarray(noise).save(path)
    return path


def save_video(path, frames, times=None, rotation=0, aspect=None, **options):
    """`times` are in milliseconds."""
    from fractions import Fraction

    tick = Fraction(1, 10 if str(path).endswith(".avi") else 1000)
    with av.open(str(path), "w", options=options) as file:
        settings = {"crf": "14", "preset": "ultrafast", "g": "5"}
        stream = file.add_stream("h264", rate=10, options=settings, time_base=tick)
        stream.height, stream.width = frames[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        if aspect:
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))
            frame.pts = round((times[number] if times else 100 * number) / 1000 / tick)
            frame.time_base = tick
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return Path(path)


@contextmanager
def serving(handler):
    """An HTTP server on loopback. Yields its `host:port`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
