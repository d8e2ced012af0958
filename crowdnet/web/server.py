"""Listen on a port, and serve an app there until Ctrl-C."""

import mimetypes
import os
import socket
from pathlib import Path

import uvicorn
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from crowdnet.errors import InputError

# The Windows registry may call a script plain text, which a browser then refuses to run.
mimetypes.add_type("text/javascript", ".js")


def shared_files() -> StaticFiles:
    """The stylesheet, the icon and the helpers that every page uses. Mount them at `shared/`."""
    return StaticFiles(directory=Path(__file__).with_name("static"))


def listen(port: int, host: str = "127.0.0.1") -> socket.socket:
    """Port 0 takes any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(
            f"cannot listen on {host}:{port} ({reason}); choose another --port"
        ) from None


def serve(app: ASGIApp, listener: socket.socket) -> None:
    """A signal that stops the server is raised again once it has stopped."""
    config = uvicorn.Config(
        app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=2
    )
    uvicorn.Server(config).run([listener])
