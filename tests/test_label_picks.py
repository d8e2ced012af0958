"""Where `crowdnet label` takes its frames from, and which it picks."""

import json
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
import requests
from editing import heads_in, state_at
from helpers import jpeg_of, running, save_scene, save_video, scene, serving, wait_until
from hypothesis import given
from hypothesis import strategies as st
from sites import count_discs, rtsp_camera, standing

from crowdnet.commands.label import choose
from crowdnet.errors import InputError
from crowdnet.inference.runtimes import OpenVino
from crowdnet.media import seeking
from crowdnet.media.mounting import Mounting
from crowdnet.media.seeking import spread_through
from crowdnet.web.labelling import collector
from crowdnet.web.labelling.picking import Traits, pick
from crowdnet.web.labelling.workspace import Workspace


@pytest.fixture(autouse=True)
def _few_looks(monkeypatch):
    monkeypatch.setattr(collector, "LEAST_LOOKS", 1)


def picked(source, number, out=None, mounting=None, more=0):
    with Workspace(*choose(source, out, mounting or Mounting(), 0)) as workspace:
        workspace.collector.begin(number)
        workspace.collector.worker.join()
        if more:
            workspace.collector.add(more)
            workspace.collector.worker.join()
        return workspace


@given(st.lists(st.tuples(st.floats(0, 99), st.floats(0, 9)), min_size=1), st.integers(2, 20))
def test_picks_are_distinct_and_hold_the_emptiest_and_the_busiest(frames, number):
    traits = [Traits(n / len(frames), *frame) for n, frame in enumerate(frames)]
    chosen = pick(traits, number)
    assert len(set(chosen)) == min(number, len(frames))
    people = [traits[n].people for n in chosen]
    assert (min(people), max(people)) == (min(frames)[0], max(frames)[0])


def test_picks_are_far_apart_and_lean_to_doubt():
    traits = [Traits(n / 80, 5, doubt=n % 4 == 1) for n in range(80)]
    chosen = pick(traits, 10)
    assert np.diff(chosen).min() >= 4
    assert sum(traits[n].doubt for n in chosen) >= 7


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.h264"])
@pytest.mark.parametrize("number", [4, 30])
def test_samples_come_from_all_through_a_video(name, number):
    save_video(name, [np.full((48, 64, 3), 4 * n, np.uint8) for n in range(60)])
    frames = spread_through(Path(name), number, 0.5)
    places = [round(frame.picture().pixels.mean() / 4) for frame in frames]
    assert number - 1 <= len(places) <= 2 * number
    assert np.diff(places).min() > 0
    assert np.diff([0, *places, 59]).max() <= 2 * 60 / number


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.h264"])
def test_a_long_video_gives_only_its_key_frames_at_first(name, monkeypatch):
    monkeypatch.setattr(seeking, "_LONG_PIXELS", 0)
    monkeypatch.setattr(seeking, "_LONG_BYTES", 0)
    save_video(name, [scene(size=(64, 48))] * 60)
    frames = list(spread_through(Path(name), 30, 0.5, quick=True))
    assert 11 <= len(frames) <= 12
    assert all(frame.decoded.key_frame for frame in frames)


def test_a_video_is_picked_once_and_more_are_new_frames():
    black = np.zeros((96, 128, 3), np.uint8)
    save_video("door.mp4", [scene(n, (128, 96)) if n > 9 else black for n in range(40)])
    names = [frame.image.name for frame in picked("door.mp4", 2).frames.all()]
    assert len(names) == 2
    assert min(names) >= "door_00h00m01"  # a blank picture is no frame to label
    assert [frame.image.name for frame in picked("door.mp4", 2).frames.all()] == names
    frames = picked("door_labels", 2, more=1).frames.all()  # the folder stands for its footage
    assert len({frame.image.read_bytes() for frame in frames}) == 3


