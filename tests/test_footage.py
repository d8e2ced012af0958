"""Footage as recorders and cameras really deliver it."""

import shutil
from pathlib import Path

import av
import numpy as np
import pillow_heif
import pytest
from helpers import command, jpeg_of, pixels_of, rows_of, save_scene, save_video, scene, with_noise
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crowdnet import Counter, InputError
from crowdnet.labels.as_counted import without_bars
from crowdnet.labels.records import LabelledFrame, as_shares
from crowdnet.media.bars import WHOLE, Window, inside_bars
from crowdnet.media.images import as_picture, read_image
from crowdnet.media.interlace import one_field
from crowdnet.media.video import read_video


@pytest.fixture(scope="module")
def mall(real_data):
    return pixels_of(real_data("mall/mall_dataset/frames/seq_000900.jpg"))


def woven(pixels, shift=2):
    frame = pixels.copy()
    frame[1::2] = np.roll(pixels, shift, axis=1)[1::2]
    return frame


def test_a_tag_that_is_not_utf_8_does_no_harm():
    with av.open("tagged.mkv", "w") as file:
        file.metadata["title"] = "cafe"
        stream = file.add_stream("mpeg4")
        file.mux([*stream.encode(av.VideoFrame.from_ndarray(scene())), *stream.encode()])
    Path("tagged.mkv").write_bytes(Path("tagged.mkv").read_bytes().replace(b"cafe", b"caf\xe9"))
    assert len(list(read_video(Path("tagged.mkv")))) == 1


def test_an_interlaced_frame_counts_as_one_field(mall):
    Path("woven.jpg").write_bytes(jpeg_of(woven(mall), quality=95))
    (frame,) = read_video(save_video("woven.mp4", [woven(mall)]))
    counter = Counter()
    expected = pytest.approx(counter(one_field(mall)).count, rel=0.1)
    for image in (woven(mall), "woven.jpg", frame.picture().pixels):
        assert counter(image).count == expected
    assert (as_picture(mall).pixels == mall).all()


def test_deinterlacing_moves_nothing_and_spares_noise():
    sharp = scene(size=(160, 120))
    picture = as_picture(woven(sharp, 6))
    assert picture.size == (160, 120)
    assert (picture.pixels[::2] == sharp[::2]).all()
    between = (sharp[:-2:2].astype(int) + sharp[2::2]) / 2
    np.testing.assert_allclose(picture.pixels[1:-1:2], between, atol=0.5)
    noisy = with_noise(sharp, 30)
    assert (as_picture(noisy).pixels == noisy).all()


@pytest.mark.parametrize("bars", [(80, 80, 0, 0), (0, 0, 106, 106), (120, 120, 320, 320)])
def test_black_bars_change_neither_the_count_nor_a_zone(mall, bars):
    top, _, left, _ = bars
    Path("barred.jpg").write_bytes(jpeg_of(np.pad(mall, (bars[:2], bars[2:], (0, 0))), 95))
    results = []
    for image, x, y in ((mall, 0, 0), ("barred.jpg", left, top)):
        corners = [[x, y], [x + 320, y], [x + 320, y + 240], [x, y + 240]]
        Path("zones.yaml").write_text(f"corner: {corners}")
        results.append(Counter(zones="zones.yaml")(image))
    plain, barred = results
    assert barred.count == pytest.approx(plain.count, rel=0.05)
    assert barred.zones == pytest.approx(plain.zones, rel=0.1)


@given(st.integers(15, 200), st.integers(20, 200), st.integers(0, 20))
def test_bars_are_found_to_the_pixel(top, left, black):
    picture = scene()
    frame = np.pad(picture, ((top, top), (left, left), (0, 0)), constant_values=black)
    assert np.array_equal(inside_bars(frame).cut(as_picture(frame)).pixels, picture)


