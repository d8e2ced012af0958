import inspect
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import command, pixels_of, save_video, scene
from onnxruntime.capi import onnxruntime_inference_collection as native
from PIL import Image

from crowdnet import Counter, InputError, Result
from crowdnet.errors import exit_on_error
from crowdnet.inference.model_file import READY
from crowdnet.inference.runtimes import OnnxRuntime, open_runtime
from crowdnet.media.images import read_image
from crowdnet.media.video import read_video
from crowdnet.media.view import View

# What was done to the stored pixels, for each EXIF orientation.
STORED = {
    2: Image.FLIP_LEFT_RIGHT,
    3: Image.ROTATE_180,
    4: Image.FLIP_TOP_BOTTOM,
    5: Image.TRANSPOSE,
    6: Image.ROTATE_90,
    7: Image.TRANSVERSE,
    8: Image.ROTATE_270,
}


@pytest.fixture(scope="module")
def counter(model):
    return Counter(model)


@pytest.fixture(scope="module")
def image(stills):
    return Image.fromarray(pixels_of(stills[0]))


def test_a_count_does_not_depend_on_the_shapes_that_came_before():
    frames = [scene(size=size) for size in ((640, 480), (500, 400))]
    counts = [[r.count for r in Counter().map(each)] for each in (frames, frames[::-1])]
    assert counts[0] == counts[1][::-1]


def test_a_path_an_image_and_an_array_count_alike(counter, stills, image):
    array = np.asarray(image)
    inputs = [stills[0], str(stills[0]), image, array, array / 255, array.astype(np.float32)]
    results = [counter(each) for each in inputs]
    assert len({result.count for result in results}) == 1
    assert results[0].density.sum() == pytest.approx(results[0].count, rel=1e-3)


@pytest.mark.parametrize("ending", ["png", "tiff", "jpg"])
@pytest.mark.parametrize("orientation", STORED)
def test_orientation_tags_are_obeyed(image, orientation, ending):
    tags = Image.Exif()
    tags[0x0112] = orientation
    image.transpose(STORED[orientation]).save(path := Path(f"turned.{ending}"), exif=tags)
    picture = read_image(path)
    assert picture.size == image.size
    assert np.abs(picture.pixels - np.asarray(image, int)).mean() < 4


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "CMYK", "F", 8, 12, 16])
def test_colour_modes_and_depths_count_alike(counter, image, mode):
    if isinstance(mode, int):
        grey = np.asarray(image.convert("L")) / 255
        Image.fromarray((grey * (2**mode - 1)).round().astype(np.uint16)).save("saved.tiff")
    else:
        (image.quantize() if mode == "P" else image.convert(mode)).save("saved.tiff")
    assert counter("saved.tiff").count == pytest.approx(counter(image).count, rel=0.05)


@pytest.mark.parametrize(("scale", "tolerance"), [(0.5, 0.1), (2, 0.05), (6, 0.05)])
def test_other_streams_of_one_view_count_alike(counter, image, scale, tolerance):
    image.resize([round(scale * side) for side in image.size]).save("stream.jpg", quality=92)
    assert counter("stream.jpg").count == pytest.approx(counter(image).count, rel=tolerance)


