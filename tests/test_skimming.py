"""Rows that are far apart are those that decoding every frame gives, and cost less."""

from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from helpers import pixels_of, scene, with_noise

from crowdnet import Counter, InputError
from crowdnet.inference.sources import frames_of
from crowdnet.inference.thinning import Every, mark_due
from crowdnet.media.video import Decoder, read_video

RATE = 5
ROOM = scene(size=(96, 64))


@cache
def noisy(seed):
    return with_noise(ROOM, 0.8, seed)


def walking(seconds):
    return [np.roll(ROOM, 3 * n, axis=1) for n in range(RATE * seconds)]


def still(seconds):
    return [noisy(n) for n in range(RATE * seconds)]


def frozen(seconds):
    return [ROOM] * (RATE * seconds)


def save(name, pictures, x264="keyint=12", steps=None, **options):
    """With B-frames, unless `x264` says otherwise. `steps` are milliseconds between frames."""
    tick = Fraction(1, RATE if name.endswith(".avi") else 1000)
    times = np.cumsum([0, *([1000 // RATE] * len(pictures) if steps is None else steps)])
    with av.open(name, "w", options=options) as file:
        settings = {
            "preset": "superfast",
            "qp": "16",
            "x264-params": f"scenecut=0:b-adapt=0:{x264}",
        }
        stream = file.add_stream("h264", RATE, {**settings, "threads": "1"}, time_base=tick)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        for pixels, time in zip(pictures, times.tolist(), strict=False):
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts, frame.time_base = round(time / 1000 / tick), tick
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return Path(name)


def rows(path, every, skimming):
    """All that a row is made from."""
    every = Every.of(every)
    frames = frames_of([path], every.frames, iter(()), None, every.stretch_of if skimming else None)
    for frame in mark_due(frames, every):
        if frame.fault:
            with pytest.raises(InputError) as fault:
                frame.read(None)
            yield str(fault.value)
        elif frame.due:
            video, picture = frame.video, frame.read(None)
            pixels = picture.pixels.tobytes() if video.status != "damaged" else None
            is_still = video.was_still() if video.was_still else video.still
            yield frame.number, frame.time, frame.timestamp, video.status, is_still, hash(pixels)


def assert_same_rows(path, every="7s"):
    expected = list(rows(path, every, skimming=False))
    assert list(rows(path, every, skimming=True)) == expected
    return expected


@pytest.fixture
def decoded(monkeypatch):
    """Counts the frames that skimming a video decodes."""
    frames, decode = [], Decoder.decode
    monkeypatch.setattr(Decoder, "decode", lambda *a: (frames.append(1) or f for f in decode(*a)))

    def count(path, every="7s"):
        frames.clear()
        list(frames_of([path], 1, iter(()), None, Every.of(every).stretch_of))
        return len(frames)

    return count


@pytest.mark.parametrize(
    ("name", "x264", "share"),
    [
        ("a.mp4", "keyint=12", 0.3),
        ("a.mkv", "keyint=12", 0.3),
        ("a.ts", "keyint=12", 0.3),
        ("a.flv", "keyint=12:slices=3", 0.3),
        ("a.avi", "keyint=12:bframes=0", 0.35),
        ("a.mp4", "keyint=100", 0.9),
        ("a.avi", "keyint=12", None),
        ("a.h264", "keyint=12", None),
        ("a.mp4", "keyint=12:open-gop=1", None),
        ("a.ts", "keyint=12:interlaced=1", None),
        ("a.mkv", "keyint=12:bframes=0:ref=1:intra-refresh=1", None),
    ],
)
def test_rows_are_the_same_in_every_kind_of_file(name, x264, share, decoded):
    """`share` is None where all frames have to be decoded."""
    path = save(name, walking(60), x264)
    assert len(assert_same_rows(path)) == (2 if name == "a.h264" else 9)  # that has no frame rate
    assert len(assert_same_rows(path, 53)) == 6
    assert decoded(path) <= 300 * share if share else decoded(path) >= 300


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_rows_are_the_same_at_a_variable_rate_and_after_gaps(name, decoded):
    steps = np.random.default_rng(0).choice([40, 130, 300, 9000], 200, p=[0.3, 0.4, 0.28, 0.02])
    assert_same_rows(path := save(name, walking(40), steps=steps))
    assert decoded(path) < 100


def test_rows_are_the_same_in_a_trimmed_video(decoded):
    with av.open(str(save("a.mp4", walking(40)))) as whole, av.open("cut.mp4", "w") as cut:
        stream = cut.add_stream_from_template(whole.streams.video[0])
        for packet in (packet for packet in whole.demux() if packet.size):
            early = round(1 / packet.time_base)  # an edit list hides this first second
            packet.pts, packet.dts, packet.stream = packet.pts - early, packet.dts - early, stream
            cut.mux(packet)
    assert assert_same_rows(Path("cut.mp4"))[1][:2] == (35, 7)
    assert decoded(Path("cut.mp4")) < 100


def test_rows_are_the_same_in_joined_recordings():
    path = save("a.ts", walking(20))
    path.write_bytes(path.read_bytes() * 2)
    assert len(assert_same_rows(path)) == 6


def test_a_still_room_is_skimmed(decoded):
    path = save("a.mp4", walking(4) + still(56))
    assert {row[3:5] for row in assert_same_rows(path)} == {("ok", False), ("ok", True)}
    assert decoded(path) < 100


@pytest.mark.parametrize("seed", range(3))
def test_a_freeze_has_the_same_rows(seed):
    rng = np.random.default_rng(seed)
    parts = [walking(3), still(int(rng.integers(5, 25))), frozen(int(rng.integers(32, 40)))]
    pictures = [picture for n in rng.permutation(3) for picture in parts[n]]
    path = save("a.mp4", pictures, f"keyint={rng.choice([2, 7, 12, 30])}")
    assert "frozen" in [row[3] for row in assert_same_rows(path, "3s")]


def test_a_crowd_that_holds_still_is_frozen(real_data):
    mall = cv2.resize(pixels_of(real_data("mall/mall_dataset/frames/seq_000900.jpg")), (320, 240))
    path = save("a.mp4", [with_noise(mall, 1.5, n) for n in range(20)], "keyint=3", [1000] * 20)
    assert [result.status for result in Counter().watch(path, "9s")] == ["ok", "ok", "frozen"]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_rows_and_errors_are_the_same_in_cut_and_damaged_files(name):
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    content = save(name, walking(30), **options).read_bytes()
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(3):
        place = int(rng.integers(len(content) // 5, len(content) - 512)) // 188 * 188
        before, after = content[:place], content[place + 376 :]
        for bad in (
            before,
            before + after,
            before + bytes(376) + after,
            before + rng.bytes(376) + after,
        ):
            Path(name).write_bytes(bad)
            outcomes.add(tuple(assert_same_rows(Path(name))))
    assert len(outcomes) > 4


def test_a_torn_last_frame_is_noticed_every_time():
    """With several threads, the decoder marks it as damaged only if they finish in order."""
    path = save("a.ts", walking(4))
    with av.open(str(path)) as file:
        last = max(file.demux(), key=lambda packet: packet.pts or 0)
    path.write_bytes(path.read_bytes()[: last.pos + 2 * 188])
    for _ in range(100):
        with pytest.raises(InputError, match="cut off or damaged"):
            list(read_video(path))


def test_damage_to_a_frame_that_none_is_predicted_from_goes_no_further():
    path = save("a.mp4", still(6), "keyint=30:b-pyramid=none:qp=5")
    with av.open(str(path)) as file:
        data = [bytes(packet) for packet in file.demux()][2]  # a B-frame, which is shown second
    path.write_bytes(path.read_bytes().replace(data, data[:20] + b"\xff" * (len(data) - 20)))
    assert [frame.index for frame in read_video(path) if frame.status != "ok"] == [1]
