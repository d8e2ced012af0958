"""Shortcuts that several test files use."""

import csv
import io
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import av
import numpy as np
from PIL import Image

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
    # Imported here, so that the tests of counting run where torch is not installed.
    from crowdnet.pipeline import entry
    from crowdnet.pipeline.config import compose

    config = compose(merged(*base, *overrides))
    config["run_dir"] = str(folder)
    return entry.train(config)


def command(*arguments, program=CROWDNET, **options):
    arguments = [*program, *map(str, arguments)]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=300, **options)


def examples_in(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def pixels_of(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))


def scene(seed=0, size=(320, 240)):
    """Soft shapes at every scale, which is what makes a picture look like a camera's."""
    rng = np.random.default_rng(seed)
    layers = (Image.fromarray(rng.integers(0, 256, (n, n, 3), np.uint8)) for n in (4, 16, 48))
    total = sum(np.asarray(layer.resize(size, Image.BICUBIC), int) for layer in layers)
    return (total // 3).astype(np.uint8)


def save_scene(path, seed=0, size=(320, 240)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(scene(seed, size)).save(path)
    return Path(path)


def jpeg_of(pixels, quality=85):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


def with_noise(pixels, deviation, seed=0):
    noise = np.random.default_rng(seed).normal(0, deviation, (*pixels.shape[:2], 1))
    return (pixels + noise).round().clip(0, 255).astype(np.uint8)


@contextmanager
def running(*arguments, **options):
    """A command that runs until it is stopped."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*CROWDNET, *map(str, arguments)], **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def save_noise(path, size=(64, 48)):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)
    Image.fromarray(noise).save(path)
    return path


def save_video(path, frames, times=None, rotation=0, aspect=None, codec="h264", **options):
    """`times` are in milliseconds."""
    from fractions import Fraction

    tick = Fraction(1, 10 if str(path).endswith(".avi") else 1000)
    with av.open(str(path), "w", options=options) as file:
        settings = {"crf": "14", "preset": "ultrafast", "g": "5"}
        if codec == "libx265":
            settings["x265-params"] = "bframes=0:open-gop=0:log-level=0"
        stream = file.add_stream(codec, rate=10, options=settings, time_base=tick)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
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


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def make_certificate():
    """A certificate for localhost, signed by its own key."""
    files = Path("certificate.pem").absolute(), Path("key.pem").absolute()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost"
    names = ["-addext", "subjectAltName=DNS:localhost", "-out", files[0], "-keyout", files[1]]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    return files


@contextmanager
def serving(handler, tls=None):
    """An HTTP server on loopback. Yields its `host:port`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
