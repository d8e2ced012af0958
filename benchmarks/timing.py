"""Clocks that the speed benchmarks share."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import crowdnet  # noqa: F401  (it turns off OpenVINO's usage reports)

CROWDNET = str(Path(sys.executable).with_name("crowdnet"))
# A child inherits its parent's peak memory, so a small process starts the command.
_PEAK = (
    "import resource, subprocess, sys, time; began = time.perf_counter();"
    "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
    "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_seconds(work, repeats):
    work()
    return statistics.median(seconds(work) for _ in range(repeats))


def command(*arguments, repeats=1):
    """The whole command's median seconds, and its peak memory in MB."""
    line = [sys.executable, "-c", _PEAK, CROWDNET, *map(str, arguments)]
    runs = [tuple(map(float, subprocess.check_output(line).split())) for _ in range(repeats)]
    return statistics.median(run[0] for run in runs), round(max(run[1] for run in runs) * 1.024e-3)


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
