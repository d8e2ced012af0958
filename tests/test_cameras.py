"""How a site's cameras are decoded, take turns, give way under overload, and come back."""

import gc
import threading
import time
import weakref
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import jpeg_of, save_video, scene, serving, wait_until
from sites import DOOR, ZONES, count_discs, counting, picture, rtsp_camera, save_walker, standing

from crowdnet.media import freeze
from crowdnet.media.video import Decoder, read_video
from crowdnet.service import camera, monitor, reception
from crowdnet.service.history_rows import Period
from crowdnet.service.site_file import Address
from crowdnet.service.stream import Stream
from crowdnet.service.turns import Turns


def state(site, name):
    return site.state(site.cameras[name])


def recorded(site, name):
    return list(Period(site.site.history, name, 0, 2**33).readings())


def test_tracking_goes_first_but_occupancy_never_starves():
    turns, order = Turns(1), []

    def wait(name, since):
        turns.take(name.isupper(), since)
        order.append(name)
        turns.give_back()

    turns.take(False, 0)
    threads = [threading.Thread(target=wait, args=[name, ord(name)]) for name in "cbaEDCBA"]
    for thread in threads:
        thread.start()
    wait_until(lambda: sum(map(len, turns._waiting.values())) == len(threads))
    turns.give_back()
    for thread in threads:
        thread.join()
    assert "".join(order) == "ABCaDEbc"


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("h264", {"x264-params": "keyint=6:bframes=0"}),
        ("h264", {"x264-params": "keyint=6:bframes=2:b-adapt=0:open-gop=1"}),
        ("h264", {"x264-params": "keyint=16:bframes=0:intra-refresh=1"}),
        ("libx265", {"x265-params": "keyint=6:bframes=2:open-gop=1:log-level=0"}),
    ],
    ids=["plain", "open GOP", "intra refresh", "H.265"],
)
def test_a_frame_after_skipped_packets_is_the_true_one(monkeypatch, codec, options):
    with av.open("clip.mp4", "w") as file:
        video = file.add_stream(codec, rate=100, options=options, width=160, height=120)
        for n in range(64):
            pixels = np.roll(picture([]), 3 * n, axis=1)[:120, :160].copy()
            file.mux(video.encode(av.VideoFrame.from_ndarray(pixels)))
        file.mux(video.encode())
    truth = {frame.decoded.pts: frame.grey().copy() for frame in read_video(Path("clip.mp4"))}
    monkeypatch.setattr("crowdnet.service.stream.PERIOD", 0.2)
    with closing(Stream("a", Path("clip.mp4"), Turns(1), 0, threading.Event())) as stream:
        frames = list(islice(stream.frames(), 7))
    assert [frame.status for frame in frames] == ["ok"] * 7
    assert all(np.array_equal(frame.grey(), truth[frame.decoded.pts]) for frame in frames)


def test_a_torn_h265_key_frame_after_a_skip_is_not_counted_nor_held_against_the_next(monkeypatch):
    frames = [scene() for _ in range(20)]
    for number, pixels in enumerate(frames):
        pixels[100:180, 8 * number : 8 * number + 60] = scene(number + 1, (60, 80))
    video = save_video("clip.mp4", frames, codec="libx265")
    with av.open("clip.mp4") as file:
        key = [bytes(packet) for packet in file.demux()][10]
    third = len(key) // 3
    torn = key[:third] + np.random.default_rng(0).bytes(third) + key[2 * third :]
    video.write_bytes(video.read_bytes().replace(key, torn))
    truth = {frame.decoded.pts: frame.status for frame in read_video(video)}
    assert list(truth.values()) == ["ok"] * 10 + ["damaged"] * 5 + ["ok"] * 5
    sent = threading.Semaphore(0)

    def paced(self, packets):
        for number, packet in enumerate(packets):
            if number > 10:
                time.sleep(0.03)
            elif number > 1:
                sent.acquire(timeout=10)
            yield packet

    monkeypatch.setattr(reception.Reception, "_at_own_speed", paced)
    monkeypatch.setattr("crowdnet.service.stream.PERIOD", 0.001)
    with closing(Stream("a", video, Turns(1), 0, threading.Event())) as stream:
        counted = stream.frames()
        seen = [next(counted)]
        sent.release(9)
        wait_until(lambda: stream._reception.received > 10)
        seen += islice(counted, 2)
    assert [frame.status for frame in seen] == [truth[frame.decoded.pts] for frame in seen]


