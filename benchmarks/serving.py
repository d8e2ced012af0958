"""Run `crowdnet serve` on many RTSP cameras, and measure it from outside. Linux only.

    python -m benchmarks.serving VIDEO [--cameras 50] [--seconds 60] [--lines 0] [--drop-every 0]

VIDEO is encoded as 640x360 H.264 at 10 frames a second. A few FFmpeg processes send it to MediaMTX,
from which each camera has a connection of its own. Both must be on PATH. They share the service's
cores, but its processor time is measured alone.
"""

import argparse
import itertools
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import requests
import yaml
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.harness import hardware, table

SENDERS = 5
"""A drop-out takes away one sender, and so a fifth of the cameras."""
ENCODING = (
    "-t 30 -an -vf scale=640:360:force_original_aspect_ratio=increase,crop=640:360,fps=10 "
    "-c:v libx264 -preset veryfast -bf 0 -g 20 -b:v 500k -pix_fmt yuv420p"
)
LINE = "door: {line: [[0.5, 0], [0.5, 1]], inside: [0.9, 0.5]}"


class Usage(NamedTuple):
    at: float
    cpu: float
    server_cpu: float
    megabytes: float
    files: float
    threads: int
    frames: dict[str, float]


class Rig:
    def __init__(self, folder: Path, stack: ExitStack, options: argparse.Namespace) -> None:
        self.folder, self.stack, self.rtsp = folder, stack, free_port()
        self.senders: dict[int, subprocess.Popen] = {}
        encode = ["ffmpeg", "-v", "error", "-i", options.video, *ENCODING.split()]
        subprocess.run([*encode, folder / "clip.mp4"], check=True)
        settings = {"rtspAddress": f"127.0.0.1:{self.rtsp}", "rtspTransports": ["tcp"]}
        settings |= dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
        (folder / "rtsp.yml").write_text(yaml.dump(settings | {"paths": {"all_others": None}}))
        self.server = self.start("mediamtx", "rtsp.yml")
        wait_for_port(self.rtsp)
        for sender in range(min(SENDERS, options.cameras)):
            self.send(sender)
        (folder / "line.yaml").write_text(LINE)
        cameras = {
            f"camera-{n}": {"url": self.address(n % SENDERS)}
            | ({"zones": "line.yaml"} if n < options.lines else {})
            for n in range(options.cameras)
        }
        (folder / "site.yaml").write_text(yaml.dump({"cameras": cameras}))
        port = free_port()
        serve = "-m", "crowdnet", "serve", "site.yaml", "--port", str(port)
        self.service, self.site = self.start(sys.executable, *serve), f"http://127.0.0.1:{port}"
        wait_for_port(port)

    def address(self, sender: int) -> str:
        return f"rtsp://127.0.0.1:{self.rtsp}/{sender}"

    def start(self, *command: str) -> subprocess.Popen:
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        process = self.stack.enter_context(subprocess.Popen(command, cwd=self.folder, **quiet))
        self.stack.callback(process.kill)
        return process

    def send(self, sender: int) -> None:
        copy = "-re -stream_loop -1 -i clip.mp4 -c copy -f rtsp -rtsp_transport tcp"
        self.senders[sender] = self.start("ffmpeg", *copy.split(), self.address(sender))

    def get(self, path: str) -> requests.Response:
        answer = requests.get(self.site + path, timeout=120)
        answer.raise_for_status()
        return answer

    def usage(self) -> Usage:
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        plain = {sample.name: sample.value for sample in samples}
        return Usage(
            time.monotonic(),
            plain["process_cpu_seconds_total"],
            processor_time(self.server),
            plain["process_resident_memory_bytes"] / 1e6,
            plain["process_open_fds"],
            len(list(Path(f"/proc/{self.service.pid}/task").iterdir())),
            {s.labels["camera"]: s.value for s in samples if s.name == "crowdnet_frames_total"},
        )


def processor_time(process: subprocess.Popen) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for_port(port: int) -> None:
    for _ in range(1200):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise SystemExit(f"nothing listens on port {port}")


