"""`crowdnet serve`: run a site's cameras, and serve its page, its API and its metrics."""

import logging
import os
import sys
from contextlib import closing, suppress
from ipaddress import ip_address
from pathlib import Path

from starlette.types import ASGIApp

from crowdnet.commands.signals import Interrupts
from crowdnet.errors import InputError
from crowdnet.service.monitor import Monitor
from crowdnet.service.process import prepare_process
from crowdnet.service.site_file import read_site
from crowdnet.web import server
from crowdnet.web.access import TokenGate
from crowdnet.web.dashboard.app import dashboard
from crowdnet.web.dashboard.editors import Editors
from crowdnet.web.guard import LOOPBACK, Guard

log = logging.getLogger(__name__)

SHORTEST_TOKEN = 12


def serve(path: Path, host: str, port: int, device: str) -> None:
    token = _token(host)
    prepare_process()
    monitor = Monitor(site := read_site(path), device)
    Interrupts()
    with suppress(KeyboardInterrupt), closing(server.listen(port, host)) as listener, monitor:
        name = f"[{host}]" if ":" in host else host
        with closing(editors := Editors(monitor)):
            app: ASGIApp = dashboard(monitor, editors)
            # Only a browser that has signed in has the cookie, and only for the name that it used.
            app = Guard(TokenGate(app, token), None) if token else Guard(app, {*LOOPBACK, name})
            print(f"Serving at http://{name}:{listener.getsockname()[1]}/", flush=True)
            log.info("The history is in %s. Ctrl-C stops.", site.history)
            server.serve(app, listener)
    # A camera that hangs keeps its thread inside FFmpeg, where Python's own exit could crash it.
    sys.stderr.flush()
    os._exit(0)


def _token(host: str) -> str:
    token = os.environ.pop("CROWDNET_TOKEN", "").strip()
    advice = "set CROWDNET_TOKEN to a secret, such as the output of `openssl rand -hex 16`"
    if not token and not _is_loopback(host):
        raise InputError(f"with --host {host}, others could see the cameras; {advice}")
    if 0 < len(token) < SHORTEST_TOKEN:
        raise InputError(f"a token of under {SHORTEST_TOKEN} characters can be guessed; {advice}")
    return token


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
