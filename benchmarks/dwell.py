"""The error of dwell, against that of labelled tracks.

python -m benchmarks.dwell [MODEL.onnx] [--ucsd MODEL.onnx] [--half choose]

The zones are the left, middle and right halves of the frame. A zone's true dwell is the mean time
since the labelled people who are in it came into it, or since the footage began.
"""

import argparse

import cv2
import numpy as np
import shapely

from benchmarks import sequences
from benchmarks.harness import hardware, table
from crowdnet.inference.dwell import GRACE

BANDS = {"left": (0, 0.5), "middle": (0.25, 0.75), "right": (0.5, 1)}
UNLABELLED = "TUD-Campus", "KITTI-17", "MOT16-09", "MOT16-11"
"""People who sit or stand in the background of these have no labels, so the truth is not known."""


def zones_of(mask):
    outlines, _ = cv2.findContours(np.uint8(mask), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    labelled = shapely.Polygon(max(outlines, key=len)[:, 0]).buffer(0).simplify(1)
    height, width = mask.shape
    return {
        name: labelled & shapely.box(left * width, 0, right * width, height)
        for name, (left, right) in BANDS.items()
    }


def true_dwell(tracks, rate, zone, frames):
    """For each frame, in seconds. It is NaN while the zone is empty."""
    total, people = np.zeros((2, frames))
    for track in tracks:
        inside = track[shapely.intersects_xy(zone, track[:, 1:]), 0].astype(int)
        for stay in np.split(inside, np.flatnonzero(np.diff(inside) > GRACE * rate) + 1):
            total[stay] += (stay - stay[:1]) / rate
            people[stay] += 1
    return total / np.where(people, people, np.nan)


def row(sequence, model):
    zones = zones_of(sequence.mask)
    drawn = {name: zone.exterior.coords[:-1] for name, zone in zones.items()}
    found = np.array([list(r.dwell.values()) for r in sequence.watch(model, drawn, dwell=True)]).T
    truth = np.array(
        [true_dwell(sequence.tracks, sequence.rate, z, found.shape[1]) for z in zones.values()]
    )
    both, one = ~np.isnan(found + truth), np.isnan(found) != np.isnan(truth)
    errors = (found - truth)[both]
    return sequence.name, truth[both].mean(), abs(errors).mean(), errors.mean(), f"{one.mean():.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    sequences.add_options(parser)
    chosen = sequences.chosen(parser.parse_args())
    rows = [row(sequence, model) for sequence, model in chosen if sequence.name not in UNLABELLED]
    header = ["Sequence", "True seconds", "MAE", "Bias", "Wrongly empty or not"]
    print(hardware(), table(header, rows), sep="\n\n")


if __name__ == "__main__":
    main()
