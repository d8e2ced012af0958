"""A label folder with known peaks, so that no test depends on what the ready model counts."""

import json
import threading
import uuid
from contextlib import contextmanager
from pathlib import Path

import requests
import uvicorn
from helpers import jpeg_of, scene
from starlette.applications import Starlette
from starlette.routing import Mount

from crowdnet.web.guard import Guard
from crowdnet.web.labelling.editor import editor
from crowdnet.web.labelling.frames import Draft
from crowdnet.web.labelling.workspace import Workspace
from crowdnet.web.server import listen

SIZE = (320, 240)
POSTER = (40.0, 40.0)


def walker(number):
    return (100.0 + 40 * number, 150.0)


def fill(workspace, frames=4, covered=()):
    """Each frame has a poster, which never moves, and a walker. Someone may cover the poster."""
    for number in range(frames):
        pixels = scene()
        for x, y in [walker(number), *([POSTER] if number in covered else [])]:
            pixels[int(y) - 8 : int(y) + 30, int(x) - 8 : int(x) + 8] = 15
        peaks = [(*point, 1.0, 1.0) for point in (POSTER, walker(number))]
        draft = Draft(f"Frame {number}", SIZE, shot=f"f{number}", peaks=peaks)
        workspace.frames.add(draft, jpeg_of(pixels))
    return [frame.id for frame in workspace.frames.all()]


@contextmanager
def served(footage=None, port=0, folder="labels"):
    """The editor on loopback, under a prefix. Yields its workspace and its address."""
    with Workspace(Path(folder), footage) as workspace, listen(port) as listener:
        workspace.collector.begin(3)
        app = Guard(Starlette(routes=[Mount("/cameras/lobby", editor(workspace))]))
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/cameras/lobby/"
        thread.start()
        try:
            yield workspace, address
        finally:
            server.should_exit = True
            thread.join()


def state_at(address):
    return requests.get(f"{address}api/state").json()


def post(address, path, **edit):
    edit = {"id": uuid.uuid4().hex, "folder": state_at(address)["folder_id"], **edit}
    headers = {"Content-Type": "application/json"}
    return requests.post(f"{address}api/{path}", json.dumps(edit), headers=headers)


def heads_in(path):
    shapes = json.loads(Path(path).read_text())["shapes"]
    return {tuple(shape["points"][0]) for shape in shapes if shape["label"] == "head"}
