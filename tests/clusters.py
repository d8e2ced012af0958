"""A real Ray cluster of two nodes, which talks to nothing but loopback."""

import io
import os
import pickle
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest
from helpers import ROOT, free_port, wait_until

from crowdnet.archive.cluster import joined
from crowdnet.cli import app

# Ray would swap 127.0.0.1 for the address that its route to a public server starts from.
HEAD, OTHER = "127.0.0.2", "127.0.0.3"
# Workers note each picture that they open. They die of one, and wait at any that has a gate.
_WATCHER = """
import os, sys, time

def watch(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".jpg"):
        with open("opened.txt", "a") as notes:
            print(arguments[0], os.getpid(), os.getsid(0), file=notes)
        if "poison" in str(arguments[0]):
            os.kill(os.getpid(), 9)
        while os.path.exists(os.path.basename(arguments[0]) + ".gate"):
            time.sleep(0.02)

if any("default_worker" in argument for argument in sys.orig_argv):
    sys.addaudithook(watch)
"""


class Cluster(NamedTuple):
    address: str
    other: subprocess.Popen
    """The node that is not the head. Its process's number is also its session's."""


def opened():
    """Each time that a worker opened a picture in this folder: its name, the worker, the node."""
    notes = Path("opened.txt")
    lines = notes.read_text().split("\n")[:-1] if notes.exists() else []
    return [(Path(name).name, int(pid), int(node)) for name, pid, node in map(str.split, lines)]


def kill(node):
    with suppress(ProcessLookupError):
        os.killpg(node.pid, signal.SIGKILL)  # its workers end when they lose their node


@contextmanager
def two_nodes():
    with ExitStack() as stack:
        # pytest's folders are too deep for the sockets that Ray puts in this one.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        (home / "sitecustomize.py").write_text(_WATCHER)
        # Without this file the head asks cloud metadata addresses where it is, reports or not.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
        stack.enter_context(patch.dict(os.environ, token))
        environment = {
            **os.environ,
            "HOME": str(home),
            "PYTHONPATH": os.pathsep.join(map(str, (home, ROOT))),
            "RAY_TMPDIR": str(home),
            "RAY_USAGE_STATS_REPORT_URL": "",  # or the head reports that its reports are off
            "RAY_enable_worker_prestart": "0",
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "200",
        }

        def start(address, *options):
            line = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", *options]
            line += [f"--node-ip-address={address}", "--disable-usage-stats", "--num-cpus=1"]
            line += ["--num-gpus=0", '--resources={"TPU": 0}', "--object-store-memory=80000000"]
            line += ["--include-log-monitor=false", "--min-worker-port=0", "--max-worker-port=0"]
            log = home / f"{address}.log"
            with log.open("w") as file:
                output = {"stdout": file, "stderr": file, "stdin": subprocess.DEVNULL}
                node = subprocess.Popen(line, env=environment, start_new_session=True, **output)
            stack.enter_context(node)
            stack.callback(kill, node)
            wait_until(lambda: "runtime started" in log.read_text() or node.poll() is not None)
            assert node.poll() is None, log.read_text()
            return node

        port = free_port()
        start(HEAD, "--head", f"--port={port}", "--include-dashboard=false", "--no-monitor")
        yield Cluster(f"{HEAD}:{port}", start(OTHER, f"--address={HEAD}:{port}"))


_connection = ExitStack()


def stay_joined(address):
    """Each connection starts new workers, which takes seconds, so this process's runs share one."""
    _connection.enter_context(joined(address))
    _connection.enter_context(patch("crowdnet.archive.cluster.joined", nullcontext))


def count_in(folder, arguments, release=None):
    """The exit status, rows and messages of `crowdnet count`, which may pose as `release`."""
    from crowdnet.archive import spread

    os.chdir(folder)
    posing = (lambda: release) if release else spread.release
    rows, messages = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    with (
        patch.object(spread, "release", posing),
        patch.dict(os.environ, XDG_CACHE_HOME="cache"),
        patch.multiple(sys, stdout=rows, stderr=messages),
        pytest.raises(SystemExit) as ending,
    ):
        app(["count", *arguments.split()])
    status, messages = ending.value.code, messages.getvalue()
    if isinstance(status, str):
        status, messages = 1, f"{messages}{status}\n"
    return status, rows.buffer.getvalue().decode(), messages


def modules_to_start_a_task():
    """Those that a node must import before it can say what it lacks."""
    from crowdnet.archive import spread

    modules = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Noting(io.BytesIO(spread.cloudpickle.dumps(spread.node.run))).load()
    return {module.partition(".")[0] for module in modules}