def test_a_swamped_computer_connects_to_a_camera_only_for_its_counts(monkeypatch):
    monkeypatch.setattr(Turns, "is_swamped", True)
    with rtsp_camera(save_video("a.mp4", standing(1), codec="libx265")) as address:
        source = Address(address, address)
        with closing(Stream("a", source, Turns(1), 0, threading.Event())) as stream:
            monkeypatch.setattr("crowdnet.service.stream.PERIOD", 0.01)
            counted = stream.frames()
            frames = list(islice(counted, 2))
            stream.is_urgent = True  # as is one with a line, which keeps its connection
            frames += islice(counted, 2)
    assert Path("rtsp.log").read_text().count("is reading from") == 2
    assert [frame.status for frame in frames] == ["ok"] * 4
    assert np.diff([frame.index for frame in frames]).min() > 0


def test_cameras_that_are_down_hold_up_neither_counts_nor_connections():
    turns, stop = Turns(1), threading.Event()
    turns.count_time = 1000
    down = [threading.Thread(target=turns.wait_to_retry, args=[False, stop]) for _ in range(5)]
    for thread in down:
        thread.start()
    wait_until(lambda: turns._retries.length == 4)
    assert (turns.delay, turns.is_swamped) == (0, False)
    turns.count_time = 0
    turns.wait_to_connect(False, time.monotonic(), stop)
    assert all(thread.is_alive() for thread in down)
    stop.set()


def test_a_file_that_waits_long_for_its_turns_goes_on_where_it_was(monkeypatch):
    """If it ran to its end each time, its last key frame would pass for a frozen picture."""
    monkeypatch.setattr(Turns, "delay", 10)
    monkeypatch.setattr(Turns, "take", lambda *_: time.sleep(0.2))
    monkeypatch.setattr(reception, "_CATCH_UP", 0)
    monkeypatch.setattr("crowdnet.service.stream.PERIOD", 0.001)
    video = save_video("a.mp4", standing(1, frames=30), times=range(0, 150, 5))
    with closing(Stream("a", video, Turns(1), 0, threading.Event())) as stream:
        frames = list(islice(stream.frames(), 3))
    assert len({frame.decoded.pts for frame in frames}) > 1


def test_a_freeze_needs_many_looks_however_rarely_a_camera_has_its_turn(monkeypatch):
    monkeypatch.setattr(freeze, "PATIENCE", 0.1)
    monkeypatch.setattr("crowdnet.service.stream.PERIOD", 0.01)
    Path("still.jpg").write_bytes(jpeg_of(picture([])))
    statuses = []
    with closing(Stream("a", Path("still.jpg"), Turns(1), 0, threading.Event())) as stream:
        for frame in islice(stream.frames(), 7):
            statuses.append(frame.status)
            time.sleep(0.1)
    assert (statuses[:5], statuses[-1]) == (["ok"] * 5, "frozen")


def test_a_file_loops_and_its_crossings_reach_the_history():
    save_walker("walk.mp4")
    Path("zones.yaml").write_text(ZONES + DOOR)
    started = time.monotonic()
    with counting("cameras: {door: {url: walk.mp4, zones: zones.yaml}}") as site:
        wait_until(lambda: state(site, "door").lines["door"]["in"] >= 2)
        assert time.monotonic() - started > 2  # no faster than it was filmed
    rows, totals = recorded(site, "door"), state(site, "door").lines["door"]
    assert not rows[0].crossings  # before tracking has begun
    assert sum(row.crossings.get("door", (0, 0))[0] for row in rows) == totals["in"]
    assert totals["in_today"] <= totals["in"] <= (time.monotonic() - started) / 2 + 1
    assert totals["out"] == 0


