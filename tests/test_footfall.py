"""Lines, dwell, the clock and thinning, through `crowdnet count` and `Counter.watch`."""

import math
import signal
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import (
    command,
    jpeg_of,
    rows_of,
    running,
    save_scene,
    save_video,
    scene,
    serving,
    wait_until,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from walkers import film, path, totals

from crowdnet import Counter, InputError
from crowdnet.inference.pace import mark_steps
from crowdnet.inference.sources import Frame, frames_of
from crowdnet.inference.thinning import Every, mark_due
from crowdnet.labels.entries import NotLabels
from crowdnet.labels.tables import read_csv
from crowdnet.media.clock import as_text, creation_time, taken_at
from crowdnet.scene.columns import columns_with

ZONES = """
size: [448, 320]
shop: [[224, 0], [448, 0], [448, 320], [224, 320]]
door: {line: [[224, 0], [224, 320]], inside: [400, 150]}
"""
WALKS = [
    path((0, 150, 130), (2.4, 270, 130)),
    path((0, 300, 190), (2.4, 180, 190)),
    path((0, 130, 235), (2.4, 250, 235)),
]


@pytest.fixture(autouse=True)
def _zones(_in_scratch_folder):
    Path("zones.yaml").write_text(ZONES)


@pytest.fixture(scope="module")
def frames():
    """Two go in and one goes out, at ten frames a second."""
    return film(WALKS, 2.4, 10)


@pytest.fixture(scope="module")
def door(model, tmp_path_factory):
    (zones := tmp_path_factory.mktemp("door") / "zones.yaml").write_text(ZONES)
    return Counter(model, zones)


def test_thinned_rows_hold_every_crossing_and_are_no_labels(model, frames):
    options = "--zones", "zones.yaml", "--dwell", "--every", "1s", "--start", "2026-03-01 23:59:59"
    outputs = "--model", model, "--overlay", "seen"
    done = command("count", save_video("door.mp4", frames), *options, *outputs)
    assert (done.returncode, done.stderr) == (0, "")
    rows = rows_of(done.stdout)
    assert list(rows[0])[6:] == ["shop", "status", "clock", "door_in", "door_out", "shop_dwell"]
    assert [row["frame"] for row in rows] == ["0", "10", "20", "23"]  # the last one has a crossing
    assert [sum(int(row[f"door_{way}"]) for row in rows) for way in ("in", "out")] == [2, 1]
    assert rows[1]["clock"] == "2026-03-02T00:00:00.000"
    assert float(rows[1]["shop_dwell"]) == pytest.approx(1, abs=0.11)
    assert len(list(Path("seen").glob("*.jpg"))) == 4
    Path("rows.csv").write_text(done.stdout)
    with pytest.raises(NotLabels):
        read_csv(Path("rows.csv"))


@pytest.mark.parametrize("rate", [5, 30])
def test_the_frame_rate_does_not_change_the_totals(door, rate):
    frames = film(WALKS, 2.4, rate)
    video = save_video("door.mp4", frames, [1000 * n / rate for n in range(len(frames))])
    assert totals(list(door.watch(video, every="10s"))) == (2, 1)


def test_repeated_frames_bars_and_rotation_do_not_change_the_totals(model, frames):
    Path("zones.yaml").write_text("door: {line: [[224, 0], [224, 440]], inside: [400, 150]}")
    changed = [np.rot90(np.pad(frame, ((60, 60), (0, 0), (0, 0)))) for frame in frames[::2]]
    video = save_video("door.mp4", [frame for frame in changed for _ in range(2)])
    assert totals(list(Counter(model, "zones.yaml", rotate=90).watch(video))) == (2, 1)


def test_a_gap_and_a_blind_frame_invent_nobody(door, frames):
    before, after, black = frames[:7], frames[-3:], np.zeros_like(frames[0])
    times = [*range(0, 800, 100), 2100, 2200, 2300]
    results = list(door.watch(save_video("door.mp4", [*before, black, *after], times)))
    assert totals(results) == (0, 0)
    assert [result.tracks is None for result in results] == [False] * 7 + [True] + [False] * 3


def test_footage_that_is_too_slow_is_refused(door, frames):
    video = save_video("slow.mp4", frames[:8], range(0, 8000, 1000))
    with pytest.raises(InputError, match=r"slow\.mp4 has 1 frames a second.*at least 3"):
        next(door.watch(video))
    save_scene("d/1.jpg", size=(448, 320)), save_scene("d/2.jpg", size=(448, 320))
    with pytest.raises(InputError, match="still image"):
        door.watch("d")
    assert next(door.watch("d/1.jpg")).crossings == {}  # one picture shows where the lines are
    with pytest.raises(InputError, match="zone file with a polygon"):
        Counter().watch(video, dwell=True)
    with pytest.raises(InputError, match="one recording"):
        Counter().watch("d", start="2026-03-01")


def test_a_reconnect_invents_nobody_and_a_stop_loses_nobody(model, frames):
    pictures, counting, after = list(map(jpeg_of, frames)), threading.Event(), []

    class Camera(BaseHTTPRequestHandler):
        """Shows the walk once, and hangs up. Before and after that, all are where they began."""

        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
            self.end_headers()
            has_walked = counting.is_set()
            with suppress(OSError):
                while has_walked or not counting.is_set():
                    self.show(pictures[0])
                    after.append(has_walked)
                for picture in pictures + pictures[-1:] * 3:
                    self.show(picture)

        def show(self, picture):
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
            self.wfile.write(head % len(picture) + picture + b"\r\n")
            time.sleep(0.1)

        def log_message(self, *_):
            pass

    options = "--model", model, "--zones", "zones.yaml", "--every", "1h"
    with serving(Camera) as address, running("count", f"http://{address}/", *options) as process:
        first = "".join(islice(process.stdout, 2))
        counting.set()
        wait_until(lambda: sum(after) > 12)
        process.send_signal(signal.SIGINT)
        start, last = rows_of(first + process.communicate(timeout=30)[0])
    assert (last["door_in"], last["door_out"]) == ("2", "1")
    age = datetime.now(UTC) - datetime.fromisoformat(start["clock"])
    assert timedelta(0) < age < timedelta(minutes=1)


def timed(times, **fields):
    return [Frame("cam", None, n, t, timestamp=t)._replace(**fields) for n, t in enumerate(times)]


def test_live_steps_follow_the_real_rate_and_end_at_a_new_connection():
    stamps = [n / 25 for n in (*range(60), 0, 1)]  # an MJPEG stream's, whatever its rate
    arrivals = np.arange(62) / 7 + np.random.default_rng(0).uniform(0, 0.1, 62)
    frames = [
        f._replace(timestamp=s) for f, s in zip(timed(arrivals, live=True), stamps, strict=True)
    ]
    steps = [frame.step for frame in mark_steps(frames)]
    assert steps[30:60] == pytest.approx([1 / 7] * 30, rel=0.15)
    assert steps[60] == math.inf


@pytest.mark.parametrize("ending", ["avi", "h264", "mp4"])
def test_b_frames_are_timed_in_the_order_that_they_are_shown(frames, ending):
    with av.open(f"door.{ending}", "w") as file:
        stream = file.add_stream("h264", 10, {"preset": "veryfast", "bf": "3", "b_strategy": "0"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for pixels in frames[:10]:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        file.mux(stream.encode())
    timed = mark_steps(frames_of([Path(f"door.{ending}")], 1, iter(())))
    assert [frame.step for frame in timed][1:] == pytest.approx([0.1] * 9)


def test_tracking_pauses_while_frames_come_too_slowly():
    times = np.cumsum([0.1] * 10 + [0.6] * 10 + [0.1] * 10)
    slow = [frame.too_slow for frame in mark_steps(timed(times))]
    assert slow == [False] * 12 + [True] * 10 + [False] * 8


@given(st.sampled_from([5, 25, 30000 / 1001]), st.sampled_from(["1s", "2.5 s", "500ms"]))
def test_rows_keep_to_their_period_without_drift(rate, text):
    every, times = Every.of(text), np.round(1.4 + np.arange(300) / rate, 3)
    due = np.array([frame.time for frame in mark_due(timed(times), every) if frame.due])
    late = due - 1.4 - every.seconds * np.arange(len(due))
    assert ((late > -0.003) & (late < 1 / rate)).all()
    assert times[-1] - due[-1] < every.seconds


@pytest.mark.parametrize("text", ["0", "0s", "-1", "1.5", "ten", "10x", "", "nan"])
def test_a_bad_every_is_refused(text):
    with pytest.raises(InputError, match="such as 10s"):
        Every.of(text)


def test_a_videos_clock_is_its_creation_time_unless_a_start_is_given():
    with av.open("a.mkv", "w") as file:
        file.metadata["creation_time"] = "2026-03-01T09:30:00Z"
        stream = file.add_stream("h264", 10)
        stream.codec_context.height, stream.codec_context.width = 240, 320
        for number in range(2):
            frame = av.VideoFrame.from_ndarray(scene(number))
            frame.pts = 50 + number
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    counter = Counter()

    def clocks(*arguments, **options):
        return [as_text(result.clock) for result in counter.watch(*arguments, **options)]

    assert clocks("a.mkv") == ["2026-03-01T09:30:00.000+00:00", "2026-03-01T09:30:00.100+00:00"]
    assert clocks("a.mkv", start="2025-01-02T03:04+05:30")[1] == "2025-01-02T03:04:00.100+05:30"
    assert clocks(save_video("b.mp4", [scene()])) == [None]
    with pytest.raises(InputError, match="not a start time"):
        clocks("a.mkv", start="01/02/2026 09:00")
    assert creation_time({"creation_time": "1970-01-01T00:00:00.000000Z"}) is None


def photograph(name, **tags):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[tag]: text for tag, text in tags.items()})
    Path(name).parent.mkdir(exist_ok=True)
    Image.fromarray(scene()).save(name, exif=exif.tobytes())
    return Path(name)


@pytest.mark.parametrize("ending", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({}, "2026-03-01T09:30:05.000"),
        ({"OffsetTimeOriginal": "   :  "}, "2026-03-01T09:30:05.000"),
        (
            {"OffsetTimeOriginal": "-03:00", "SubsecTimeOriginal": "25"},
            "2026-03-01T09:30:05.250-03:00",
        ),
        ({"DateTimeOriginal": "0000:00:00 00:00:00"}, None),
    ],
)
def test_a_photographs_clock_has_an_offset_only_if_its_exif_does(ending, tags, expected):
    file = photograph(f"a.{ending}", **{"DateTimeOriginal": "2026:03:01 09:30:05", **tags})
    assert as_text(taken_at(file)) == expected


def test_photographs_are_thinned_by_their_clocks():
    for second in (0, 4, 11, 19, 20):
        photograph(f"d/{second}.jpg", DateTimeOriginal=f"2026:03:01 09:30:{second:02}")
    counter = Counter()
    assert [result.clock.second for result in counter.watch("d", every="10s")] == [0, 11, 20]
    with pytest.raises(InputError, match="has no time"):
        list(counter.watch(save_scene("plain.jpg"), every="10s"))


def test_zones_keep_names_that_later_columns_would_have():
    zones = ["clock", "door_in", "a", "a_dwell"]
    assert columns_with(zones, ["door"], dwell=True)[6:] == [
        *zones,
        *("status", "clock_", "door_in_", "door_out"),
        *("clock_dwell", "door_in_dwell", "a_dwell_", "a_dwell_dwell"),
    ]
