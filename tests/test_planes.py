"""A video's frame is shrunk before its colours are converted, and comes out the same."""

import av
import numpy as np
import pytest
from av.video.reformatter import ColorRange, Colorspace
from helpers import save_video, scene

from crowdnet import Counter
from crowdnet.media.geometry import resize
from crowdnet.media.planes import as_rgb

SIZE = 642, 362
# As in a camera's picture, the brightness has finer detail than the colours.
HUES = resize(np.random.default_rng(0).integers(0, 180, (3, 4, 3), np.uint8), SIZE)
COLOURS = HUES + scene(size=SIZE)[..., :1] // 4


@pytest.mark.parametrize("form", ["yuv420p", "yuvj420p", "yuv444p", "nv12", "yuv420p10le"])
@pytest.mark.parametrize("size", [(480, 272), (321, 181), (160, 90)])
@pytest.mark.parametrize(
    "coding",
    [{}, {"dst_colorspace": Colorspace.ITU709}, {"dst_color_range": ColorRange.JPEG}],
)
def test_shrinking_the_planes_is_shrinking_the_picture(form, size, coding):
    frame = av.VideoFrame.from_ndarray(COLOURS).reformat(format=form, **coding)
    expected = resize(as_rgb(frame, SIZE), size)
    error = as_rgb(frame, size) - expected.astype(int)
    assert np.abs(error).mean() < 2
    assert np.abs(error).mean(axis=(0, 2)).max() < 4  # no column is left out


@pytest.mark.parametrize(
    ("rotation", "options", "shape"),
    [(0, {}, (624, 832)), (90, {"aspect": "16:9", "rotate": 90}, (544, 960))],
)
def test_a_frame_is_scaled_once_to_its_working_size(rotation, options, shape, monkeypatch):
    counter, seen = Counter(**options), []
    monkeypatch.setattr(counter.check, "faults", lambda *both: seen.extend(both) or (False, False))
    monkeypatch.setattr(counter.runtime, "run", lambda *_: [np.zeros(1), np.zeros((1, 4, 4))])
    list(counter.watch(save_video("a.mp4", [scene(size=(1024, 768))], rotation=rotation)))
    assert [pixels.shape[:2] for pixels in seen] == [shape] * 2
