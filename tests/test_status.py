"""A frame that cannot be counted has no count, and any other has one."""

import json
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from helpers import command, jpeg_of, pixels_of, rows_of, save_video, scene, with_noise

from crowdnet import Counter
from crowdnet.media.blind import is_blind
from crowdnet.media.images import read_image
from crowdnet.media.video import read_video

MALL = "mall/mall_dataset/frames/seq_000900.jpg"


def flat(colour):
    return np.full((480, 640, 3), colour, np.uint8)


def written(pixels, text, place, scale):
    return cv2.putText(pixels, text, place, cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, 2, 16)


def glow(colour):
    down, across = np.mgrid[-1:1:480j, -1:1:640j]
    return np.exp(-(down**2) - (across - 0.3) ** 2)[..., None] * colour


def colour_bars():
    colours = [[191 * (n >> bit & 1) for bit in (1, 2, 0)] for n in range(7, -1, -1)]
    return np.array([colours] * 480, np.uint8).repeat(80, axis=1)


BLIND = {
    "lens cap": lambda: with_noise(flat(12), 3),
    "lens cap at full gain": lambda: with_noise(flat(40), 12),
    "lens cap and clock": lambda: written(with_noise(flat(12), 3), "12:00:07 Door", (20, 40), 1),
    "finger": lambda: with_noise(glow([200, 60, 40]), 2),
    "cloth": lambda: with_noise(glow([90, 90, 90]) + 140, 2),
    "message on black": lambda: written(flat(0), "NO SIGNAL", (160, 250), 2),
    "small message on grey": lambda: written(flat(60), "Video loss", (270, 240), 0.6),
    "two lines": lambda: written(written(flat(30), "NO", (270, 220), 2), "VIDEO", (220, 290), 2),
    "message on blue": lambda: written(flat([0, 0, 255]), "No signal", (160, 250), 2),
    "colour bars": colour_bars,
    "snow": lambda: with_noise(flat(128), 70),
}


@pytest.mark.parametrize("name", BLIND)
@pytest.mark.parametrize("saved", ["blind.jpg", "blind.mp4"])
def test_a_picture_of_nothing_is_blind(name, saved):
    if saved.endswith(".jpg"):
        Path(saved).write_bytes(jpeg_of(BLIND[name](), quality=70))
        picture = read_image(Path(saved))
    else:
        (picture,) = (frame.picture() for frame in read_video(save_video(saved, [BLIND[name]()])))
    assert is_blind(picture.pixels)


