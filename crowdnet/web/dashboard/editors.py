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
from crowdnet.web.labelling import footage
from crowdnet.web.labelling.drawing import Drawing, Shape
from crowdnet.web.labelling.editor import editor
from crowdnet.web.labelling.folder import LabelFolder
from crowdnet.web.labelling.workspace import Workspace

FRAMES = 20
_PATIENCE = 60.0


class _LabelMeDrawing(Drawing):
    def swap(self, old: Shape | None, new: Shape | None) -> Shape | None:
        if any(shape and shape.kind != "region" for shape in (old, new)):
            raise InputError(
                f"{self.folder.zones} is a LabelMe file. Edit it there, or take `zones` out of "
                "the site file to draw here."
            )
        return super().swap(old, new)


class _Workspace(Workspace):
    """It draws in the zone file that the camera counts with."""

    def __init__(self, camera: Camera, site: Path, overrides: Sequence[str]) -> None:
        self.camera, self.site, settings = camera, site, camera.settings
        LabelFolder(settings.labels).check()
        live = footage.Camera(camera.name, partial(_pictures, camera), mounting=settings.mounting)
        super().__init__(settings.labels, live, overrides)
        self.folder.zones = settings.zones
        if settings.zones.suffix.lower() == ".json":
            self.drawing = _LabelMeDrawing(self.frames)

    def count_command(self, model: Path) -> str:
        path = json.dumps(os.path.relpath(model, self.site.parent), ensure_ascii=False)
        return f"# In {self.site.name}, under {self.camera.name}; then restart.\nmodel: {path}"


def _pictures(camera: Camera) -> Generator[Picture, None, None]:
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
                workspace = _Workspace(camera, self.monitor.site.path, self.overrides)
                self._open[camera.name] = workspace, editor(workspace)
                workspace.collector.begin(FRAMES)
            return self._open[camera.name][1]
