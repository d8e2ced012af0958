"""Join a Ray cluster: quietly, with no usage reports, and giving up in seconds."""

import logging
import os
import signal
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from crowdnet.addresses import has_scheme, redact
from crowdnet.errors import InputError
from crowdnet.inference.sources import is_webcam

_PATIENCE = 4
"""Seconds for each step of joining."""
_WHICH_ADDRESS = "give the address that `ray start --head` printed"
# Ray speaks gRPC, whose servers answer the preface of HTTP/2 with a frame of this type.
_HTTP2_PREFACE, _HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray would swap a loopback address for the one that its route to a public server starts from.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Under `uv run`, it would upload the current folder, which may hold the archive.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
_WHILE_JOINING = {
    "RAY_NUM_REDIS_GET_RETRIES": "1",
    "RAY_py_gcs_connect_timeout_s": str(_PATIENCE),
    "RAY_gcs_server_request_timeout_seconds": str(_PATIENCE),
}


def check_request(address: str, inputs: Sequence[str], overlay: Path | None, device: str) -> None:
    """Refuse what a cluster cannot do, before any input is opened."""
    for text in inputs:
        path = Path(text).expanduser()
        if has_scheme(text) or is_webcam(text) or path.is_fifo() or path.is_char_device():
            raise InputError(
                f"{redact(text)}: --ray takes only files and folders; count this without it"
            )
    if overlay:
        raise InputError("--overlay is drawn on one machine; leave it out, or leave out --ray")
    if device.lower() != "cpu":
        raise InputError("--ray counts on the nodes' processors; leave out --device")
    if address != "auto":
        _host_and_port(address)
    if not find_spec("ray"):
        raise InputError('--ray needs Ray; run `pip install "ray>=2.61"`, here and on every node')


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Enter this before importing Ray, which reads its settings only then."""
    if address != "auto":
        _knock(address)
    unset = _WHILE_JOINING.keys() - os.environ.keys()
    os.environ.update({**_WHILE_JOINING, **os.environ, **_SETTINGS})
    import ray

    for name in unset:  # Ray reads them again once it has joined, and a busy head may be slow
        del os.environ[name]
    on_termination = signal.getsignal(signal.SIGTERM)
    try:
        with chdir(sys.prefix):  # workers import from this folder before any other
            ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(f"--ray {address}: {_reason(error)}") from None
    finally:
        signal.signal(signal.SIGTERM, on_termination)
    try:
        yield
    finally:
        ray.shutdown()


def _host_and_port(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        if parts.netloc == address and "@" not in address and parts.hostname and parts.port:
            return parts.hostname, parts.port
    raise InputError(
        f'--ray takes the head\'s address, such as 10.0.0.1:6379, or auto; not "{redact(address)}"'
    )


def _knock(address: str) -> None:
    """Ray would retry at length, and noisily, where nothing or another kind of server listens."""
    try:
        with socket.create_connection(_host_and_port(address), _PATIENCE) as connection:
            if "RAY_USE_TLS" in os.environ:
                return
            connection.sendall(_HTTP2_PREFACE)
            if connection.recv(4, socket.MSG_WAITALL)[3:] == _HTTP2_SETTINGS:
                return
            problem = "another kind of server answers"
    except (OSError, UnicodeError) as error:
        problem = f"no answer ({getattr(error, 'strerror', None) or error})"
    raise InputError(f"--ray {address}: {problem}; {_WHICH_ADDRESS}")


def _reason(error: Exception) -> str:
    import ray

    if isinstance(error, ray.exceptions.AuthenticationError):
        return "the token is missing or wrong; copy the head's ~/.ray/auth_token to this machine"
    if "Version mismatch" in str(error):
        return f"{' '.join(str(error).split())}; install the cluster's versions here"
    if "No node info" in str(error.__cause__):
        return "this machine is not one of its nodes; run this on the head, or `ray start` here"
    return f"no Ray cluster was found; {_WHICH_ADDRESS}"
