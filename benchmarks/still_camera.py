"""Time `crowdnet count` on a fixed camera, beside `--afresh`, and compare their rows.

python -m benchmarks.still_camera [VIDEO]

The video is counted as it is, and in two quiet cuts, which play in a loop. A cut has the shortest
visit, and the stretches in which nobody is counted: twice, or six times over.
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
MARGIN = 10
"""Frames before and after a visit, in which a shadow or a shoulder moves through the picture."""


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


def quiet_cut(video, counts, path, laps):
    """For a video of closed GOPs at a fixed rate."""
    is_near = np.convolve(counts >= NOBODY, np.ones(2 * MARGIN + 1), "same") > 0
    with av.open(video) as whole, av.open(path, "w") as cut:
        stream = cut.add_stream_from_template(whole.streams.video[0])
        packets = [packet for packet in whole.demux(video=0) if packet.size]
        keys = [number for number, packet in enumerate(packets) if packet.is_keyframe]
        stretches = {True: [], False: []}
        gops = np.split(np.arange(len(packets)), keys[1:])
        for is_visit, each in groupby(gops, lambda gop: bool(is_near[gop].any())):
            stretches[is_visit].append(np.concatenate(list(each)))
        numbers = np.concatenate([min(stretches[True], key=len), *stretches[False] * laps])
        for place, number in enumerate(numbers.tolist()):
            old = packets[number]
            new, shift = av.Packet(bytes(old)), (place - number) * old.duration
            new.pts, new.dts, new.duration = old.pts + shift, old.dts + shift, old.duration
            new.time_base, new.is_keyframe, new.stream = old.time_base, old.is_keyframe, stream
            cut.mux(new)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    room = DATA / "video/one-by-one-person-detection.mp4"
    parser.add_argument("video", type=Path, nargs="?", default=room)
    parser.add_argument("--frames", type=int, default=2500, help="the length of each quiet cut")
    options = parser.parse_args()
    whole, counts = compare("as it is", options.video)
    rows = [whole]
    with tempfile.TemporaryDirectory() as scratch:
        for name, laps in ("a quiet cut", 2), ("a quieter cut", 6):
            cut = quiet_cut(options.video, counts, Path(scratch, "cut.mp4"), laps)
            video = looped(cut, Path(scratch, "long.mp4"), "-frames:v", options.frames)
            rows.append(compare(name, video)[0])
    print(f"{hardware()}; {options.video.name}\n")
    speeds = ["Seconds", "Times as fast", "In processor time"]
    errors = ["Change of the total", "Mean change of a count", "Largest, in people"]
    print(table(["", "Frames", "With people", *speeds, *errors, "Same statuses"], rows))


if __name__ == "__main__":
    main()
