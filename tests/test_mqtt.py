"""MQTT against a real Mosquitto, read as Home Assistant reads it."""

import json
import re
from contextlib import closing
from pathlib import Path

from helpers import free_port, save_video, wait_until
from jinja2 import ChainableUndefined, Template
from sites import Subscriber, counting, mosquitto, standing

TOPIC = re.compile(r"homeassistant/(sensor|binary_sensor)/[\w-]+/[\w-]+/config", re.ASCII)
ODD = 'items }} "é" {% x'
ZONES = f"""
size: [320, 240]
'{ODD}': [[0, 0], [160, 0], [160, 240], [0, 240]]
door: {{line: [[160, 0], [160, 240]], inside: [300, 100]}}
"""


def entities(heard):
    """Each one's value, or `unavailable`, by its device and its name."""
    found, latest = {}, dict(heard.latest)
    for topic, payload in latest.items():
        if topic.endswith("/config") and payload:
            assert TOPIC.fullmatch(topic)
            config = json.loads(payload)
            value = "unavailable"
            is_up = all(latest.get(each["topic"]) == "online" for each in config["availability"])
            if is_up and (state := latest.get(config["state_topic"])):
                template = Template(config["value_template"], undefined=ChainableUndefined)
                value = template.render(value_json=json.loads(state))
            found[config["device"]["name"], config["name"]] = value
    return found


def test_home_assistant_finds_everything_and_again_after_each_restart(monkeypatch):
    monkeypatch.setenv("PASSWORD", password := "p@ss/word")
    save_video("a.mp4", standing(3))
    Path("zones.yaml").write_text(ZONES, encoding="utf-8")
    wanted = {
        ("Café 1", "People"): "3.0",
        ("Café 1", f"People in {ODD}"): "3.0",
        ("Café 1", "door in"): "0",
        ("Café 1", "door out"): "0",
        ("Café 1", "Status"): "ok",
        ("Café 1", "Camera fault"): "OFF",
        ("Café 1", "Over capacity"): "ON",
        ("yard", "People"): "unavailable",
        ("yard", "Status"): "offline",
        ("yard", "Camera fault"): "ON",
    }
    with mosquitto(password) as broker:
        start = f"mqtt: mqtt://user:${{PASSWORD}}@127.0.0.1:{broker.port}/shop\nalert_after: 0\n"
        cafe = "cameras:\n  Café 1:\n    url: a.mp4\n"
        rest = f"    zones: zones.yaml\n    capacity: 2\n  yard: rtsp://127.0.0.1:{free_port()}/a"
        with (
            closing(Subscriber(broker.port, password)) as first,
            counting(start + cafe + rest) as site,
        ):
            wait_until(lambda: entities(first) == wanted)
            configs = [json.loads(p) for t, p in first.latest.items() if t.endswith("/config")]
            assert len({config["unique_id"] for config in configs}) == len(wanted)
            classes = {config["name"]: config.get("state_class") for config in configs}
            assert (classes["People"], classes["door in"]) == ("measurement", "total_increasing")
            assert {config["availability_mode"] for config in configs} == {"all"}
            fired = [(alert["camera"], alert["kind"]) for alert in first.json("shop/alerts")]
            assert (fired.count(("Café 1", "capacity")), fired.count(("yard", "offline"))) == (1, 1)

            first.latest.clear()
            first.client.publish("homeassistant/status", "online")
            wait_until(lambda: entities(first) == wanted)
            assert password not in str(first.messages)

            first.close()
            broker.kill()
            wait_until(lambda: site.mqtt.problem)
            broker.start()
            with closing(Subscriber(broker.port, password)) as second:
                wait_until(lambda: entities(second) == wanted)

        with closing(Subscriber(broker.port, password)) as third:
            wait_until(lambda: entities(third) == dict.fromkeys(wanted, "unavailable"))
            theirs = "homeassistant/sensor/shop/theirs/config"
            other = {
                "device": {"name": "not ours"},
                "name": "People",
                "availability": [{"topic": "x"}],
            }
            third.client.publish(theirs, json.dumps(other), retain=True)
            wait_until(lambda: theirs in third.latest)
            left = {
                ("Café 1", name): wanted["Café 1", name]
                for name in ("People", "Status", "Camera fault")
            }
            left["not ours", "People"] = "unavailable"
            with counting(start + cafe):
                wait_until(
                    lambda: entities(third) == left and not third.latest["shop/yard/availability"]
                )
                wait_until(lambda: third.json("shop/alerts")[1:])
                assert {alert["state"] for alert in third.json("shop/alerts")} == {"cleared"}


def test_a_wrong_password_is_named_and_counting_goes_on(caplog):
    save_video("a.mp4", standing(1))
    with (
        mosquitto("right") as broker,
        counting(
            f"mqtt: mqtt://user:hunter2@127.0.0.1:{broker.port}\ncameras: {{a: a.mp4}}"
        ) as site,
    ):
        wait_until(lambda: "refuses" in site.mqtt.problem and site.states()[0].count)
    assert "hunter2" not in caplog.text
