"""Describe each camera to Home Assistant, as a device with its sensors."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from crowdnet.media.receipts import mark
from crowdnet.service.alerts import FAULTS, OVER_CAPACITY
from crowdnet.service.state import CameraState

PREFIX = "homeassistant"
BIRTH = f"{PREFIX}/status"
_EXPIRES_AFTER = 60
_PEOPLE = {"unit_of_measurement": "people", "suggested_display_precision": 0}

Config = dict[str, Any]


def as_id(name: str) -> str:
    """Ids take only letters, digits, - and _. The _ is kept to part them, so none can clash."""
    if re.fullmatch(r"[a-zA-Z0-9-]+", name):
        return name
    return f"{re.sub(r'[^a-zA-Z0-9]+', '-', name)[:40]}-{mark(name)[:8]}"


def configs_of(root: str) -> str:
    """The filter for all of a site's discovery topics."""
    return f"{PREFIX}/+/{as_id(root)}/+/config"


def configs(root: str, cameras: Iterable[CameraState]) -> dict[str, str]:
    """The payload for each discovery topic."""
    found = {}
    for camera in cameras:
        device, topic = f"{as_id(root)}_{as_id(camera.name)}", f"{root}/{camera.name}"
        for component, key, config in _entities(camera):
            # What tells of a fault must stay available while the camera is not.
            counts = "state_class" in config
            availability = [f"{root}/status", *([f"{topic}/availability"] if counts else [])]
            config |= {
                "unique_id": f"{device}_{key}",
                "state_topic": f"{topic}/state",
                "availability": [{"topic": each} for each in availability],
                "availability_mode": "all",
                "expire_after": _EXPIRES_AFTER,
                "device": {"identifiers": [device], "name": camera.name, "model": "crowdnet"},
                "origin": {"name": "crowdnet"},
            }
            place = f"{component}/{as_id(root)}/{as_id(camera.name)}_{key}"
            found[f"{PREFIX}/{place}/config"] = json.dumps(config)
    return found


def _entities(camera: CameraState) -> Iterator[tuple[str, str, Config]]:
    """A null is rendered as None, which Home Assistant shows as unknown."""

    def entity(name: str, value: str, **more: Any) -> Config:
        return {"name": name, "value_template": f"{{{{ {value} }}}}", **more}

    def quoted(name: str) -> str:
        return json.dumps(name, ensure_ascii=False)

    def alarm(name: str, kinds: Iterable[str]) -> Config:
        firing = f"value_json.alerts | selectattr('kind', 'in', {list(kinds)}) | list"
        return entity(name, f"'ON' if {firing} else 'OFF'", device_class="problem")

    now = {"state_class": "measurement", "icon": "mdi:account-group", **_PEOPLE}
    yield "sensor", "people", entity("People", "value_json.count", **now)
    for zone in camera.zones:
        value = f"value_json.zones[{quoted(zone)}]"
        yield "sensor", f"zone_{as_id(zone)}", entity(f"People in {zone}", value, **now)
    total = {"state_class": "total_increasing", "icon": "mdi:walk", **_PEOPLE}
    for line in camera.lines:
        for way in ("in", "out"):
            value = f"value_json.lines[{quoted(line)}]['{way}']"
            yield "sensor", f"{way}_{as_id(line)}", entity(f"{line} {way}", value, **total)
    choice = {"device_class": "enum", "options": ["ok", *FAULTS], "entity_category": "diagnostic"}
    yield "sensor", "status", entity("Status", "value_json.status", **choice)
    yield "binary_sensor", "fault", alarm("Camera fault", FAULTS)
    if camera.capacity:
        yield "binary_sensor", "capacity", alarm("Over capacity", [OVER_CAPACITY])
