"""Prometheus metrics. They are made at each scrape, so a camera with no count has no sample."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from crowdnet.service.alerts import FAULTS
from crowdnet.service.monitor import Monitor
from crowdnet.service.readings import OFFLINE


def registry_of(monitor: Monitor) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Site(monitor))
    ProcessCollector(registry=registry)
    return registry


def _gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"crowdnet_{name}", text, labels=labels)


def _counter(name: str, text: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"crowdnet_{name}", text, labels=labels)


class _Site(Collector):
    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor

    def collect(self) -> Iterator[Metric]:
        yield from self._cameras()
        monitor = self.monitor
        alerts = _gauge(
            "alert_firing", "1 for each alert that is firing.", "camera", "kind", "zone"
        )
        for alert in monitor.alerts.firing():
            alerts.add_metric([alert.camera, alert.kind, alert.zone], 1)
        wait = _gauge("queue_wait_seconds", "How long the next count has waited for the processor.")
        wait.add_metric([], monitor.turns.delay)
        outputs = _gauge("output_up", "Whether the history, MQTT or the webhook works.", "output")
        outputs.add_metric(["history"], not monitor.recorder.failure)
        if monitor.mqtt:
            outputs.add_metric(["mqtt"], monitor.mqtt.is_connected)
        if monitor.webhook:
            outputs.add_metric(["webhook"], not monitor.webhook.problem)
        yield from (alerts, wait, outputs)

    def _cameras(self) -> Iterator[Metric]:
        people = _gauge("people", "People in a zone, or in the whole frame.", "camera", "zone")
        bounds = _gauge("interval_people", "The ends of the 90% interval.", "camera", "end")
        capacity = _gauge("capacity_people", "The capacity in the site file.", "camera", "zone")
        up = _gauge("camera_up", "Whether pictures arrive.", "camera")
        status = _gauge("camera_status", "1 for the camera's status.", "camera", "status")
        seen = _gauge("frame_timestamp_seconds", "When the counted frame arrived.", "camera")
        tracking = _gauge("tracking", "Whether in and out are being counted.", "camera")
        frames = _counter("frames", "Frames that were counted.", "camera")
        crossings = _counter("crossings", "People who crossed.", "camera", "line", "direction")

        def add(
            family: GaugeMetricFamily | CounterMetricFamily, value: float | None, *labels: str
        ) -> None:
            if value is not None:
                family.add_metric([camera.name, *labels], value)

        for camera in self.monitor.states():
            for zone, value in {"": camera.count, **camera.zones}.items():
                add(people, value, zone)
                add(capacity, camera.capacity.get(zone or "count"), zone)
            add(bounds, camera.low, "low")
            add(bounds, camera.high, "high")
            add(up, camera.status != OFFLINE)
            for name in ("ok", *FAULTS):
                add(status, camera.status == name, name)
            add(seen, camera.time)
            add(tracking, camera.tracking if camera.lines else None)
            add(frames, camera.frames)
            for line, totals in camera.lines.items():
                for way in ("in", "out"):
                    add(crossings, totals[way], line, way)
        yield from (people, bounds, capacity, up, status, seen, tracking, frames, crossings)
