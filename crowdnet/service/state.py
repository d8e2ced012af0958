"""A camera's state as the API, MQTT and the metrics all tell it."""

import time
from dataclasses import dataclass
from typing import Any

from crowdnet.service.alerts import Alerts
from crowdnet.service.camera import NO_PICTURE, Camera
from crowdnet.service.readings import OFFLINE, clock_of
from crowdnet.service.recorder import Recorder


@dataclass(frozen=True)
class CameraState:
    """Its fields are the keys of the JSON, which docs/serving.md lists."""

    name: str
    status: str
    count: float | None
    low: float | None
    high: float | None
    time: float | None
    clock: str | None
    age: float | None
    every: float
    zones: dict[str, float | None]
    capacity: dict[str, float]
    lines: dict[str, dict[str, int | None]]
    tracking: bool
    gap: str | None
    alerts: list[dict[str, Any]]
    problem: str | None
    frames: int

    @classmethod
    def of(cls, camera: Camera, recorder: Recorder, alerts: Alerts) -> CameraState:
        reading, name = camera.reading(), camera.name
        is_up = reading.status != OFFLINE
        lines = {}
        for line in camera.lines:
            ever = (
                recorder.ever.get(name, {}).get(line, (0, 0)) if recorder.history else (None,) * 2
            )
            today = recorder.today.get(name, {}).get(line, (0, 0))
            keys = "in", "out", "in_today", "out_today"
            lines[line] = dict(zip(keys, (*ever, *today), strict=True))
        age = max(time.time() - reading.time, 0) if is_up else 0
        gap = (NO_PICTURE if reading.count is None else camera.gap) if lines else ""
        return cls(
            name=name,
            status=reading.status,
            count=reading.count,
            low=reading.low,
            high=reading.high,
            time=round(reading.time, 3) if is_up else None,
            clock=clock_of(reading.time) if is_up else None,
            age=round(age, 2) if is_up else None,
            every=round(max(camera.every, age), 1),
            zones={zone: reading.zones.get(zone) for zone in camera.zones},
            capacity={zone or "count": most for zone, most in camera.settings.capacity.items()},
            lines=lines,
            tracking=bool(lines) and not gap,
            gap=gap or None,
            alerts=[alert.described() for alert in alerts.firing(name)],
            problem=camera.problem or camera.zones_problem or None,
            frames=camera.frames,
        )
