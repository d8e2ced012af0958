"""The editor's page and its API, for one workspace.

Every URL is relative, so the app works under any prefix. It checks nothing about who is asking:
whoever serves it puts a `Guard` in front.
"""

import json
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from crowdnet.errors import InputError
from crowdnet.media.images import read_image
from crowdnet.scene.zone_files import MAX_CORNERS
from crowdnet.web.labelling import pictures
from crowdnet.web.labelling.drawing import Shape
from crowdnet.web.labelling.frames import Decision, Frame
from crowdnet.web.labelling.proposals import frames_with_phantom
from crowdnet.web.labelling.workspace import Workspace
from crowdnet.web.server import shared_files

MAX_POINTS, MORE_FRAMES = 50_000, 10
_STATIC = Path(__file__).with_name("static")
_SIDES = {"thumbnail": pictures.THUMBNAIL, "card": pictures.CARD, "full": pictures.FULL}
_REMEMBERED_EDITS = 10_000

_Pixel = Annotated[float, Field(ge=-1e6, le=1e6)]
_Points = Annotated[list[tuple[_Pixel, _Pixel]], Field(max_length=MAX_POINTS)]


class _Edit(BaseModel):
    id: str = Field(max_length=100)
    """A browser sends an edit again until it hears that it was saved. It is applied once."""
    folder: str
    """A tab may be left over from another folder that was served on this port."""


class _PointEdit(_Edit):
    shown: _Points | None = None
    removed: _Points = []
    added: _Points = []
    decision: Decision | None = None


class _Shape(BaseModel):
    kind: Literal["zone", "line", "region"]
    name: str = Field(min_length=1, max_length=1000)
    points: _Points = Field(min_length=2, max_length=MAX_CORNERS)


class _ShapeEdit(_Edit):
    old: _Shape | None = None
    new: _Shape | None = None


def editor(workspace: Workspace) -> FastAPI:
    app = FastAPI(openapi_url=None)
    answers: OrderedDict[str, dict[str, Any]] = OrderedDict()

    def frame_of(key: str) -> Frame:
        try:
            return workspace.frames[key]
        except KeyError:
            raise HTTPException(404, "There is no such frame.") from None

    def once(edit: _Edit, apply: Callable[[], dict[str, Any]]) -> Response:
        if edit.folder != workspace.collector.picks.folder_id:
            raise HTTPException(503, "This address now serves another folder.")
        with workspace.frames.lock:
            if edit.id not in answers:
                answers[edit.id] = apply()
            if len(answers) > _REMEMBERED_EDITS:
                answers.popitem(last=False)
            return _json(answers[edit.id])

    @app.get("/")
    def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/api/state")
    def state() -> Response:
        return _json(workspace.state())

    @app.get("/api/frames/{key}")
    def frame(key: str) -> Response:
        return _json(workspace.frame(frame_of(key).id))

    @app.post("/api/frames/{key}")
    def edit_frame(key: str, edit: _PointEdit) -> Response:
        def apply() -> dict[str, Any]:
            frames, (width, height) = workspace.frames, frame_of(key).draft.size
            given = [*edit.added, *(edit.shown or ())]
            if not all(-1 <= x <= width + 1 and -1 <= y <= height + 1 for x, y in given):
                raise InputError("A point lies outside the frame.")
            done = frames.edit(key, edit.shown, edit.removed, edit.added, edit.decision)
            others = frames_with_phantom(frames[key], edit.removed, frames.all())
            return {"conflict": not done, "phantom_in": others}

        return once(edit, apply)

    @app.post("/api/shapes")
    def edit_shape(edit: _ShapeEdit) -> Response:
        def apply() -> dict[str, Any]:
            old, new = (Shape(**dict(each)) if each else None for each in (edit.old, edit.new))
            saved = workspace.drawing.swap(old, new)
            return {"shape": saved, "mended": bool(new and saved and saved.points != new.points)}

        return once(edit, apply)

    @app.get("/api/heads")
    def heads() -> Response:
        return _json({"heads": workspace.heads()})

    @app.post("/api/more")
    def more() -> None:
        workspace.collector.add(MORE_FRAMES)

    app.post("/api/training/start")(workspace.trainer.start)
    app.post("/api/training/stop")(workspace.trainer.stop)

    @app.get("/api/outcome")
    def outcome() -> Response:
        return _json(workspace.outcome())

    @app.get("/frames/{key}/{size}.jpg")
    def image(key: str, size: Literal["thumbnail", "card", "full"]) -> Response:
        content = pictures.for_browser(frame_of(key).image.absolute(), _SIDES[size])
        return Response(content, media_type="image/jpeg")

    @app.get("/spares/{number}.jpg")
    def spare(number: int) -> Response:
        if number not in range(len(workspace.folder.spares)):
            raise HTTPException(404, "There is no such frame.")
        picture = read_image(workspace.folder.spares[number])
        return Response(pictures.as_jpeg(picture, pictures.CARD), media_type="image/jpeg")

    app.mount("/static", StaticFiles(directory=_STATIC))
    app.mount("/shared", shared_files())
    for kind in (InputError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _failure)
    return app


def _failure(_: Request, error: Exception) -> Response:
    """The page gives up an edit that is refused, and sends it again after a fault of the disk."""
    if isinstance(error, OSError):
        return _json({"detail": f"{error.filename}: {error.strerror}"}, 507)
    if isinstance(error, RequestValidationError):
        return _json({"detail": f"That cannot be saved: {error.errors()[0]['msg']}."}, 422)
    return _json({"detail": str(error)}, 422)


def _json(content: object, status: int = 200) -> Response:
    """In ASCII, since a file's name may not be valid Unicode. It is also ten times as fast as
    FastAPI's own encoder on thousands of points."""
    return Response(json.dumps(content, default=vars), status, media_type="application/json")
