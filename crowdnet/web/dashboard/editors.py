"""The editor of `crowdnet label` for each camera, opened when someone first asks for it."""

import json
import os
import threading
import time
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from crowdnet.errors import InputError
from crowdnet.media.geometry import Picture
from crowdnet.service.camera import Camera
from crowdnet.service.monitor import Monitor
from crowdnet.service.site_file import CameraSettings, Site
from crowdnet.web.labelling import footage
from crowdnet.web.labelling.drawing import Drawing, Shape
from crowdnet.web.labelling.editor import editor
from crowdnet.web.labelling.folder import LabelFolder
from crowdnet.web.labelling.frames import Frames
from crowdnet.web.labelling.workspace import Workspace

FRAMES = 20
_PATIENCE = 60.0


class _SiteDrawing(Drawing):
    """It refuses an edit after which the site file would not start again."""

    def __init__(self, frames: Frames, cameras: Sequence[CameraSettings]) -> None:
        """`cameras` are those that count with its zone file."""
        super().__init__(frames)
        self.cameras = cameras

    def swap(self, old: Shape | None, new: Shape | None) -> Shape | None:
        with self.frames.lock:
            if (subject := old or new) and subject.kind != "region":
                self._check(old, new)
            return super().swap(old, new)

    def _check(self, old: Shape | None, new: Shape | None) -> None:
        if self.folder.zones.suffix.lower() == ".json":
            raise InputError(
                f"{self.folder.zones} is a LabelMe file. Edit it there, or take `zones` out of "
                "the site file to draw here."
            )
        if old is None or (new and new.name == old.name):
            return
        names = [shape.name for shape in self.status()["shapes"] if shape.kind != "region"]
        for camera in self.cameras:
            if old.name in camera.capacity:
                place = camera.places[f"capacity of {old.name}"]
                raise InputError(
                    f'{place} gives "{old.name}" a capacity. Take that out, and restart, before '
                    "you rename or delete the zone."
                )
            if new is None and names == [old.name] and camera.names_zones:
                raise InputError(
                    f"{camera.places['zones']} names this zone file, which needs a shape. Draw "
                    "another first, or take `zones` out of the site file."
                )


class _Workspace(Workspace):
    """It draws in the zone file that the camera counts with."""

    usage = "Put this in the site file, beside the camera's url, and restart crowdnet serve."

    def __init__(self, camera: Camera, site: Site, overrides: Sequence[str]) -> None:
        self.camera, self.site, settings = camera, site.path, camera.settings
        LabelFolder(settings.labels).check()
        live = footage.Camera(camera.name, partial(_pictures, camera), mounting=settings.mounting)
        super().__init__(settings.labels, live, overrides)
        self.folder.zones = settings.zones
        users = [each for each in site.cameras if each.zones.resolve() == settings.zones.resolve()]
        self.drawing = _SiteDrawing(self.frames, users)
        self.trainer.gives_way = True

    def count_command(self, model: Path) -> str:
        path = json.dumps(os.path.relpath(model, self.site.parent), ensure_ascii=False)
        return f"# In {self.site.name}, under {self.camera.name}:\nmodel: {path}"


def _pictures(camera: Camera) -> Generator[Picture]:
    """From the connection that the camera already has. It ends if that stays down."""
    last, deadline = None, time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        if (sight := camera.sight) is None or sight is last:
            time.sleep(0.1)
            continue
        yield sight.frame.read(None)
        last, deadline = sight, time.monotonic() + _PATIENCE


class Editors:
    """Mount it at a path with a `{name}` in it."""

    def __init__(self, monitor: Monitor, overrides: Sequence[str] = ()) -> None:
        self.monitor, self.overrides, self._lock = monitor, overrides, threading.Lock()
        self._open: dict[str, tuple[Workspace, ASGIApp]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (camera := self.monitor.cameras.get(scope["path_params"]["name"])) is None:
            raise HTTPException(404, "There is no such camera.")
        app = await run_in_threadpool(self._editor_of, camera)
        await app(scope, receive, send)

    def close(self) -> None:
        for workspace, _ in self._open.values():
            workspace.close()

    def _editor_of(self, camera: Camera) -> ASGIApp:
        with self._lock:
            if camera.name not in self._open:
                workspace = _Workspace(camera, self.monitor.site, self.overrides)
                self._open[camera.name] = workspace, editor(workspace)
                workspace.collector.begin(FRAMES)
            return self._open[camera.name][1]
