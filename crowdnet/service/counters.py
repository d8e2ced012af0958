"""Give each camera its counter. Cameras with one model share its network, and its memory."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from crowdnet.errors import InputError, reachable
from crowdnet.inference.counter import Counter
from crowdnet.inference.runtimes import Outputs, Runtime
from crowdnet.media.cores import cores
from crowdnet.media.geometry import Pixels
from crowdnet.service.site_file import CameraSettings, at


class _Pooled:
    """OpenVINO keeps a stream for each thread that calls it, so only a few threads ever do."""

    def __init__(self, runtime: Runtime, pool: ThreadPoolExecutor) -> None:
        self.runtime, self.pool = runtime, pool
        self.batch, self.threads = runtime.batch, runtime.threads

    def run(self, frames: Pixels, many: bool) -> Outputs:
        return self.pool.submit(self.runtime.run, frames, many=True).result()


class Counters:
    def __init__(self, device: str = "cpu") -> None:
        self.device, self._pool = device, ThreadPoolExecutor(min(cores(), 8))
        self._models: dict[Path | None, Counter] = {}

    def for_camera(self, camera: CameraSettings) -> Counter:
        """With its zone file as it is now."""
        model = camera.model and camera.model.resolve()
        if model not in self._models:
            with at(camera.places["model"]):
                self._models[model] = counter = Counter(camera.model, device=self.device)
            counter.runtime = _Pooled(counter.runtime, self._pool)
        with at(camera.places["zones"]):
            zones = camera.zones if reachable(camera.zones).exists() else None
            return self._models[model].for_view(zones, camera.mounting)


def check_capacity(camera: CameraSettings, counter: Counter) -> None:
    zones = counter.zones.polygons if counter.zones else {}
    for zone in camera.capacity:
        if zone and zone not in zones:
            raise InputError(
                f'{camera.places[f"capacity of {zone}"]}: "{camera.name}" has no zone "{zone}"; '
                f"a capacity is for {' or '.join(['count', *zones][:20])}"
            )