def test_a_dim_scene_and_a_lit_doorway_are_not_blind(real_data):
    mall = pixels_of(real_data(MALL))
    night = flat(0)
    night[150:330, 280:380] = mall[100:280, 100:200]
    for pixels in (with_noise(mall * 0.08, 2), with_noise(mall * 0.2, 8), mall // 10 + 200, night):
        assert not is_blind(pixels)


def test_gravel_and_a_blue_sky_are_not_blind():
    gravel = with_noise(flat(120) + (scene(size=(640, 480))[..., :1] - 128.0) / 3, 15)
    sky = flat([0, 90, 200])
    sky[100:300, 280:380] = scene(size=(100, 200))
    assert not is_blind(gravel)
    assert not is_blind(sky)


def test_a_real_room_is_ok_while_it_is_empty_and_still(real_data):
    frames = read_video(real_data("video/one-by-one-person-detection.mp4"), every=10)
    pictures = (frame.picture() for frame in frames)
    assert {(picture.status, is_blind(picture.pixels)) for picture in pictures} == {("ok", False)}


def test_rows_have_no_count_and_each_change_is_said_once():
    save_video("door.mp4", [scene(), *[np.zeros_like(scene())] * 3, scene(), scene()])
    Path("zones.yaml").write_text("all: [[0, 0], [1, 0], [1, 1], [0, 1]]")
    done = command("count", "door.mp4", "--zones", "zones.yaml", "--overlay", "seen.mp4")
    assert done.returncode == 0
    assert [row["status"] for row in rows_of(done.stdout)] == ["ok", *["blind"] * 3, "ok", "ok"]
    assert done.stdout.splitlines()[2] == "door.mp4,1,0.1,,,,,blind,"
    said = [line.split(" from")[0] for line in done.stderr.splitlines()]
    assert said == ["door.mp4, frame 1: blind", "door.mp4, frame 4: ok"]
    command("count", "door.mp4", "--out", "rows.jsonl")
    assert json.loads(Path("rows.jsonl").read_text().splitlines()[1])["count"] is None


def statuses(frames, every=1):
    """Of a video of one frame a second."""
    video = save_video("cam.mp4", frames, [1000 * n for n in range(len(frames))])
    return [frame.status for frame in read_video(video, every)]


def test_a_repeated_picture_is_frozen_within_30_seconds_until_it_moves():
    frames = [scene(1), *[scene()] * 39, scene(2)]
    found = statuses(frames)
    assert (set(found[:15]), set(found[30:40]), found[40]) == ({"ok"}, {"frozen"}, "ok")
    assert statuses(frames, every=35) == ["ok", "frozen"]


def test_a_still_room_is_not_frozen():
    assert set(statuses([with_noise(scene(), 0.5, seed) for seed in range(60)])) == {"ok"}


def test_a_still_crowd_is_frozen_and_a_still_room_is_not(real_data):
    room = next(read_video(real_data("video/one-by-one-person-detection.mp4"))).picture()
    stills = [replace(picture, still=True) for picture in (read_image(real_data(MALL)), room)]
    results = Counter().map_readers(lambda _, picture=picture: picture for picture in stills)
    assert [result.status for result in results] == ["frozen", "ok"]


def test_joined_segments_are_not_damaged():
    video = save_video("clip.ts", [np.roll(scene(), 4 * n, axis=1) for n in range(10)])
    video.write_bytes(video.read_bytes() * 3)
    assert [frame.status for frame in read_video(video)] == ["ok"] * 30


@pytest.mark.parametrize("codec", ["h264", "libx265"])
def test_damage_lasts_until_the_next_key_frame(codec):
    frames = [np.roll(scene(), 4 * n, axis=1) for n in range(20)]
    video = save_video("clip.ts", frames, codec=codec)
    with av.open(str(video)) as file:
        hole = [packet.pos for packet in file.demux() if packet.is_keyframe][1] + 188 * 10
    content = video.read_bytes()
    video.write_bytes(content[:hole] + content[hole + 188 * 7 :])
    done = command("count", video)
    found = [row["status"] for row in rows_of(done.stdout)]
    assert (set(found[:2]), set(found[5:-10]), set(found[-10:])) == ({"ok"}, {"damaged"}, {"ok"})
    # In H.265 this hole takes the key frame's header, so that frame is not there to get a row.
    assert (len(found), done.returncode) == (20 if codec == "h264" else 19, 0)


@pytest.mark.parametrize(("noise", "status"), [(0, "frozen"), (0.5, "ok")])
def test_a_frozen_picture_of_nobody_is_known_after_a_recorder_encodes_it_again(noise, status):
    """Rate control gives each key frame other pixels."""
    pictures = [with_noise(scene(size=(160, 120)), noise, seed) for seed in range(150)]
    with av.open("cam.mp4", "w") as file:
        settings = {"b": "100k", "g": "10", "preset": "veryfast", "threads": "1"}
        stream = file.add_stream("h264", rate=5, options=settings, width=160, height=120)
        for number, pixels in enumerate(pictures):
            clock = cv2.putText(pixels, f"12:00:{number // 5:02}", (4, 12), 0, 0.4, (255,) * 3)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(clock)))
        file.mux(stream.encode())
    found = [frame.status for frame in read_video(Path("cam.mp4"))]
    assert (set(found[:70]), set(found[120:])) == ({"ok"}, {status})


def overwritten(name, frame, filling):
    """The statuses of H.265 with the middle of one frame's data replaced."""
    frames = [scene() for _ in range(15)]
    for number, pixels in enumerate(frames):
        pixels[100:180, 10 * number : 10 * number + 60] = scene(number + 1, (60, 80))
    video = save_video(name, frames, codec="libx265")
    assert {frame.status for frame in read_video(video)} == {"ok"}
    with av.open(name) as file:
        data = [bytes(packet) for packet in file.demux()][frame]
    start, length = len(data) // 3, len(data) // 3
    bad = data[:start] + filling(length) + data[start + length :]
    video.write_bytes(video.read_bytes().replace(data, bad))
    return [frame.status for frame in read_video(video)]


@pytest.mark.parametrize(("name", "frame"), [("clip.mp4", 5), ("clip.mkv", 7)])
def test_a_lost_sector_in_h265_is_damage(name, frame):
    found = overwritten(name, frame, bytes)
    assert (set(found[:3]), set(found[frame:10]), set(found[10:])) == ({"ok"}, {"damaged"}, {"ok"})


def test_a_garbled_h265_key_frame_is_damage():
    found = overwritten("clip.mp4", 5, np.random.default_rng(0).bytes)
    assert found == ["ok"] * 5 + ["damaged"] * 5 + ["ok"] * 5
