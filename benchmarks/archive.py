"""What `count --ray` costs beside a local run, and whether it writes the same bytes.

    python -m benchmarks.archive ADDRESS INPUT... [OPTION...]

Start the cluster first, on this machine and with the same cores, so that the difference is the
overhead. Processor time is that of the command and of Ray's own processes here.
"""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.harness import hardware, table
from benchmarks.timing import command


def processor_seconds():
    """A worker that has ended is counted with the node that started it."""
    total = sum(psutil.Process().cpu_times()[2:4])
    for process in psutil.process_iter(["name"]):
        if process.info["name"].startswith(("raylet", "ray::", "gcs_server")):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
    return total


def measure(arguments, rows):
    before = processor_seconds()
    seconds, megabytes = command("count", *arguments, "--out", rows)
    time.sleep(1)  # the workers end after the command
    return seconds, processor_seconds() - before, megabytes, rows.read_bytes()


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