@pytest.mark.parametrize("short_side", [None, 160, 80, 32])
def test_a_jpeg_decodes_alike_from_a_path_and_from_memory(stills, short_side):
    with stills[0].open("rb") as file:
        expected = read_image(file, short_side).pixels
    np.testing.assert_allclose(
        read_image(stills[0], short_side).pixels, expected.astype(int), atol=2
    )


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_a_phone_video_is_turned_upright(image, rotation):
    stored = np.rot90(np.asarray(image), -rotation // 90)
    (frame,) = read_video(save_video("phone.mp4", [stored], rotation=rotation))
    assert frame.picture().size == image.size
    assert np.abs(frame.picture().pixels - np.asarray(image, int)).mean() < 4


def test_wide_pixels_are_made_square(image):
    (frame,) = read_video(save_video("wide.mp4", [np.asarray(image)[:, ::2]], aspect=2))
    assert frame.picture().size == image.size


def test_a_count_far_above_training_is_not_capped(model, image):
    counter = Counter(model)
    counter.check.view = View(
        ""
    )  # four frames side by side are another view, with its own interval
    one, four = counter(image), counter(np.tile(np.asarray(image)[:, :320], (1, 4, 1)))
    assert four.count == pytest.approx(4 * counter(np.asarray(image)[:, :320]).count, rel=0.15)
    assert one.high < four.low < four.count < four.high < len(four.distribution)


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_frame_has_no_count(model, level):
    Path("zones.yaml").write_text("all: [[0, 0], [1, 0], [1, 1], [0, 1]]")
    result = Counter(model, "zones.yaml")(np.full((480, 640, 3), level, np.uint8))
    assert result.status == "blind"
    assert np.isnan([result.count, result.low, result.high, result.zones["all"]]).all()
    assert np.isnan(result.density).all()


def test_threads_and_map_agree_with_single_calls(counter, stills):
    expected = pytest.approx([counter(path).count for path in stills], abs=0.02)
    with ThreadPoolExecutor(6) as pool:
        assert [result.count for result in pool.map(counter, stills)] == expected
    buffer = pixels_of(stills[0]).copy()
    refilled = (np.copyto(buffer, pixels_of(path)) or buffer for path in stills)
    assert [result.count for result in counter.map(refilled)] == expected


def test_no_inference_starts_while_the_first_is_running(model, stills):
    fresh, events = Counter(model), []
    infer = fresh.runtime._infer

    def watched(*arguments):
        events.append("start")
        outputs = infer(*arguments)
        events.append("end")
        return outputs

    fresh.runtime._infer = watched
    assert len(list(fresh.map(stills))) == len(stills)
    assert events[:2] == ["start", "end"]


def test_the_public_signatures_can_be_inspected():
    assert "tracks" in inspect.signature(Result).parameters
    assert "zones" in inspect.signature(Counter).parameters
    for name, method in inspect.getmembers(Counter, inspect.isfunction):
        assert name.startswith("_") or "self" in inspect.signature(method).parameters


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_a_used_counter_goes_to_worker_processes(counter, stills, method):
    expected = [counter(path).count for path in stills[:3]]
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert [result.count for result in pool.map(counter, stills[:3], timeout=60)] == expected


def test_the_gpu_path_batches_frames_by_size_and_keeps_their_order(model, stills, counter):
    """On ONNX Runtime's CPU provider, in place of CUDA."""
    batched = Counter(model)
    batched.runtime = OnnxRuntime(model.read_bytes(), "CPUExecutionProvider", {})
    frames = [pixels_of(path)[:, : 320 + 64 * (n % 2)] for n, path in enumerate(stills)]
    expected = [counter(frame).count for frame in frames]
    assert [result.count for result in batched.map(frames)] == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("when", ["start", "run"])
def test_a_cuda_failure_is_an_error_and_prints_nothing_among_the_rows(monkeypatch, capsys, when):
    """ONNX Runtime's own Python, with its fallbacks, over a mock of its native session."""
    given = []

    def fail(*_):
        raise native.C.EPFail("CUDA failure 2:\nout of memory")

    def create(session, providers, *_, **__):
        given.append(providers)
        if when == "start":
            raise RuntimeError("CUDA failure 2:\nout of memory")
        session._providers, session._inputs_meta = ["CUDAExecutionProvider"], []
        session._outputs_meta, session._sess = [], Mock(run=fail)
        session._sess.is_webgpu_graph_capture_enabled.return_value = False

    monkeypatch.setattr(native.InferenceSession, "_create_inference_session", create)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load a library"))
    with pytest.raises(SystemExit, match="CUDA failure 2: out of memory"), exit_on_error():
        open_runtime(b"graph", "cuda:1", exact=True).run(np.zeros((1, 32, 32, 3), np.uint8), False)
    assert given == [[("CUDAExecutionProvider", {"device_id": "1", "use_tf32": "0"})]]
    assert capsys.readouterr().out == ""


def test_wrong_and_damaged_models_are_refused(model):
    content = model.read_bytes()
    flipped = bytearray(content)
    flipped[len(content) // 2] ^= 1
    graph = onnx.load(model)
    onnx.helper.set_model_props(graph, {})
    files = {
        "cut": content[:9999],
        "flipped": flipped,
        "empty": b"",
        "other": graph.SerializeToString(),
    }
    for name, damaged in files.items():
        Path(name).write_bytes(damaged)
        with pytest.raises(InputError, match=f"{name}: not a crowdnet model"):
            Counter(name)
    Path("newer").write_bytes(content.replace(b'"format":3', b'"format":9'))
    with pytest.raises(InputError, match="upgrade crowdnet"):
        Counter("newer")
    with pytest.raises(InputError, match="crowdnet export"):
        Counter(model.with_suffix(".ckpt"))


@pytest.mark.parametrize("size", [(10_000, 9000), (20_000, 20_000)])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_image_past_the_limit_is_refused(counter, size):
    Path("huge.pgm").write_bytes(b"P5 %d %d 255\n" % size)
    with pytest.raises(InputError, match=r"huge\.pgm: over the limit of 80 megapixels"):
        counter("huge.pgm")


def test_a_channels_first_array_is_refused(counter):
    with pytest.raises(InputError, match="height, width, 3"):
        counter(np.zeros((3, 48, 64), np.uint8))


def test_counting_imports_no_training_library_and_opts_out_of_telemetry(stills):
    script = (
        "import os, sys, crowdnet.commands.count; from crowdnet import Counter;"
        f"Counter()({str(stills[0])!r});"
        "print({'torch', 'lightning', 'hydra'} & set(sys.modules),"
        "os.environ['OPENVINO_TELEMETRY_OPTOUT'])"
    )
    assert command("-c", script, program=[sys.executable], env={}).stdout == "set() 1\n"


def test_a_signal_is_handled_after_counters_are_gone():
    script = (
        "import gc, signal, numpy; from crowdnet import Counter;"
        "signal.signal(signal.SIGTERM, lambda *_: print('handled'));"
        "frame = numpy.random.default_rng(0).integers(0, 256, (90, 160, 3), 'uint8');"
        "first, second = Counter(), Counter(); first(frame); second(frame);"
        "del first; gc.collect(); del second; gc.collect(); signal.raise_signal(signal.SIGTERM)"
    )
    done = command("-c", script, program=[sys.executable])
    assert (done.returncode, done.stdout) == (0, "handled\n")


def test_the_ready_model_is_small_enough_to_ship():
    assert sum(file.stat().st_size for file in READY.iterdir()) < 10**7
