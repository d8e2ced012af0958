"""Sites to test with. Their people are red discs, which a stand-in network counts exactly."""

import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import pytest
import requests
import uvicorn
from helpers import free_port, save_video, scene, wait_until, with_noise
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from crowdnet.inference.runtimes import OpenVino
from crowdnet.service import monitor
from crowdnet.service.site_file import read_site
from crowdnet.web.access import TokenGate
from crowdnet.web.dashboard.app import dashboard
from crowdnet.web.dashboard.editors import Editors
from crowdnet.web.guard import Guard
from crowdnet.web.server import listen

GROUND = np.repeat(scene()[..., :1], 3, axis=2)
ZONES = """
size: [320, 240]
left: [[0, 0], [160, 0], [160, 240], [0, 240]]
"""
DOOR = "door: {line: [[160, 0], [160, 240]], inside: [300, 100]}"


def picture(heads, seed=0):
    pixels = with_noise(GROUND, 2, seed)
    for x, y in heads:
        cv2.circle(pixels, (round(x), round(y)), 6, (255, 0, 0), -1)
    return pixels


def standing(people, frames=10):
    """All in the left half. They sway, so that the picture is never frozen."""
    heads = [
        [(30 + 40 * (n % 3) + f % 5, 40 + 50 * (n // 3)) for n in range(people)]
        for f in range(frames)
    ]
    return [picture(each, seed) for seed, each in enumerate(heads)]


def save_walker(path):
    """One person goes in at the door every two seconds."""
    return save_video(path, [picture([(110 + 5 * n, 120)], n) for n in range(20)])


def count_discs(_, frames, many):
    pixels = frames[0, ::2, ::2].astype(int)
    red = (pixels[..., 0] - pixels[..., 1] > 128).astype(np.uint8)
    density = np.zeros(np.floor_divide(frames.shape[1:3], 16), np.float32)
    rows, columns = np.indices(density.shape) + 0.5
    for x, y in cv2.connectedComponentsWithStats(red)[3][1:] / 8:
        blob = np.exp(-2 * ((columns - x) ** 2 + (rows - y) ** 2))
        density += blob / blob.sum()
    return [density.sum()[None], density[None]]


@contextmanager
def counting(site, network=count_discs):
    Path("site.yaml").write_text(site, encoding="utf-8")
    with (
        patch.object(OpenVino, "run", network),
        patch.object(monitor, "TICK", 0.2),
        monitor.Monitor(read_site(Path("site.yaml"))) as running,
    ):
        yield running


@contextmanager
def on_loopback(running, token=None, port=0):
    with listen(port) as listener, closing(Editors(running)) as editors:
        app = dashboard(running, editors)
        app = Guard(TokenGate(app, token), None) if token else Guard(app)
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def get(address, **options):
    return requests.get(address, timeout=120, **options)


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def program(name):
    if not (found := shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")):
        pytest.skip(f"needs {name}")
    return found


class Daemon(ExitStack):
    """A real server, which can be killed and started again on its port."""

    def __init__(self, port, *command):
        super().__init__()
        self.port, self.command = port, [program(command[0]), *map(str, command[1:])]
        self.start()

    def start(self):
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        self.process = self.enter_context(subprocess.Popen(self.command, **quiet))
        self.callback(self.process.kill)
        wait_until(lambda: not self.port or is_listening(self.port))

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def rtsp_camera(video):
    """MediaMTX, to which FFmpeg sends a video in a loop. Yields the stream's address."""
    settings = {"rtspAddress": f"127.0.0.1:{(port := free_port())}", "rtspTransports": ["tcp"]}
    settings |= dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
    settings |= {"paths": {"all_others": None}, "logDestinations": ["file"], "logFile": "rtsp.log"}
    Path("rtsp.yml").write_text(json.dumps(settings))
    address = f"rtsp://127.0.0.1:{port}/cam"
    copy = f"-re -stream_loop -1 -i {video} -c copy -f rtsp -rtsp_transport tcp {address}"
    with Daemon(port, "mediamtx", "rtsp.yml"), Daemon(0, "ffmpeg", *copy.split()):
        wait_until(lambda: "is publishing" in Path("rtsp.log").read_text())
        yield address


def mosquitto(password=None):
    """It keeps nothing when it is killed. As root it would turn into a user with no access here."""
    lines = [f"listener {(port := free_port())} 127.0.0.1", "user root"]
    lines += ["password_file passwords" if password else "allow_anonymous true"]
    if password:
        make = program("mosquitto_passwd"), "-b", "-c", "passwords", "user", password
        subprocess.run(make, check=True)
    Path("mosquitto.conf").write_text("\n".join(lines) + "\n")
    return Daemon(port, "mosquitto", "-c", "mosquitto.conf")


class Subscriber:
    """Hears everything on a broker. `latest` has each topic's last payload."""

    def __init__(self, port, password=None):
        self.messages, self.latest, subscribed = [], {}, threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.username_pw_set(password and "user", password)
        self.client.on_connect = lambda client, *_: client.subscribe("#", 1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = self._hear
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(60)

    def _hear(self, _, __, message):
        self.messages.append((message.topic, message.payload.decode()))
        self.latest[message.topic] = message.payload.decode()

    def json(self, topic):
        return [json.loads(text) for name, text in list(self.messages) if name == topic and text]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


def webhook_handler(taken, answers=()):
    """It gives the statuses in `answers`, and then takes each event into `taken`."""
    answers = iter(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if (status := next(answers, 204)) == 204:
                taken.append(event)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    return Handler
