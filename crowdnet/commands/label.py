"""`crowdnet label`: open the footage and its label folder, and serve the editor."""

import logging
import os
import re
import signal
import sys
import threading
import webbrowser
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from socket import socket

from crowdnet.addresses import has_scheme
from crowdnet.errors import InputError
from crowdnet.inference.sources import expand
from crowdnet.media.files import is_image
from crowdnet.media.geometry import CELL, Picture
from crowdnet.media.images import read_image
from crowdnet.media.live import Feed
from crowdnet.media.mounting import Mounting
from crowdnet.media.video import read_video
from crowdnet.web.guard import Guard
from crowdnet.web.labelling.collector import Picks
from crowdnet.web.labelling.editor import editor
from crowdnet.web.labelling.folder import DRAFTS, LabelFolder, load_record
from crowdnet.web.labelling.footage import Camera, Footage, Recordings
from crowdnet.web.labelling.workspace import Workspace
from crowdnet.web.server import listen, serve

log = logging.getLogger(__name__)

USUAL_PORT = 8765


def open_footage(source: str, mounting: Mounting, pause: float) -> Footage:
    sources = expand([source])
    if isinstance(first := sources[0], InputError):
        raise first
    if isinstance(first, Feed):
        if not first.live:
            raise InputError(f"{first}: this is a recording, not a camera; download it first")
        if first.connection:  # it would have gone stale by the time that more frames are asked for
            first.connection.close()
            first.connection = None
        return Camera(first.name, partial(_pictures, first), pause, mounting, first.name != source)
    root = Path(source).expanduser()
    files = [file for file in sources if isinstance(file, Path)]
    # A label folder inside the footage holds only copies of it.
    copies = {drafts.parent for drafts in root.rglob(DRAFTS)} - {root}
    files = [file for file in files if copies.isdisjoint(file.parents)]
    if files == [root]:  # so that a file that is no footage is refused before a folder is made
        read_image(root, CELL) if is_image(root) else next(read_video(root))
    return Recordings(root, files, mounting)


def _pictures(feed: Feed) -> Generator[Picture]:
    for frame in feed.frames():
        yield frame.picture()


def choose(
    source: str, out: Path | None, mounting: Mounting, pause: float
) -> tuple[Path, Footage | None]:
    """The label folder, and the footage to pick from. A label folder can stand for its footage."""
    given = LabelFolder(Path(source).expanduser())
    if out is None and not has_scheme(source) and given.picks.is_file():
        earlier = load_record(given.picks, Picks)
        for last in filter(os.path.exists, earlier.sources[-1:]):
            return given.path, open_footage(last, earlier.mounting, pause)
        return given.path, None
    footage = open_footage(source, mounting, pause)
    folder = LabelFolder(out or _default_folder(footage))
    folder.check()
    earlier = load_record(folder.picks, Picks) if folder.picks.is_file() else Picks()
    if out is None and earlier.sources and footage.name not in earlier.sources:
        raise InputError(
            f"{folder.path} holds the frames of {earlier.sources[-1]}; give --out a new folder, "
            f"or, if this is the same camera, --out {folder.path}"
        )
    if footage.name in earlier.sources[-1:] and earlier.mounting != mounting:
        raise InputError(
            f"{folder.path} was begun with another --rotate or --aspect; give the same again, "
            "or give --out a new folder"
        )
    return folder.path, footage


def _default_folder(footage: Footage) -> Path:
    if isinstance(footage, Camera):
        place = footage.name.partition("://")[2] or f"webcam {Path(footage.name).name}"
        return Path(re.sub(r"\W+", "_", place).strip("_")[:60] + "_labels")
    root = footage.root.resolve()
    name = f"{root.name if root.is_dir() else footage.root.stem}_labels"
    # Inside the footage, `count` and `train` would take its frames for more footage.
    return root.parent / name if Path.cwd().is_relative_to(root) else Path(name)


def label(
    folder: Path,
    footage: Footage | None,
    frames: int,
    port: int | None,
    browser: bool,
    overrides: Sequence[str],
) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with closing(_listen(port)) as listener, Workspace(folder, footage, overrides) as workspace:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        workspace.folder.address.write_text(address, "utf-8")
        workspace.collector.begin(frames)
        print(f"Label at {address}", flush=True)
        log.info("Every edit is saved in %s. Ctrl-C stops, and the same command goes on.", folder)
        if browser and sys.stdout.isatty() and _has_screen():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            serve(Guard(editor(workspace)), listener)
        labelled = sum(frame.label is not None for frame in workspace.frames.all())
        log.info("\nLabelled frames in %s: %d", folder, labelled)
        if model := workspace.trainer.model:
            log.info("To count: %s", workspace.count_command(model))


def _listen(port: int | None) -> socket:
    """The usual port where it is free, since a tab that was left open then finds the page again."""
    if port is None:
        with suppress(InputError):
            return listen(USUAL_PORT)
    return listen(port or 0)


def _has_screen() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