def test_earlier_labels_and_zones_are_shown_and_left_as_they_are():
    for seed, name in enumerate(["a.jpg", "night/a.png", "c.jpg"]):
        save_scene(f"frames/{name}", seed)
    shapes = [{"label": "head", "shape_type": "point", "points": [[80, 60]]}]
    Path("frames/a.json").write_text(json.dumps({"imagePath": "a.jpg", "shapes": shapes}))
    Path("frames/counts.csv").write_text("image,count\nc.jpg,7")
    Path("frames/broken.jpg").write_text("not a picture")
    Path("frames/zones.yaml").write_text("hall: [[0, 0], [90, 0], [0, 90]]")
    before = {file: file.read_bytes() for file in Path("frames").rglob("*.*")}
    workspace = picked("frames", 5, mounting=Mounting(turns=1))
    found = {f.image.name: (f.state, f.draft.counted) for f in workspace.frames.all()}
    assert found == {
        "a.jpg": ("confirmed", None),
        "c.jpg": ("skipped", 7),
        "night_a_png.jpg": ("new", None),
    }
    assert heads_in("frames_labels/a.json") == {(180, 80)}
    assert [shape.name for shape in workspace.drawing.status()["shapes"]] == ["hall"]
    assert workspace.count_command(Path("m")).endswith("frames_labels/zones.yaml --rotate 90")
    assert {file: file.read_bytes() for file in Path("frames").rglob("*.*")} == before


def test_bad_input_is_refused_before_anything_is_written():
    save_scene("one/frames/a.jpg")
    save_scene("two/frames/a.jpg", 1)
    picked("one/frames", 1)
    Path("notes.mp4").write_text("notes")
    before = set(Path().rglob("*"))
    for source, out, message in [
        ("missing.mp4", None, "no such file"),
        ("notes.mp4", None, "not a readable"),
        ("one/frames", Path(), "holds other things"),
        ("two/frames", None, "holds the frames of .*one"),
    ]:
        with pytest.raises(InputError, match=message):
            choose(source, out, Mounting(), 0)
    assert set(Path().rglob("*")) == before


class _Camera(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        parts = [
            b"--frame\r\nContent-Type: image/jpeg\r\n\r\n%b\r\n" % jpeg_of(scene(seed))
            for seed in range(5)
        ]
        with suppress(OSError):
            for part in cycle(parts):
                self.wfile.write(part)
                time.sleep(0.05)

    def log_message(self, *_):
        pass


def test_a_live_camera_gives_frames_over_time_and_its_password_goes_nowhere():
    options = ["--frames", 2, "--minutes", 0.01, "--port", 0]
    with (
        serving(_Camera) as host,
        running("label", f"http://viewer:hunter2@{host}/live?token=hunter2", *options) as process,
    ):
        address = process.stdout.readline().split()[-1]
        wait_until(lambda: not state_at(address)["picking"]["busy"])
        state = requests.get(f"{address}api/state")
        process.terminate()
        output = process.communicate()
    assert (len(state.json()["frames"]), process.returncode) == (2, 0)
    files = [file for file in Path().rglob("*") if file.is_file()]
    assert "hunter2" not in f"{state.text} {output} {files} {[f.read_bytes() for f in files]}"


def test_an_rtsp_camera_that_is_joined_midway_gives_its_first_frame_at_once(monkeypatch):
    monkeypatch.setattr(OpenVino, "run", count_discs)
    with rtsp_camera(save_video("a.mp4", standing(2), codec="libx265")) as address:
        folder, camera = choose(address, None, Mounting(), pause=3600)
        with Workspace(folder, camera) as workspace:
            workspace.collector.begin(2)
            wait_until(lambda: workspace.frames.all() or workspace.collector.error)
            assert not workspace.collector.error
            assert [frame.draft.size for frame in workspace.frames.all()] == [(320, 240)]
            assert workspace.count_command(Path("m")) == f"crowdnet count {address} --model m"
