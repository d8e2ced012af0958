"""Publish counts and alerts to an MQTT broker, and all of it again after any side restarts."""

import json
import logging
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from crowdnet.service import discovery
from crowdnet.service.alerts import Event
from crowdnet.service.readings import OFFLINE
from crowdnet.service.site_file import Address
from crowdnet.service.state import CameraState

log = logging.getLogger(__name__)

KEEPALIVE, LONGEST_PAUSE = 15, 8
_REPEAT = 5.0
"""Seconds after which a state that has not changed is sent again."""
_MOST_WAITING = 10_000


class Mqtt:
    """States are not retained, so that the broker never hands out a stale count."""

    def __init__(self, address: Address, cameras: Collection[str]) -> None:
        """`cameras` are all that the site has ever had, whose outdated topics it may clear."""
        self.address, self.cameras = address, cameras
        self.problem = ""
        parts = urlsplit(address.secret)
        self.root = parts.path.strip("/") or "crowdnet"
        self._status = f"{self.root}/status"
        self._again, self._is_subscribed = True, False
        self._retained: dict[str, str] = {}
        self._shapes: object = None
        self._configs: dict[str, str] = {}
        self._states: dict[str, tuple[object, float]] = {}
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if parts.username:
            client.username_pw_set(unquote(parts.username), unquote(parts.password or "") or None)
        if is_secure := parts.scheme == "mqtts":
            client.tls_set()
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, LONGEST_PAUSE)
        client.max_queued_messages_set(_MOST_WAITING)
        client.on_connect, client.on_message = self._on_connect, self._on_message
        failure = "cannot be reached" + ", or its certificate is not trusted" * is_secure
        client.on_connect_fail = lambda *_: self._report(failure)
        client.on_disconnect = lambda *_: self._report("has closed the connection", first=True)
        port = parts.port or (8883 if is_secure else 1883)
        client.connect_async(parts.hostname or "", port, KEEPALIVE)
        client.loop_start()

    @property
    def is_connected(self) -> bool:
        return self._client.is_connected()

    def publish(self, cameras: Sequence[CameraState]) -> None:
        if not self.is_connected:
            return
        again, self._again = self._again, False
        shapes = [(camera.name, *camera.zones, "", *camera.lines) for camera in cameras]
        if shapes != self._shapes:
            self._shapes, self._configs = shapes, discovery.configs(self.root, cameras)
        wanted = {
            f"{self.root}/{c.name}/availability": "offline" if c.status == OFFLINE else "online"
            for c in cameras
        }
        wanted |= {**self._configs, self._status: "online"}  # last, when the rest is true again
        for topic in self._retained.keys() - wanted.keys():
            self._client.publish(topic, "", retain=True)
        for topic, payload in wanted.items():
            if again or self._retained.get(topic) != payload:
                self._client.publish(topic, payload, retain=True)
        self._retained = wanted
        if not self._is_subscribed:  # only now can it tell which retained topics are outdated
            self._is_subscribed = True
            topics = discovery.BIRTH, self._status, discovery.configs_of(self.root)
            self._client.subscribe([(topic, 0) for topic in topics])
        for camera in cameras:
            self._publish_state(camera, again)

    def send(self, event: Event) -> None:
        """The client keeps it until the broker has it."""
        self._client.publish(f"{self.root}/alerts", json.dumps(event.described()), qos=1)

    def close(self) -> None:
        client = self._client
        client.on_disconnect = client.on_message = None
        with suppress(RuntimeError, ValueError):  # it is not connected, so its will was sent
            if self.is_connected:
                for topic in filter(lambda name: name.endswith("/availability"), self._retained):
                    client.publish(topic, "offline", retain=True)
                client.publish(self._status, "offline", qos=1, retain=True).wait_for_publish(2)
        client.disconnect()

    def _publish_state(self, camera: CameraState, again: bool) -> None:
        now, news = time.monotonic(), (camera.time, camera.alerts, camera.lines)
        before, sent = self._states.get(camera.name, (None, now))
        if again or news != before or now - sent >= _REPEAT:
            self._states[camera.name] = news, now
            self._client.publish(f"{self.root}/{camera.name}/state", json.dumps(vars(camera)))

    def _on_connect(self, _: Client, __: Any, ___: Any, reason: ReasonCode, ____: Any) -> None:
        if reason.is_failure:
            self._report(f"refuses the connection ({reason})")
            return
        self.problem, self._again, self._is_subscribed = "", True, False
        log.info("Publishing to the MQTT broker at %s", self.address.shown)

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        if message.topic == discovery.BIRTH:
            self._again |= message.payload == b"online"
        elif message.topic == self._status:  # the will of an earlier connection may come late
            self._again |= message.payload == b"offline"
        elif message.retain and message.topic not in self._configs:
            with suppress(ValueError, LookupError, TypeError):
                if (camera := json.loads(message.payload)["device"]["name"]) in self.cameras:
                    client.publish(message.topic, "", retain=True)
                    if (topic := f"{self.root}/{camera}/availability") not in self._retained:
                        client.publish(topic, "", retain=True)

    def _report(self, what: str, first: bool = False) -> None:
        """With `first`, a reason that is already known stays."""
        if first and self.problem:
            return
        if (problem := f"The MQTT broker at {self.address.shown} {what}.") != self.problem:
            log.warning("%s", problem)
        self.problem = problem
