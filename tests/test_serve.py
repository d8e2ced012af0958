"""`crowdnet serve` as a whole, with a real RTSP server, Mosquitto and Prometheus."""

import json
import os
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from unittest.mock import patch

import pytest
import requests
from editing import fill, post
from helpers import free_port, rows_of, running, save_video, serving, wait_until
from sites import (
    DOOR,
    ZONES,
    Daemon,
    Subscriber,
    counting,
    get,
    mosquitto,
    on_loopback,
    program,
    standing,
    webhook_handler,
)

from crowdnet import InputError
from crowdnet.web.labelling.collector import Collector
from crowdnet.web.labelling.workspace import Workspace

TOKEN, PASSWORD = "a-token-of-some-length", "hunter2-pass"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PATHS = [
    "/",
    "/metrics",
    "/api/site",
    "/api/alerts",
    "/api/cameras",
    "/api/cameras/lobby",
    "/api/cameras/lobby/today",
    "/api/cameras/lobby/rows.csv",
    "/api/cameras/lobby/overlay.jpg",
]


class Site(ExitStack):
    """One camera behind a password, and all that listens to it."""

    def __init__(self):
        super().__init__()
        self.port, self.rtsp, self.queries = free_port(), free_port(), free_port()
        self.posted = []

    def open(self):
        users = [{"user": "viewer", "pass": PASSWORD, "permissions": [{"action": "read"}]}]
        users += [{"user": "any", "permissions": [{"action": "publish"}]}]
        settings = {"rtspAddress": f"127.0.0.1:{self.rtsp}", "rtspTransports": ["tcp"]}
        settings |= dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
        settings |= {"authInternalUsers": users, "paths": {"all_others": None}}
        Path("rtsp.yml").write_text(json.dumps(settings))
        self.server = self.enter_context(Daemon(self.rtsp, "mediamtx", "rtsp.yml"))
        self.broker = self.enter_context(mosquitto())
        self.heard = self.enter_context(closing(Subscriber(self.broker.port)))
        hook = self.enter_context(serving(webhook_handler(self.posted, [503])))
        job = {"job_name": "crowdnet", "scrape_interval": "1s"}
        job |= {"authorization": {"credentials": TOKEN}}
        job |= {"static_configs": [{"targets": [f"127.0.0.1:{self.port}"]}]}
        Path("prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        options = "--config.file=prometheus.yml", "--storage.tsdb.path=samples"
        listen = f"--web.listen-address=127.0.0.1:{self.queries}"
        self.prometheus = self.enter_context(Daemon(self.queries, "prometheus", *options, listen))
        save_video("camera.mp4", standing(2))
        Path("zones.yaml").write_text(ZONES)
        Path("site.yaml").write_text(
            f"mqtt: mqtt://127.0.0.1:{self.broker.port}\nwebhook: http://{hook}/\nalert_after: 0\n"
            f"cameras:\n  lobby:\n    url: rtsp://viewer:{PASSWORD}@127.0.0.1:{self.rtsp}/cam\n"
            "    zones: zones.yaml\n"
        )

    def film(self):
        copy = "-re -stream_loop -1 -i camera.mp4 -c copy -f rtsp -rtsp_transport tcp"
        self.enter_context(Daemon(0, "ffmpeg", *copy.split(), f"rtsp://127.0.0.1:{self.rtsp}/cam"))

    def serve(self):
        environment = os.environ | {"CROWDNET_TOKEN": TOKEN}
        service = self.enter_context(
            running("serve", "site.yaml", "--port", self.port, env=environment)
        )
        assert service.stdout.readline() == f"Serving at http://127.0.0.1:{self.port}/\n"
        return service

    def get(self, path):
        return get(f"http://127.0.0.1:{self.port}{path}", headers=BEARER)

    def zones_in_prometheus(self):
        with suppress(requests.RequestException):  # while it starts
            address = f"http://127.0.0.1:{self.queries}/api/v1/query"
            found = get(address, params={"query": 'crowdnet_people{camera="lobby"}'}).json()
            return {each["metric"].get("zone", "") for each in found["data"]["result"]}
        return None

    def states(self):
        return [event["state"] for event in self.posted if event["kind"] == "offline"]


def test_each_part_is_killed_and_comes_back():
    with Site() as site:
        site.open()
        service, availability = site.serve(), "crowdnet/lobby/availability"
        wait_until(lambda: site.states() == ["firing"])  # it is down from the start
        said = [site.get(path).content for path in PATHS]

        site.film()
        wait_until(lambda: site.states() == ["firing", "cleared"])
        wait_until(lambda: site.heard.latest.get(availability) == "online")
        wait_until(lambda: site.zones_in_prometheus() == {"", "left"})
        check = program("promtool"), "check", "metrics"
        subprocess.run(check, input=site.get("/metrics").content, check=True)
        said += [site.get(path).content for path in PATHS]

        site.server.kill()
        wait_until(lambda: site.states() == ["firing", "cleared", "firing"])
        assert "crowdnet_people{" not in site.get("/metrics").text
        wait_until(lambda: site.heard.latest[availability] == "offline")
        wait_until(lambda: site.zones_in_prometheus() == set())
        site.prometheus.kill()
        site.prometheus.start()

        def rows():
            return rows_of(site.get("/api/cameras/lobby/rows.csv").text)

        noticed = time.time() + 1
        wait_until(lambda: int(rows()[-1]["time"]) > noticed)
        before = rows()
        service.kill()
        said += [text.encode() for text in service.communicate()]
        wait_until(lambda: site.heard.latest["crowdnet/status"] == "offline")

        service = site.serve()
        assert rows()[: len(before)] == before
        assert {(row["status"], bool(row["count"])) for row in before} >= {
            ("ok", True),
            ("offline", False),
        }
        site.server.start()
        site.film()
        wait_until(lambda: site.states() == ["firing", "cleared"] * 2)
        assert site.posted[-1]["id"] == site.posted[-2]["id"]
        wait_until(lambda: site.heard.latest["crowdnet/status"] == "online")
        wait_until(lambda: len(site.heard.json("crowdnet/alerts")) == len(site.posted))
        assert site.heard.json("crowdnet/alerts") == site.posted
        wait_until(lambda: site.zones_in_prometheus() == {"", "left"})

        service.terminate()
        said += [text.encode() for text in service.communicate(timeout=60)]
        assert service.returncode == 0
        wait_until(lambda: site.heard.latest["crowdnet/status"] == "offline")
    said += [Path("site.sqlite").read_bytes(), str([site.heard.messages, site.posted]).encode()]
    assert not [text for text in said if PASSWORD.encode() in text]
    assert not list(Path().glob("**/*.jpg"))


def test_who_may_ask_and_what_they_get():
    save_video("a.mp4", standing(3))
    Path("zones.yaml").write_text(ZONES + DOOR)
    with counting("cameras: {lobby: {url: a.mp4, zones: zones.yaml, capacity: {left: 9}}}") as site:
        with on_loopback(site, TOKEN) as address:
            more = "/cameras/lobby/summary", "/cameras/lobby/label/", "/static/main.js", "/nothing"
            for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": f"crowdnet={TOKEN}"}):
                assert {get(address + p, headers=headers).status_code for p in (*PATHS, *more)} == {
                    401
                }
            assert not Path("labels").exists()
            wait_until(lambda: site.states()[0].count)
            named = BEARER | {"Host": "counter.example"}
            assert {get(address + path, headers=named).status_code for path in PATHS} == {200}

        with on_loopback(site) as address:
            for headers in ({"Host": "other.example"}, {"Origin": "http://other.example"}):
                assert {get(address + path, headers=headers).status_code for path in PATHS} == {403}
            metrics = get(f"{address}/metrics").text
            assert 'crowdnet_people{camera="lobby",zone=""} 3.0\n' in metrics
            assert 'crowdnet_capacity_people{camera="lobby",zone="left"} 9.0\n' in metrics
            assert (
                'crowdnet_crossings_total{camera="lobby",direction="in",line="door"} 0.0' in metrics
            )
            rows = f"{address}/api/cameras/lobby/rows.csv"
            header = "source,frame,time,count,low,high,left,status,clock,door_in,door_out\n"
            assert get(rows, params={"to": "2020-01-01"}).text == header
            assert get(rows, params={"from": "yesterday"}).status_code == 400
            assert get(rows.replace("lobby", "attic")).status_code == 404
            assert get(f"{address}/cameras/attic/label/").status_code == 404

            site.recorder.history.database.execute("PRAGMA query_only = 1")
            wait_until(
                lambda: (
                    [alert["kind"] for alert in get(f"{address}/api/alerts").json()]
                    == ["recording"]
                )
            )
            assert 'crowdnet_output_up{output="history"} 0.0' in get(f"{address}/metrics").text
            before = site.states()[0].frames
            wait_until(lambda: site.states()[0].frames > before)


def test_the_editor_leaves_a_site_file_that_starts_again():
    save_video("a.mp4", standing(1))
    Path("zones.yaml").write_text(ZONES)
    cameras = "cameras:\n  a: {url: a.mp4, zones: zones.yaml}\n"
    left = {"kind": "zone", "name": "left", "points": [[0, 0], [160, 0], [160, 240]]}
    with Workspace(Path("labels/a"), None) as workspace:
        fill(workspace, 1)
    with (
        counting(cameras + "  b: {url: a.mp4, zones: zones.yaml, capacity: {left: 3}}") as site,
        patch.object(Collector, "begin"),
        on_loopback(site) as address,
    ):
        editor = f"{address}/cameras/a/label/"
        renamed = post(editor, "shapes", old=left, new=left | {"name": "west"})
        assert 'line 3 gives "left" a capacity' in renamed.json()["detail"]
        assert "needs a shape" in post(editor, "shapes", old=left).json()["detail"]
        assert post(editor, "shapes", old=left, new=left).ok


def test_a_site_is_served_only_once():
    save_video("a.mp4", standing(1))
    with counting(site := "cameras: {a: a.mp4}"), pytest.raises(InputError, match="already"):
        counting(site).__enter__()
