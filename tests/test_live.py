"""Real streams on loopback."""

import base64
import signal
import ssl
import subprocess
import time
from contextlib import closing, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler
from itertools import count, islice
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import (
    CROWDNET,
    command,
    jpeg_of,
    make_certificate,
    rows_of,
    running,
    save_scene,
    save_video,
    scene,
    serving,
    wait_until,
)

from crowdnet import InputError
from crowdnet.inference.sources import expand, is_live
from crowdnet.media import freeze, live
from crowdnet.media.live import Feed

PICTURES = [jpeg_of(scene(seed, (160, 120))) for seed in range(40)]


class Camera(BaseHTTPRequestHandler):
    """Sends 40 frames of MJPEG to whoever knows the password, then hangs up."""

    pictures = PICTURES

    def do_GET(self):
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b"admin:s3cret").decode():
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            return
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
        self.end_headers()
        with suppress(OSError):
            for picture in self.pictures:
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                self.wfile.write(head % len(picture) + picture + b"\r\n")
                time.sleep(0.02)

    def log_message(self, *_):
        pass


def test_a_stream_reconnects_and_keeps_its_password():
    with serving(Camera) as address:
        arguments = [*CROWDNET, "count", f"http://admin:s3cret@{address}/live"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(arguments, **pipes) as process:
            output = "".join(islice(process.stdout, 60))  # more than one connection sends
            process.send_signal(signal.SIGINT)
            messages = process.communicate(timeout=30)[1]
    rows = rows_of(output)
    assert {row["source"] for row in rows} == {f"http://{address}/live"}
    assert len(rows) == 59
    assert (np.diff([int(row["frame"]) for row in rows]) > 0).all()
    assert "reconnecting" in messages
    assert "s3cret" not in output + messages


def test_a_slow_reader_gets_the_newest_frame():
    with (
        serving(Camera) as address,
        closing(Feed(f"http://admin:s3cret@{address}/").frames()) as frames,
    ):
        first = next(frames)
        time.sleep(1)
        assert next(frames).index > first.index + 5


def test_a_wrong_password_is_an_error_that_does_not_show_it():
    with serving(Camera) as address:
        done = command("count", f"http://admin:hunter2@{address}/", f"admin:hunter2@{address}/")
    assert done.returncode == 1
    assert "cannot connect" in done.stderr
    assert "hunter2" not in done.stderr


def test_a_restarted_log_is_appended_to():
    with serving(Camera) as address:
        logs = [""]
        for _ in range(2):
            Path("log.csv").touch()
            with running("count", f"http://admin:s3cret@{address}/", "--out", "log.csv") as process:
                wait_until(
                    lambda: Path("log.csv").read_text().count("\n") > logs[-1].count("\n") + 3
                )
                process.terminate()
                assert process.wait() == 130
            logs.append(Path("log.csv").read_text())
    assert logs[2].startswith(logs[1])
    assert {row["status"] for row in rows_of(logs[2])} == {"ok"}


@pytest.mark.parametrize("password", ["s3cret", "${CAMERA_PASSWORD}"])
def test_the_list_of_processes_holds_no_password(monkeypatch, password):
    monkeypatch.setenv("CAMERA_PASSWORD", "s3cret")
    with (
        serving(Camera) as address,
        running("count", f"http://admin:{password}@{address}/") as process,
    ):
        assert rows_of("".join(islice(process.stdout, 2)))[0]["status"] == "ok"
        listed = Path(f"/proc/{process.pid}/cmdline").read_text()
    assert (address in listed, "s3cret" in listed) == (True, False)


def test_two_cameras_are_refused_before_anything_is_counted():
    with serving(Camera) as address:
        done = command("count", save_scene("a.jpg"), *[f"http://admin:s3cret@{address}/"] * 2)
    assert (done.returncode, done.stdout) == (1, "")
    assert "one `crowdnet count` for each camera" in done.stderr


def test_a_freeze_does_not_wait_for_its_turn(monkeypatch):
    class Stuck(Camera):
        pictures = PICTURES[:1] * 40

    monkeypatch.setattr(freeze, "PATIENCE", 1.0)
    with serving(Stuck) as address:
        frames = Feed(f"http://admin:s3cret@{address}/").frames(every=10**6)
        with closing(frames):
            assert any(frame.status == "frozen" for frame in frames)


class Files(SimpleHTTPRequestHandler):
    """It knows nothing of Range."""

    def log_message(self, *_):
        pass


class FilesOfNoLength(Files):
    def send_header(self, name, value):
        if name != "Content-Length":
            super().send_header(name, value)


@pytest.mark.parametrize("server", [Files, FilesOfNoLength])
@pytest.mark.parametrize("name", ["clip.ts", "clip.mp4", "faststart.mp4", "clip.mkv"])
def test_a_recording_behind_a_url_is_read_whole_and_once(tmp_path, server, name):
    options = {"movflags": "faststart"} if name == "faststart.mp4" else {}
    save_video(name, [scene(seed) for seed in range(40)], **options)
    with serving(partial(server, directory=tmp_path)) as address:
        feed = Feed(f"http://{address}/{name}")
        assert not feed.live
        assert [frame.index for frame in feed.frames()] == list(range(40))


@pytest.mark.parametrize("name", ["snap.jpg", "snap.cgi"])
@pytest.mark.parametrize("changes", [True, False])
def test_a_still_picture_is_polled_if_it_changes(monkeypatch, caplog, name, changes):
    requests = count()

    class Snapshots(Files):
        def do_GET(self):
            picture = PICTURES[next(requests) // 2 % 40 if changes else 0]
            self.send_response(200)
            self.send_header("Content-Length", str(len(picture)))
            self.end_headers()
            self.wfile.write(picture)

    monkeypatch.setattr(live, "POLL_EVERY", 0.1)
    with serving(Snapshots) as address:
        with closing(Feed(f"http://{address}/{name}").frames()) as frames:
            assert len(list(islice(frames, 4))) == (4 if changes else 1)
        assert not any(map(is_live, expand([f"http://{address}/{name}"] * 2)))
    assert not caplog.text


@pytest.mark.parametrize("name", ["clip.mp4", "clip.m3u8"])
def test_https_trusts_the_certificate_that_it_is_given(tmp_path, monkeypatch, name):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*(files := make_certificate()))
    save_video(name, [scene(seed) for seed in range(20)])
    with serving(partial(Files, directory=tmp_path), tls) as address:
        url = f"https://{address.replace('127.0.0.1', 'localhost')}/{name}"
        with pytest.raises(InputError, match="SSL_CERT_FILE"):
            Feed(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(files[0]))
        assert len(list(Feed(url).frames())) == 20


@pytest.mark.parametrize("name", ["7", "/dev/video7"])
def test_a_webcam_is_a_live_source(monkeypatch, name):
    """FFmpeg's generated pictures stand in for the device."""

    def device(target, format, really_open=av.open, **_):
        assert (target, format) == ("/dev/video7", "v4l2")
        return really_open("testsrc2=rate=25,format=yuyv422,realtime", format="lavfi")

    monkeypatch.setattr(av, "open", device)
    (feed,) = expand([name])
    with closing(feed.frames()) as frames:
        pictures = [frame.picture() for frame in islice(frames, 3)]
    assert feed.live
    assert [(picture.size, picture.status) for picture in pictures] == [((320, 240), "ok")] * 3
