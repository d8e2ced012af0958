"""What tracking adds to a frame's time, and whether its memory stays flat.

python -m benchmarks.tracking [--frames 1000000]

The video pans over the ShanghaiTech B test image that is nearest to 100 people. For memory, the
network's results on TUD-Campus are played forwards and backwards, so that there is no cut.
"""

import argparse
import resource
import statistics
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA, hardware, save_video, table
from crowdnet import Counter
from crowdnet.datasets import shanghaitech
from crowdnet.inference.footfall import Footfall
from crowdnet.media.video import read_video

FRAMES, LAPS, RATES = 60, 5, (25, 10)
ZONE = "hall: [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]\n"
LINES = "".join(
    f"at{n}: {{line: [[{n / 7}, 0], [{n / 7}, 1]], inside: [1, 0]}}\n" for n in range(1, 7)
)


def save_crowd(path, rate):
    frames = shanghaitech.read_split(DATA / "shanghaitech", "B", "test")
    pixels = min(frames, key=lambda frame: abs(frame.count - 100)).read(None).pixels
    save_video(path, (np.roll(pixels, 2 * n, 1) for n in range(FRAMES)), rate, preset="veryfast")
    return path


def cost(video, plain, with_lines):
    """The ways take turns, and processor time leaves out whatever else the machine is doing."""
    ways = {
        "one zone": (plain, False),
        "and six lines": (with_lines, False),
        "and dwell": (with_lines, True),
    }

    def lap(counter, dwell):
        began = time.process_time()
        for _ in counter.watch(video, dwell=dwell):
            pass
        return 1000 * (time.process_time() - began) / FRAMES

    laps = [[lap(*way) for way in ways.values()] for _ in range(1 + LAPS)][1:]
    rows = [
        (
            name,
            statistics.median(times[n] for times in laps),
            f"{statistics.median(times[n] / times[0] for times in laps) - 1:.1%}",
        )
        for n, name in enumerate(ways)
    ]
    people = np.mean([result.count for result in plain.watch(video, every=10)])
    return table([f"{people:.0f} people", "ms a frame", "Added"], rows)


def memory(counter, frames):
    readers = (frame.picture for frame in read_video(DATA / "tracks/TUD-Campus.mp4"))
    results = list(counter.attempt_all(readers, tracked=True))
    footfall, rows = Footfall(counter.zones, dwell=True), []
    for number, result in enumerate(islice(cycle(results + results[-2:0:-1]), frames), 1):
        footfall.see(result, 1 / 25)
        footfall.report(result)
        if number in (frames // 100, frames // 10, frames // 2, frames):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            rows.append((number, pages * resource.getpagesize() / 1e6))
    return table(["Frames", "Resident MB"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=50_000, help="for memory")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        counters = []
        for text in (ZONE, ZONE + LINES):
            (zones := Path(scratch, "zones.yaml")).write_text(text)
            counters.append(Counter(zones=zones))
        print(hardware())
        for rate in RATES:
            video = save_crowd(Path(scratch, "crowd.mp4"), rate)
            print(f"\nAt {rate} frames a second:\n{cost(video, *counters)}")
    print("\n" + memory(counters[1], options.frames))


if __name__ == "__main__":
    main()
