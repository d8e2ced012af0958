"""The routes of `crowdnet serve`. Whoever serves them puts a `Guard` in front."""

import json
import sqlite3
import statistics
import threading
import time
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import cv2
from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client.exposition import choose_encoder
from starlette.exceptions import HTTPException

from crowdnet.errors import InputError
from crowdnet.report.overlay import LARGEST, draw, overlay_size
from crowdnet.service.camera import Camera
from crowdnet.service.history_rows import Period
from crowdnet.service.metrics import registry_of
from crowdnet.service.monitor import Monitor
from crowdnet.service.readings import OFFLINE, Crossings
from crowdnet.service.recorder import midnight
from crowdnet.service.state import CameraState
from crowdnet.service.summary import summary_page
from crowdnet.web.dashboard.editors import Editors
from crowdnet.web.dashboard.periods import start_and_end
from crowdnet.web.notice import notice
from crowdnet.web.server import shared_files

_STATIC = Path(__file__).with_name("static")
_NOT_STORED = {"Cache-Control": "no-store"}
# A summary holds its own styles, and no script.
_SUMMARY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_OVERLOAD = 0.5
"""Seconds that a count may wait before the page says that the computer is busy."""


def dashboard(monitor: Monitor, editors: Editors) -> FastAPI:
    app, registry = FastAPI(openapi_url=None), registry_of(monitor)
    drawing = threading.Lock()  # however many look, pictures take one core at most

    def camera_of(name: str) -> Camera:
        if name not in monitor.cameras:
            raise HTTPException(404, "There is no such camera.")
        return monitor.cameras[name]

    def period_of(name: str, start: float, end: float) -> Period:
        return Period(monitor.site.history, camera_of(name).name, start, end)

    @app.get("/")
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/api/cameras")
    async def cameras() -> Response:
        return _json(monitor.states())

    @app.get("/api/cameras/{name}")
    async def camera(name: str) -> Response:
        return _json(monitor.state(camera_of(name)))

    @app.get("/api/alerts")
    async def alerts() -> Response:
        return _json([alert.described() for alert in monitor.alerts.recent()])

    @app.get("/api/site")
    async def site() -> Response:
        return _json(_site(monitor))

    @app.get("/api/cameras/{name}/overlay.jpg")
    def overlay(name: str, height: Annotated[int, Query()] = 0) -> Response:
        camera, totals = camera_of(name), monitor.recorder.today.get(name, {})
        with drawing:
            content = _overlay(camera, height and min(max(height, 90), LARGEST), totals)
        return Response(content, headers=_NOT_STORED, media_type="image/jpeg")

    @app.get("/api/cameras/{name}/today")
    def today(name: str) -> Response:
        start, end = (midnight(date.today() + timedelta(days)) for days in (0, 1))
        minutes = [
            [(moment - start) // 60, round(minute.count, 1)]
            for moment, minute in period_of(name, start, end).minutes()
            if minute.count is not None
        ]
        return _json({"length": (end - start) // 60, "minutes": minutes})

    @app.get("/api/cameras/{name}/rows.csv")
    def rows(name: str, request: Request) -> Response:
        period, camera = period_of(name, *start_and_end(request.query_params)), camera_of(name)
        pieces = period.table(camera.zones, camera.lines).as_csv(period.readings())
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}.csv"}
        return StreamingResponse(pieces, headers=headers, media_type="text/csv")

    @app.get("/cameras/{name}/summary")
    def summary(name: str, request: Request) -> Response:
        if not (page := summary_page(period_of(name, *start_and_end(request.query_params)))):
            raise HTTPException(404, f"Nothing was recorded of {name} in that time.")
        return HTMLResponse(page, headers={"Content-Security-Policy": _SUMMARY_POLICY})

    @app.get("/metrics")
    def metrics(request: Request) -> Response:
        encode, kind = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(registry), headers={"Content-Type": kind})

    app.mount("/cameras/{name}/label", editors)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.mount("/shared", shared_files())
    for kind in (HTTPException, InputError, OSError, sqlite3.Error):
        app.add_exception_handler(kind, _failure)
    return app


def _site(monitor: Monitor) -> dict[str, Any]:
    """All that the page shows, which it asks for every second."""
    cameras = monitor.states()
    return {
        "name": monitor.site.path.name,
        "today": date.today().isoformat(),
        "minute": (time.time() - midnight(date.today())) // 60,
        "slowed_to": _slowed_to(cameras, monitor.turns.delay),
        "problems": [
            feed.problem for feed in (monitor.mqtt, monitor.webhook) if feed and feed.problem
        ],
        "alerts": [alert.described() for alert in monitor.alerts.recent()],
        "cameras": cameras,
    }


def _slowed_to(cameras: list[CameraState], delay: float) -> int | None:
    periods = [each.every for each in cameras if each.status != OFFLINE and not each.tracking]
    usual = round(max(statistics.median(periods or [1]), delay))
    return usual if usual > 1 and delay > _OVERLOAD else None


def _overlay(camera: Camera, short_side: int, totals: Crossings) -> bytes:
    is_offline, sight = camera.reading().status == OFFLINE, camera.sight
    if is_offline or sight is None or sight.result is None:
        raise HTTPException(503, f"{camera.name} is offline.")
    counter, trails = sight.counter, camera.trails()
    trails.totals = totals
    picture = counter.mounting.upright(sight.frame.read(short_side or LARGEST))
    size, region = overlay_size(picture.size, short_side), counter.model.description.region
    pixels = draw(picture, sight.result, size, counter.zones, region, trails)
    quality = [cv2.IMWRITE_JPEG_QUALITY, 80]
    return cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), quality)[1].tobytes()


def _json(content: object) -> Response:
    """FastAPI's own encoder would take several times as long over hundreds of cameras."""
    return Response(json.dumps(content, default=vars), 200, _NOT_STORED, "application/json")


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return notice(request, error.status_code, error.detail)
    if isinstance(error, InputError):
        return notice(request, 400, str(error))
    if isinstance(error, OSError):
        return notice(request, 507, f"{error.filename}: {error.strerror}")
    return notice(request, 503, f"The history cannot be read ({error}).")