def test_under_overload_all_slow_down_alike_and_lines_are_a_gap(monkeypatch):
    delay = 0.3

    def slow(*arguments, **options):
        time.sleep(delay)
        return count_discs(*arguments, **options)

    monkeypatch.setattr(monitor, "cores", lambda: 0)  # which leaves one turn
    save_walker("walk.mp4")
    Path("zones.yaml").write_text(DOOR + "\nsize: [320, 240]")
    plain = "".join(f"  c{n}: walk.mp4\n" for n in range(6))
    with counting(f"cameras:\n  door: {{url: walk.mp4, zones: zones.yaml}}\n{plain}", slow) as site:
        wait_until(lambda: state(site, "door").gap == "busy")
        wait_until(lambda: all(each.frames >= 2 for each in site.states()))
        _, *others = site.states()
        assert np.ptp([each.frames for each in others]) <= 2
        assert {(each.status, round(each.count)) for each in site.states()} == {("ok", 1)}
        assert min(each.every for each in others) > 1
        wait_until(lambda: not recorded(site, "door")[-1].crossings)
        delay = 0
        wait_until(lambda: state(site, "door").tracking)


def test_a_polled_picture_counts_is_too_slow_for_lines_and_goes_offline(monkeypatch):
    frames, hanging, released = standing(2), threading.Event(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if hanging.is_set():
                released.wait(60)
            content = jpeg_of(frames[int(time.time()) % 10])
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    Path("zones.yaml").write_text(ZONES + DOOR)
    save_video("other.mp4", standing(1))
    with serving(Handler) as host:
        cameras = f"  still: {{url: 'http://{host}/a.jpg', zones: zones.yaml}}\n  other: other.mp4"
        with counting(f"cameras:\n{cameras}") as site:
            wait_until(lambda: state(site, "still").gap == "slow")
            assert state(site, "still").zones == {"left": pytest.approx(2, abs=0.01)}
            hanging.set()
            with monkeypatch.context() as impatient:
                impatient.setattr(camera, "SILENCE", 1.5)
                wait_until(lambda: state(site, "still").status == "offline")
                assert (state(site, "still").count, state(site, "still").zones) == (
                    None,
                    {"left": None},
                )
            before = state(site, "other").frames
            wait_until(lambda: state(site, "other").frames > before)
            released.set()
            wait_until(lambda: state(site, "still").status == "ok")


def test_zones_follow_their_file_and_one_that_does_not_fit_is_named():
    save_video("a.mp4", standing(2))
    (zones := Path("labels/a/zones.yaml")).parent.mkdir(parents=True)
    zones.write_text(ZONES.replace("320, 240", "240, 320"))
    with counting("cameras: {a: a.mp4}") as site:
        wait_until(lambda: "another shape" in state(site, "a").problem)
        assert state(site, "a").count is None
        zones.write_text(ZONES + "\n")
        wait_until(lambda: state(site, "a").zones["left"])
        zones.write_text("left: [")
        wait_until(lambda: "not valid YAML" in (state(site, "a").problem or ""))
        assert state(site, "a").zones == {"left": pytest.approx(2, abs=0.01)}


def test_a_lost_connection_frees_its_decoder_at_once(monkeypatch):
    decoders = weakref.WeakSet()

    def noted(*arguments):
        decoders.add(decoder := Decoder(*arguments))
        return decoder

    monkeypatch.setattr(reception, "Decoder", noted)
    video = save_video("a.mp4", standing(1, frames=3))
    gc.disable()
    try:
        with counting("cameras: {a: a.mp4}") as site:
            wait_until(lambda: state(site, "a").status == "ok")
            monkeypatch.setattr(reception.Reception, "_video", lambda _: video.unlink() or iter(()))
            wait_until(lambda: "not a readable" in (state(site, "a").problem or ""))
            assert not decoders
    finally:
        gc.enable()


def test_a_fault_of_ours_is_retried_and_shows_no_password(monkeypatch, caplog):
    save_video("a.mp4", standing(1))
    with monkeypatch.context() as broken:
        broken.setattr(reception, "Decoder", lambda *_: int("rtsp://a:" + "hunter" + "2@camera"))
        with counting("cameras: {a: a.mp4}") as site:
            wait_until(lambda: "ValueError" in state(site, "a").problem)
            broken.undo()
            wait_until(lambda: state(site, "a").status == "ok")
    assert "hunter2" not in caplog.text
