"""Time `crowdnet count` on a fixed camera, beside `--afresh`, and compare their rows.

python -m benchmarks.still_camera [VIDEO]

The video is counted as it is, and as a quiet cut: its GOPs in which nobody is counted and the first
visit between them, played a few times over.
"""

import argparse
import csv
import tempfile
from itertools import groupby
from pathlib import Path

import av
import numpy as np

from benchmarks.harness import DATA, hardware, table
from benchmarks.timing import CROWDNET, in_turns, looped

NOBODY = 0.5


def columns(run):
    rows = list(csv.DictReader(run.lines))
    return np.array([float(row["count"] or "nan") for row in rows]), [r["status"] for r in rows]


def compare(name, video):
    """A row of the table, and the counts made afresh."""
    usual, afresh = in_turns([CROWDNET, "count", video], [CROWDNET, "count", video, "--afresh"])
    (counts, statuses), (fresh, fresh_statuses) = columns(usual), columns(afresh)
    errors, total = counts - fresh, np.nansum(fresh)
    speeds = afresh.seconds / usual.seconds, afresh.processor_seconds / usual.processor_seconds
    shares = f"{np.nansum(errors) / total:+.2%}", f"{np.nansum(abs(errors)) / total:.2%}"
    row = name, len(fresh), f"{np.mean(fresh >= NOBODY):.0%}", usual.seconds, *speeds, *shares
    return (*row, float(np.nanmax(abs(errors))), statuses == fresh_statuses), fresh


def quiet_cut(video, counts, path):
    """For a video of closed GOPs at a fixed rate."""
    with av.open(video) as whole, av.open(path, "w") as cut:
        stream = cut.add_stream_from_template(whole.streams.video[0])
        packets = [packet for packet in whole.demux(video=0) if packet.size]
        gops = np.split(
            np.arange(len(packets)), [n for n, p in enumerate(packets) if n and p.is_keyframe]
        )
        visits = left_out = 0
        for is_visit, stretch in groupby(gops, lambda gop: counts[gop].max() >= NOBODY):
            visits += is_visit
            for packet in (packets[number] for gop in stretch for number in gop):
                if is_visit and visits > 1:
                    left_out += packet.duration
                    continue
                packet.pts, packet.dts = packet.pts - left_out, packet.dts - left_out
                packet.stream = stream
                cut.mux(packet)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    room = DATA / "video/one-by-one-person-detection.mp4"
    parser.add_argument("video", type=Path, nargs="?", default=room)
    parser.add_argument("--times", type=int, default=8, help="how often the quiet cut is played")
    options = parser.parse_args()
    whole, counts = compare("as it is", options.video)
    with tempfile.TemporaryDirectory() as scratch:
        cut = quiet_cut(options.video, counts, Path(scratch, "cut.mp4"))
        quiet, _ = compare("quiet cut", looped(cut, Path(scratch, "a.mp4"), times=options.times))
    print(f"{hardware()}; {options.video.name}\n")
    speeds = ["Seconds", "Times as fast", "In processor time"]
    errors = ["Change of the total", "Mean change of a count", "Largest, in people"]
    print(table(["", "Frames", "With people", *speeds, *errors, "Same statuses"], [whole, quiet]))


if __name__ == "__main__":
    main()