def settle(rig: Rig, seconds: float) -> None:
    """Until every camera has been counted three times."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and min(rig.usage().frames.values()) < 3:
        time.sleep(1)


def drop_outs(rig: Rig, every: float):
    """Ask it often. Each sender in turn is away for the first third of a period."""
    for sender in itertools.cycle(list(rig.senders)):
        start = time.monotonic()
        rig.senders[sender].kill()
        while time.monotonic() < start + every / 3:
            yield False
        rig.send(sender)
        while time.monotonic() < start + every:
            yield False
        yield True  # all cameras are back, so usage can be compared with that at the start


def measure(rig: Rig, options: argparse.Namespace) -> None:
    usages, answers, ages, tracking, statuses = [rig.usage()], [], [], [], Counter()
    periods = drop_outs(rig, options.drop_every) if options.drop_every else None
    end = time.monotonic() + options.seconds
    while (asked := time.monotonic()) < end:
        cameras = rig.get("/api/site").json()["cameras"]
        answers.append(time.monotonic() - asked)
        ages += [camera["age"] for camera in cameras if camera["count"] is not None]
        statuses.update(camera["status"] for camera in cameras)
        tracking += [camera["tracking"] for camera in cameras if camera["lines"]]
        if next(periods) if periods else asked - usages[-1].at > options.seconds / 18:
            usages.append(rig.usage())
        time.sleep(0.83)  # out of step with the counts, so that it sees them at every age
    usages.append(rig.usage())

    first, last = usages[0], usages[-1]
    seconds, cpu = last.at - first.at, last.cpu - first.cpu
    rates = [
        (last.frames[f"camera-{n}"] - first.frames[f"camera-{n}"]) / seconds
        for n in range(options.cameras)
    ]
    tracked, others = rates[: options.lines], rates[options.lines :]
    figures = {
        "Processor time for a camera, ms a second": f"{1000 * cpu / seconds / len(rates):.1f}",
        "Processor time for a counted frame, ms": f"{1000 * cpu / seconds / sum(rates):.1f}",
        "Cores used": f"{cpu / seconds:.2f}",
        "Cores used by MediaMTX": f"{(last.server_cpu - first.server_cpu) / seconds:.2f}",
        "Counts a second: least, median, most": spread(others, 3),
        "Frames a second with lines: least, median, most": spread(tracked),
        "Share of the time in which lines were counted": tracking and f"{np.mean(tracking):.0%}",
        "Statuses": ", ".join(f"{s} {n / statuses.total():.1%}" for s, n in statuses.most_common()),
        "A count's age in seconds: least, median, most": spread(ages),
        "The page's answer in ms: least, median, most": spread(1000 * np.array(answers), 0),
    }
    print(f"{options.cameras} cameras for {seconds:.0f} s on {hardware()}\n")
    print(table(["", ""], [row for row in figures.items() if row[1]]), end="\n\n")
    print(table(["Up to second", "MB", "Threads", "Open files"], over_time(usages)))


def over_time(usages: list[Usage]) -> list[tuple]:
    """The least, the median and the most in each sixth of the run."""
    start, rows = usages[0].at, []
    for part in np.array_split([(u.at, u.megabytes, u.threads, u.files) for u in usages], 6):
        if len(part):
            rows.append((round(part[-1, 0] - start), *(spread(each, 0) for each in part.T[1:])))
    return rows


def spread(values, digits: int = 2) -> str:
    parts = np.percentile(values, [0, 50, 100]) if len(values) else ()
    return ", ".join(f"{part:.{digits}f}" for part in parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video")
    parser.add_argument("--cameras", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--lines", type=int, default=0, help="how many cameras have a line")
    parser.add_argument("--drop-every", type=float, default=0, help="seconds between drop-outs")
    parser.add_argument("--settle", type=float, default=90, help="the most seconds to start up")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        settle(rig := Rig(Path(folder), stack, options), options.settle)
        measure(rig, options)


if __name__ == "__main__":
    main()
