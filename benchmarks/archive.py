"""What `count --ray` costs beside a local run, and whether it writes the same bytes.

    python -m benchmarks.archive ADDRESS INPUT... [OPTION...]

Start the cluster first, on this machine and with the same cores, so that the difference is the
overhead. Processor time is that of the command and of Ray's own processes here.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil

from benchmarks.harness import hardware, table
from benchmarks.timing import command


def ray_seconds():
    """The processor time of each of Ray's processes, by its number."""
    return {
        process.pid: sum(process.info["cpu_times"][:2])
        for process in psutil.process_iter(["name", "cpu_times"])
        if process.info["name"].startswith(("raylet", "ray::", "gcs_server"))
    }


def measure(arguments, rows):
    before, own = ray_seconds(), sum(os.times()[2:4])
    latest = dict(before)
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(command, "count", *arguments, "--out", rows)
        while not wait([run], 0.1).done:  # a worker's time is lost when it ends
            latest |= ray_seconds()
    seconds, megabytes = run.result()
    cluster = sum(latest.values()) - sum(before.values()) if "--ray" in arguments else 0
    return seconds, sum(os.times()[2:4]) - own + cluster, megabytes, rows.read_bytes()


def main(address, *arguments):
    with tempfile.TemporaryDirectory() as scratch:
        spread = [*arguments, "--ray", address], Path(scratch, "ray.csv")
        runs = {
            "local": measure(arguments, Path(scratch, "local.csv")),
            "--ray": measure(*spread),
            "--ray again, all stored": measure(*spread),
        }
    expected = runs["local"][-1]
    print(f"{len(expected.splitlines()) - 1} rows on {hardware()}")
    header = "Run", "Seconds", "Processor seconds", "The command's MB", "Same bytes"
    print(table(header, [(name, *run[:-1], run[-1] == expected) for name, run in runs.items()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
