"""Connect to an address or a webcam, and find out what it serves."""

import errno
import hashlib
import io
import re
import ssl
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from enum import Enum, auto
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import av

from crowdnet.addresses import has_scheme, redact, with_secrets
from crowdnet.errors import InputError, naming
from crowdnet.media.losses import Packet, after_lost_key_frames, after_rtp_losses
from crowdnet.media.video import Decoder

TIMEOUT = 10.0
_ENDLESS_FORMATS = ("rtsp", "hls", "dash", "mpjpeg")


class Kind(Enum):
    RECORDING = auto()
    PICTURE = auto()
    LIVE = auto()


class Connection:
    """An open source. Its message of failure never holds a secret."""

    def __init__(self, address: str) -> None:
        self.address, self.name = address, redact(address)
        target, settings = _request(address)
        self.ahead: list[Packet] = []
        self.error: av.FFmpegError | None = None
        try:
            self.container = av.open(target, timeout=TIMEOUT, **settings)
        except av.FFmpegError as error:  # its message holds the address
            raise _failure(address, error) from None
        try:
            self.decoder = Decoder(self.container, self.name)
        except InputError:
            self.container.close()
            raise
        self.decoder.keep_damaged_frames()
        self.length = max(self.container.size or 0, 0)
        self.rest: Iterator[Packet] = self._demux()
        if self.container.format.name == "rtsp":
            self.rest = after_lost_key_frames(after_rtp_losses(self.rest))

    def close(self) -> None:
        self.decoder.stop()
        self.container.close()

    def packets(self) -> Iterator[Packet]:
        ahead, self.ahead = self.ahead, []
        yield from chain(ahead, self.rest)
        # FFmpeg reports the end of an answer that gave no length as an error.
        if self.error and (self.length or self.error.errno != errno.EIO):
            raise self.error

    def kind(self) -> Kind:
        form = self.container.format.name
        if not has_scheme(self.address):
            return Kind.LIVE
        if form in ("image2", "mjpeg") or form.endswith("_pipe"):
            if len(self._read_ahead(2)) == 1:
                return Kind.PICTURE
            return Kind.RECORDING if self.length else Kind.LIVE
        if self.container.duration:
            return Kind.RECORDING
        if form in _ENDLESS_FORMATS:
            return Kind.LIVE
        return Kind.RECORDING if self.length or self._replays() else Kind.LIVE

    def opening(self) -> str:
        """A digest of the first frame, its timestamp and the length."""
        digest = hashlib.sha256(f"{self.length} {self.container.duration}".encode())
        for packet in self._read_ahead(1)[:1]:
            digest.update(f"{packet.pts}".encode() + bytes(packet))
        return digest.hexdigest()

    def reads_in_order(self) -> bool:
        """Whether a recording's first frames can be had from the server."""
        return sum(not packet.is_corrupt for packet in self._read_ahead(8)) == 8

    def _demux(self) -> Iterator[Packet]:
        try:
            yield from self.container.demux()
        except av.FFmpegError as error:
            self.error = error

    def _replays(self) -> bool:
        """A recording of unknown length comes faster than it plays, and starts alike each time."""
        start = time.monotonic()
        packets = self._read_ahead(250, seconds=1)
        rate = float(self.decoder.stream.guessed_rate or 25)
        if len(packets) / rate < 3 * (time.monotonic() - start):
            return False
        try:
            with closing(Connection(self.address)) as again:
                return again.opening() == self.opening()
        except InputError:
            return False

    def _read_ahead(self, frames: int, seconds: float = TIMEOUT) -> list[Packet]:
        """The first packets of video. `packets` still yields them."""
        deadline, index = time.monotonic() + seconds, self.decoder.stream.index
        video = [packet for packet in self.ahead if packet.size]
        while len(video) < frames and time.monotonic() < deadline:
            if (packet := next(self.rest, None)) is None:
                break
            if packet.stream_index == index:
                self.ahead.append(packet)
                video += [packet] if packet.size else []
        return video


def download(address: str, path: Path) -> None:
    """Through FFmpeg, so that logins and certificates work as they do for a stream."""
    target, settings = _request(address)
    try:
        container = av.open(target, format="data", timeout=TIMEOUT, **settings)
    except av.FFmpegError as error:
        raise _failure(address, error) from None
    # Reading the copy tells whether it is whole.
    with container, naming(path), path.open("wb") as file, suppress(av.FFmpegError):
        for packet in container.demux():
            file.write(bytes(packet))


def _failure(address: str, error: av.FFmpegError) -> InputError:
    advice = "check the address and password"
    if not has_scheme(address):
        advice = "check that the webcam is plugged in, and not in use"
    elif re.match(r"\w+s:", address, re.IGNORECASE):
        advice += ", and name a certificate of the camera's own in SSL_CERT_FILE"
    return InputError(f"{redact(address)}: cannot connect ({error.strerror}); {advice}")


def _request(address: str) -> tuple[str, dict[str, Any]]:
    """What FFmpeg is to open, and how."""
    if not has_scheme(address):
        return _webcam(address)
    scheme, _, rest = with_secrets(address).partition("://")
    if scheme.lower() not in ("rtsp", "rtsps", "http", "https"):
        raise InputError(f"{redact(address)}: a stream's address starts with rtsp:// or http://")
    url = f"{scheme.lower()}://{rest}"
    options = {
        "rtsp_flags": "prefer_tcp",
        "allowed_media_types": "video",
        "reorder_queue_size": "16",  # without a queue, as over TCP, losses go unreported
        "analyzeduration": "500000",
        "tls_verify": "1",
        **_trusted_roots(),
    }
    if re.match(r"https://[^?]*\.m3u8(\?|$)", url, re.IGNORECASE):
        return _secure_playlist(url, options)
    return url, {"options": options}


def _secure_playlist(url: str, options: dict[str, str]) -> tuple[str, dict[str, Any]]:
    """FFmpeg does not pass the trusted roots on to HLS segments, so they are fetched for it."""
    import requests

    session = requests.Session()
    get = partial(session.get, timeout=TIMEOUT, verify=options.get("ca_file", True))

    def fetch(url: str, *_: object) -> io.BytesIO:
        with suppress(requests.RequestException):
            if (answer := get(url)).ok:
                return io.BytesIO(answer.content)
        return io.BytesIO()

    with suppress(requests.RequestException):
        url = get(url).url  # segments are named from where a redirect leads
    return url, {"options": {"http_persistent": "0", "http_seekable": "0"}, "io_open": fetch}


def _trusted_roots() -> dict[str, str]:
    """PyAV's own TLS library looks for them only where Red Hat keeps them."""
    paths = ssl.get_default_verify_paths()  # obeys SSL_CERT_FILE
    bundle = Path(paths.cafile or Path(paths.capath or "/etc/ssl/certs", "ca-certificates.crt"))
    return {"ca_file": str(bundle)} if bundle.is_file() else {}


def _webcam(address: str) -> tuple[str, dict[str, Any]]:
    if sys.platform == "linux":
        return f"/dev/video{address}" if address.isdecimal() else address, {"format": "v4l2"}
    if sys.platform == "darwin":  # its default of 29.97 frames a second is one that few offer
        return address, {"format": "avfoundation", "options": {"framerate": "30"}}
    raise InputError(f"{address}: webcams are read on Linux and macOS; serve this one over RTSP")