def test_labels_follow_their_picture_out_of_its_bars():
    Image.fromarray(np.pad(scene(), ((60, 60), (40, 40), (0, 0)))).save("barred.png")
    points = as_shares(np.array([[40 + 80, 60 + 180]]), (400, 360))
    frame = without_bars(LabelledFrame.of_image(Path("barred.png"), 1, points))
    np.testing.assert_array_equal(frame.read(None).pixels, scene())
    np.testing.assert_allclose(frame.points, [[0.25, 0.75]], atol=1e-6)


def test_a_night_sky_is_no_bar():
    skyline = 60 + 30 * np.sin(np.arange(320) / 20)
    assert inside_bars(scene() * (np.arange(240)[:, None] > skyline)[..., None]) == WHOLE


@given(st.floats(0, 0.35), st.floats(0.65, 1), st.integers(1, 40), st.integers(1, 40))
def test_a_windows_map_keeps_its_sum_and_its_place(start, end, rows, columns):
    density = Window(start, 0, end, 1).on_frame(np.ones((rows, columns), np.float32))
    assert density.sum() == pytest.approx(rows * columns, rel=1e-4)
    assert not density[:, : int(start * density.shape[1])].any()


@pytest.mark.parametrize("degrees", [90, 180, 270, -90])
def test_a_camera_on_its_side_counts_as_upright(degrees):
    upright, turned = Counter()(scene()), Counter(rotate=degrees)(np.rot90(scene(), degrees // 90))
    np.testing.assert_array_equal(turned.density, upright.density)


def test_an_overlay_is_upright_too():
    save_scene("side.jpg", size=(480, 640))
    assert command("count", "side.jpg", "--rotate", 90, "--overlay", "seen.png").returncode == 0
    assert read_image(Path("seen.png")).size == (640, 480)


@pytest.mark.parametrize("setting", [{"rotate": 45}, {"aspect": "wide"}, {"aspect": "16:0"}])
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(InputError, match=r"use 90|like 16:9"):
        Counter(**setting)


def save_as(path, form, codec):
    with av.open(path, "w", form) as file:
        stream = file.add_stream(codec, 25, width=320, height=240)
        for seed in range(8):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(scene(seed))))
        file.mux(stream.encode())


def test_nothing_with_pictures_is_passed_over_in_silence():
    save_scene("d/.hidden/1.jpg")
    shutil.copy(save_scene("d/.2.jpg"), "d/no ending")
    videos = {
        "a.264": ("h264", "h264"),
        "a.hevc": ("hevc", "libx265"),
        "a.mxf": ("mxf", "mpeg2video"),
        "a.vob": ("vob", "mpeg2video"),
        "a.recording": ("matroska", "h264"),
    }
    for name, kind in videos.items():
        save_as(f"d/{name}", *kind)
    first, *others = (Image.fromarray(scene(seed)) for seed in range(8))
    sequences = ["b.gif", "b.tiff", "b.webp", "b.png"]
    for name in sequences:
        first.save(f"d/{name}", save_all=True, append_images=others, duration=200)
    pillow_heif.from_pillow(first).save("d/c.heic")
    for name in ("d/raw.dng", "d/notes.txt", "d/notes.nfo", "d/model.bin"):
        Path(name).write_text("no picture " * 400)
    done = command("count", "d", "--every", 1)
    rows = rows_of(done.stdout)
    expected = [*[*videos, *sequences] * 8, "c.heic", "no ending"]
    assert sorted(Path(row["source"]).name for row in rows) == sorted(expected)
    assert [row["time"] for row in rows if row["source"] == "d/b.gif"][:3] == ["0.0", "0.2", "0.4"]
    said = [line.split(":")[0] for line in done.stderr.splitlines()]
    assert said == ["Leaving out d/.2.jpg and 1 more", "Leaving out d/raw.dng"]
    assert done.returncode == 0


def test_an_unknown_codec_is_one_line_and_the_rest_are_counted():
    save_scene("d/2.jpg")
    video = save_video("d/1.avi", [scene()] * 3)
    video.write_bytes(video.read_bytes().replace(b"H264", b"QQQQ"))
    done = command("count", "d")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith("error: d/1.avi")
    assert [row["source"] for row in rows_of(done.stdout)] == ["d/2.jpg"]
