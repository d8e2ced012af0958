"""Clocks that the speed benchmarks share."""

import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import crowdnet  # noqa: F401  (it turns off OpenVINO's usage reports)
from crowdnet.report.rows import markdown_table

CROWDNET = str(Path(sys.executable).with_name("crowdnet"))
# A child inherits its parent's peak memory, so a small process starts the command.
_PEAK = (
    "import resource, subprocess, sys, time; began = time.perf_counter();"
    "subprocess.run(sys.argv[1:], check=True); used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


class Run(NamedTuple):
    seconds: float
    processor_seconds: float
    """Of all its threads. On shared cores this is the steadier measure."""
    megabytes: int
    lines: list[str]
    """What it printed."""


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def program(*arguments):
    """Time a whole program, start-up included."""
    line = [sys.executable, "-c", _PEAK, *map(str, arguments)]
    *lines, last = subprocess.check_output(line, text=True).splitlines()
    seconds, processor_seconds, kilobytes = map(float, last.split())
    return Run(seconds, processor_seconds, round(kilobytes * 1.024e-3), lines)


def in_turns(*programs, laps=1):
    """Each program's fastest run. They take turns, so that a busy spell slows all of them."""
    runs = [[program(*arguments) for arguments in programs] for _ in range(laps)]
    return [min(each) for each in zip(*runs, strict=True)]


def side_by_side(names, runs):
    """A table of runs, of which the first is crowdnet's."""
    ours, times = runs[0], "Times crowdnet's"
    rows = [
        (name, wall, wall / ours.seconds, processor, processor / ours.processor_seconds, megabytes)
        for name, (wall, processor, megabytes, _) in zip(names, runs, strict=True)
    ]
    return markdown_table(["", "Seconds", times, "Processor seconds", times, "Peak MB"], rows)


def command(*arguments, repeats=1):
    """The whole command's median seconds, and its peak memory in MB."""
    runs = [program(CROWDNET, *arguments) for _ in range(repeats)]
    return statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs)


def ffmpeg(*arguments):
    """The line that runs FFmpeg's own program."""
    return ["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, arguments)]


def looped(clip, path, *limit, times=0):
    """A clip so many times over, or up to an FFmpeg `limit`, without encoding it again."""
    line = ffmpeg("-stream_loop", times - 1, "-i", clip, *limit, "-an", "-c", "copy", path)
    subprocess.run(line, check=True)
    return path


def openvino_runner(graph, batch):
    """A function that runs a graph n times at OpenVINO's best: a fixed size, every core busy."""
    import openvino as ov

    core = ov.Core()
    native = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    settings = {
        "PERFORMANCE_HINT": "THROUGHPUT",
        "INFERENCE_PRECISION_HINT": "bf16" if native else "f32",
    }
    graph.reshape(list(batch.shape))
    queue = ov.AsyncInferQueue(core.compile_model(graph, "CPU", settings))

    def run(frames):
        for _ in range(frames):
            queue.start_async([batch], share_inputs=True)
        queue.wait_all()

    return run
